"""Choosing a model from a path: by cross-validation, or by its size."""
