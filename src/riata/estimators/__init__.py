"""The scikit-learn face: thin wrappers over `fit` and `cross_validate`."""
