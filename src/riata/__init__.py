"""The Lasso and its family: exact by default, and fast."""

__version__ = "0.1.0"
