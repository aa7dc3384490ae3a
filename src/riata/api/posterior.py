"""`sample_posterior`."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from riata.api.matrix import scoring_design
from riata.api.options import Options, one_of, positive, rows_shown, share, whole_number
from riata.api.prediction import predict
from riata.api.request import read_offset, read_request
from riata.api.scope import (
    MOST_DENSE_ENTRIES,
    refuse_options,
    require_family,
    require_room,
    row_counts,
)
from riata.api.warnings import ConvergenceWarning
from riata.designs.base import BLOCK_ENTRIES
from riata.display.inference import (
    credible_interval,
    describe_convergence,
    describe_posterior,
    summarise_posterior,
)
from riata.display.text import Summary
from riata.inference.chains import Plan, sample
from riata.inference.convergence import LARGEST_RHAT, LEAST_EFFECTIVE, Convergence
from riata.inference.gibbs import PRIORS, Prior
from riata.inference.regression import Regression, reduce
from riata.runtime.arrays import Floats
from riata.runtime.threads import thread_budget
from riata.solvers.problem import from_rows
from riata.solvers.solution import Solution
from riata.tables.model import Context

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_SHORT_SIDE = 3000  # A sweep costs its cube.
_OF_THE_LASSO = "l1_ratio", "bounds", "feature_groups", "max_features", "solver", "tol", "max_iter"


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Draws in the units of the data. Their first two axes are (chains, draws).

    Attributes:
        coef, intercept: the draws of the model.
        sigma: those of the noise's standard deviation.
        scale: those of the prior's scale, in units of sigma.
        prior: its name.
        thinning: the sweeps of the sampler between two draws.
    """

    context: Context
    prior: str
    coef: Floats
    intercept: Floats
    sigma: Floats  # the noise's standard deviation
    scale: Floats  # the prior's, in units of sigma
    convergence: Convergence  # for each coefficient, then for the intercept, sigma and scale
    thinning: int  # sweeps of the sampler between two draws

    @property
    def names(self) -> tuple[str, ...]:
        """One for each coefficient."""
        return self.context.all_names

    @cached_property
    def mean(self) -> Floats:
        """(p,) of the coefficients."""
        return self.coef.mean(axis=(0, 1))

    @cached_property
    def inclusion(self) -> Floats | None:
        """(p,) the probability that each coefficient is not 0, for spike-and-slab."""
        return (self.coef != 0).mean(axis=(0, 1)) if self.prior == "spike_slab" else None

    @property
    def rhat(self) -> Floats:
        """(p,) near 1 where the chains agree."""
        return self.convergence.rhat[: self.context.n_columns]

    @property
    def ess(self) -> Floats:
        """(p,) how many independent draws would locate each coefficient as well."""
        return self.convergence.bulk[: self.context.n_columns]

    @property
    def converged(self) -> bool:
        """Whether every R-hat and effective sample size met its target."""
        return self.convergence.is_good

    def interval(self, level: float = 0.95) -> Floats:
        """(p, 2) equal-tailed credible intervals."""
        return credible_interval(self.coef, share("level", level))

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The posterior mean of the response."""
        used = np.flatnonzero(self.mean)
        size, unused = np.array([len(used)]), np.zeros(1)
        solution = Solution(
            counts=size,
            indices=used,
            values=self.mean[used],
            intercepts=self.intercept.mean(keepdims=True),
            sizes=size,
            alphas=unused,
            gaps=unused,
            losses=unused,
        )
        return predict(self.context, solution, X, offset, "mean")[0]

    def predict_interval(
        self, X: Any, level: float = 0.95, offset: Any = None, *, noise: bool = True
    ) -> Floats:
        """(rows, 2) intervals for a new response, or without `noise` for its mean."""
        level = share("level", level)
        n = len(self.predict(X, offset))  # That checks the rows, and warns of new categories.
        coefs, levels = self.coef.reshape(self.sigma.size, -1), self.intercept.reshape(-1, 1)
        if noise:  # All rows share these, so that no row's interval depends on the others.
            normals = np.random.default_rng(0).standard_normal(levels.shape)
            levels = levels + self.sigma.reshape(-1, 1) * normals
        columns, parts = np.arange(coefs.shape[1]), []
        with thread_budget(None):
            design = scoring_design(X, self.context)[0]
            for rows in np.array_split(np.arange(n), min(n, 1 + n * len(coefs) // BLOCK_ENTRIES)):
                responses = design.multiply(columns, coefs, rows) + levels
                parts.append(credible_interval(responses[None], level))
        shift = read_offset(offset, n, 1)
        return np.concatenate(parts) + (0 if shift is None else shift.T)

    def to_arviz(self) -> Any:
        """The draws as ArviZ's own object. That library must be installed."""
        try:
            import arviz
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("to_arviz needs ArviZ: pip install arviz") from error

        posterior = {name: getattr(self, name) for name in ("coef", "intercept", "sigma", "scale")}
        labels = {"coords": {"feature": list(self.names)}, "dims": {"coef": ["feature"]}}
        is_old = arviz.__version__.startswith("0.")  # The last that runs on Python 3.11.
        convert = arviz.convert_to_inference_data if is_old else arviz.convert_to_datatree
        return convert(posterior, **labels)

    def summary(self, top: int | None = 20, level: float = 0.95) -> Summary:
        """The `top` largest standardised effects, or all for None."""
        return summarise_posterior(self, rows_shown(top), share("level", level))

    def plot(self, ax: "Axes | None" = None, top: int | None = 20, level: float = 0.95) -> "Axes":
        """Draw the credible intervals of the `top` largest standardised effects."""
        from riata.display.inference_plots import plot_posterior

        return plot_posterior(ax, self, rows_shown(top), share("level", level))

    def __repr__(self) -> str:
        return f"<Posterior: {describe_posterior(self)}>"


