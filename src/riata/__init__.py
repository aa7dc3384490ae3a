"""The Lasso and its family: exact by default, and fast.

Start with `cross_validate`, `fit` or `fit_path`, or with the estimator `LassoCV`.
"""

import lazy_loader

__version__ = "0.1.0"

# Names are imported on first use: Numba and scikit-learn each take most of a second to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
