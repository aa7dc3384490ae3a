"""The public functions, their options, and the result classes."""
