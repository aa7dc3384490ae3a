"""The Lasso and its family: exact by default, and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use: Numba and scikit-learn each take most of a second to load.
_HOMES = {
    "fit": "api.fitting",
    "fit_path": "api.fitting",
    "cross_validate": "api.validation",
    "lars_path": "api.lars",
    "LarsPath": "api.lars",
    "stability_selection": "api.stability",
    "Stability": "api.stability",
    "selective_inference": "api.inference",
    "debiased_lasso": "api.inference",
    "Inference": "api.inference",
    "diagnose": "api.diagnosis",
    "Diagnosis": "api.diagnosis",
    "sample_posterior": "api.posterior",
    "Posterior": "api.posterior",
    "basis_pursuit": "api.pursuit",
    "soft_threshold": "api.threshold",
    "plot_geometry": "api.geometry",
    "load": "api.loading",
    "open_bed": "api.genotypes",
    "write_scores": "api.genotypes",
    "Genotypes": "tables.genotypes",
    "open_parquet": "api.parquet",
    "Options": "api.options",
    "Fit": "api.results",
    "Path": "api.results",
    "CrossValidation": "api.results",
    "ConvergenceWarning": "api.warnings",
    "DataWarning": "api.prediction",
    "SelectionWarning": "api.warnings",
    "MemoryWarning": "designs.memory",
    "SeparationError": "solvers.unpenalised",
    "Lasso": "estimators.least_squares",
    "LassoCV": "estimators.least_squares",
    "ElasticNet": "estimators.least_squares",
    "ElasticNetCV": "estimators.least_squares",
    "LogisticLasso": "estimators.logistic",
    "LogisticLassoCV": "estimators.logistic",
    "GLMLasso": "estimators.glm",
    "GLMLassoCV": "estimators.glm",
    "RelaxedLassoCV": "estimators.variants",
    "AdaptiveLassoCV": "estimators.variants",
    "StabilitySelector": "estimators.stability",
    "BayesianLasso": "estimators.bayesian",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from riata.api.diagnosis import Diagnosis as Diagnosis
    from riata.api.diagnosis import diagnose as diagnose
    from riata.api.fitting import fit as fit
    from riata.api.fitting import fit_path as fit_path
    from riata.api.genotypes import open_bed as open_bed
    from riata.api.genotypes import write_scores as write_scores
    from riata.api.geometry import plot_geometry as plot_geometry
    from riata.api.inference import Inference as Inference
    from riata.api.inference import debiased_lasso as debiased_lasso
    from riata.api.inference import selective_inference as selective_inference
    from riata.api.lars import LarsPath as LarsPath
    from riata.api.lars import lars_path as lars_path
    from riata.api.loading import load as load
    from riata.api.options import Options as Options
    from riata.api.parquet import open_parquet as open_parquet
    from riata.api.posterior import Posterior as Posterior
    from riata.api.posterior import sample_posterior as sample_posterior
    from riata.api.prediction import DataWarning as DataWarning
    from riata.api.pursuit import basis_pursuit as basis_pursuit
    from riata.api.results import CrossValidation as CrossValidation
    from riata.api.results import Fit as Fit
    from riata.api.results import Path as Path
    from riata.api.stability import Stability as Stability
    from riata.api.stability import stability_selection as stability_selection
    from riata.api.threshold import soft_threshold as soft_threshold
    from riata.api.validation import cross_validate as cross_validate
    from riata.api.warnings import ConvergenceWarning as ConvergenceWarning
    from riata.api.warnings import SelectionWarning as SelectionWarning
    from riata.designs.memory import MemoryWarning as MemoryWarning
    from riata.estimators.bayesian import BayesianLasso as BayesianLasso
    from riata.estimators.glm import GLMLasso as GLMLasso
    from riata.estimators.glm import GLMLassoCV as GLMLassoCV
    from riata.estimators.least_squares import ElasticNet as ElasticNet
    from riata.estimators.least_squares import ElasticNetCV as ElasticNetCV
    from riata.estimators.least_squares import Lasso as Lasso
    from riata.estimators.least_squares import LassoCV as LassoCV
    from riata.estimators.logistic import LogisticLasso as LogisticLasso
    from riata.estimators.logistic import LogisticLassoCV as LogisticLassoCV
    from riata.estimators.stability import StabilitySelector as StabilitySelector
    from riata.estimators.variants import AdaptiveLassoCV as AdaptiveLassoCV
    from riata.estimators.variants import RelaxedLassoCV as RelaxedLassoCV
    from riata.solvers.unpenalised import SeparationError as SeparationError
    from riata.tables.genotypes import Genotypes as Genotypes


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'riata' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"riata.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