def sample_posterior(
    X: Any,
    y: Any,
    prior: str = "horseshoe",
    *,
    sigma: float | None = None,
    scale: float | None = None,
    precision_prior: tuple[float, float] | None = None,
    inclusion: float | None = None,
    chains: int = 4,
    draws: int = 1000,
    max_thinning: int = 64,
    repeats: bool = False,
    **options: Unpack[Options],
) -> Posterior:
    """Sample the posterior of a linear model with normal noise, under a prior that shrinks.

    Args:
        X, y: as for `fit`, with one response.
        prior: "horseshoe", "laplace" (the Bayesian Lasso) or "spike_slab".
        sigma: fixes the noise's standard deviation. By default its prior is 1 / sigma.
        scale: fixes the prior's scale, in units of sigma. By default it has a half-Cauchy prior.
        precision_prior: (shape, rate) of a gamma prior on 1 / scale^2, in place of that.
        inclusion: fixes a feature's prior chance of being in the slab. By default it is Beta(1, p).
        chains, draws: how many draws to keep, in each of how many chains.
        max_thinning: the cap on sweeps between two draws. They double until every R-hat is at most
            1.01 and every effective sample size at least 400. A warning says if the cap came first.
        repeats: whether whole-number weights count repeated rows. Otherwise weights are precisions,
            and only their ratios matter.
        options: those of `Options` that describe the data. A `penalty_factor` divides the prior's
            scale.

    Returns:
        A `Posterior`.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 8))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> posterior = riata.sample_posterior(X, 3 * X[:, 4] + noise, "spike_slab")
        >>> np.flatnonzero(posterior.inclusion > 0.5), posterior.converged
        (array([4]), True)
    """
    name = "sample_posterior"
    refuse_options(name, options, _OF_THE_LASSO, "it belongs to the Lasso's objective or solver")
    plan = Plan(
        whole_number("chains", chains, 1),
        whole_number("draws", draws, 8),
        whole_number("max_thinning", max_thinning, 1),
    )
    request = read_request(X, y, options)
    require_family(name, request, ["gaussian"], "selective_inference takes any family.")
    require_room(name, request, _LONGEST_SHORT_SIDE)
    if (entries := plan.chains * plan.draws * request.task.design.shape[1]) > MOST_DENSE_ENTRIES:
        raise ValueError(
            f"chains x draws x columns is {entries:,}, and the limit is {MOST_DENSE_ENTRIES:,}: "
            "keep fewer draws"
        )
    with request.running():
        problem = from_rows(request.task)
        reduction = reduce(problem, float(row_counts(request, repeats).sum()))
        chosen = _read_prior(prior, sigma, scale, precision_prior, inclusion, reduction.regression)
        rng = np.random.default_rng(request.options["random_state"])
        values, convergence, thinning = sample(problem, reduction, *chosen, plan, rng)
    if not convergence.is_good:
        warnings.warn(
            f"the chains did not converge, even at {thinning:,} sweeps a draw: "
            f"{describe_convergence(convergence)}, where at most {LARGEST_RHAT} and at least "
            f"{LEAST_EFFECTIVE} are needed. Raise draws or max_thinning.",
            ConvergenceWarning,
            2,
        )
    return Posterior(
        request.context(problem),
        prior,
        coef=values[..., :-3],
        intercept=values[..., -3],
        sigma=values[..., -2],
        scale=values[..., -1],
        convergence=convergence,
        thinning=thinning,
    )


def _read_prior(
    name: Any, sigma: Any, scale: Any, gamma: Any, inclusion: Any, regression: Regression
) -> tuple[Prior, float]:
    """The prior, and the fixed or typical value of its scale."""
    kind = PRIORS.index(one_of("prior", name, PRIORS))
    sigma = 0.0 if sigma is None else positive("sigma", sigma)
    odds = 0.0
    if inclusion is not None:
        if name != "spike_slab":
            raise ValueError(f"inclusion is for prior='spike_slab', not {name!r}")
        odds = share("inclusion", inclusion) / (1 - float(inclusion))
    if scale is not None:
        if gamma is not None:
            raise TypeError("give either scale or precision_prior")
        return Prior(kind, sigma, 0.0, 0.0, 0.0, odds), positive("scale", scale)
    if gamma is not None:
        if np.shape(gamma) != (2,):
            raise ValueError(f"precision_prior must be a shape and a rate, not {gamma!r}")
        shape, rate = (positive("each part of precision_prior", it) for it in gamma)
        return Prior(kind, sigma, 0.0, shape, rate, odds), (rate / shape) ** 0.5
    typical = _typical_scale(name, regression)
    return Prior(kind, sigma, typical, 0.0, 0.0, odds), typical


def _typical_scale(prior: str, regression: Regression) -> float:
    """The median of the scale's prior, in terms of a typical coefficient's standard error."""
    lengths = np.linalg.norm(regression.lines, axis=1)
    error, p, n = 1 / (np.median(lengths) or lengths.max() or 1), len(lengths), regression.freedom
    if prior == "horseshoe":  # About five effects escape shrinkage (Piironen and Vehtari, 2017).
        return float(error * 5 / max(p - 5, 5))
    if prior == "laplace":  # Together the effects are no larger than the noise.
        return float(error * min(1, n / (2 * p)) ** 0.5)
    return float(error * n**0.5)  # One effect in the slab is as large as the noise.
