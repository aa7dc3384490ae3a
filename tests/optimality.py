"""The objective and its optimality conditions in plain NumPy, sharing no code with the solvers."""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logsumexp, softmax, xlogy

EPSILON = np.finfo(float).eps


def cox_loss(y, eta, weights, ties):
    """Minus the log partial likelihood, measured from its saturated value, and its gradient."""
    time, event = y[:, 0], y[:, 1] == 1
    loss, gradient = 0.0, -weights * event
    for moment in np.unique(time[event]):
        at_risk = time >= moment
        failing = (event & (time == moment))[at_risk]
        weight, link = weights[at_risk], eta[at_risk] - eta[at_risk].max()
        count, total = failing.sum(), weight[failing].sum()
        loss -= weight[failing] @ link[failing]
        for earlier in range(count):
            gone = earlier / count if ties == "efron" else 0.0
            risk = weight * np.exp(link) * (1 - gone * failing)
            loss += total / count * np.log(risk.sum() / (total * (1 - gone)))
            gradient[at_risk] += total / count * risk / risk.sum()
    return loss, gradient


def loss_and_gradient(family, y, eta, weights, ties="efron"):
    """Half the weighted deviance at (n, outputs) predictors. Classes come as indicators."""
    if family == "cox":
        loss, gradient = cox_loss(y, eta[:, 0], weights, ties)
        return loss, gradient[:, None]
    if family == "gaussian":
        mean, losses = eta, (y - eta) ** 2 / 2
    elif family == "binomial":
        mean, losses = expit(eta), np.logaddexp(0, (1 - 2 * y) * eta)
    elif family == "multinomial":
        mean, losses = softmax(eta, axis=1), y * (logsumexp(eta, axis=1, keepdims=True) - eta)
    else:
        mean = np.exp(eta)
        losses = xlogy(y, y / np.maximum(mean, 1e-300)) - y + mean
    return weights @ losses.sum(axis=1), weights[:, None] * (mean - y)


class Objective:
    """Takes the arguments of `riata.fit`, less alpha, and judges the models that it returns."""

    def __init__(
        self,
        X,
        y,
        family="gaussian",
        l1_ratio=1.0,
        standardize=True,
        fit_intercept=True,
        sample_weight=None,
        offset=None,
        penalty_factor=1.0,
        bounds=(-np.inf, np.inf),
        feature_groups=None,
        joint=None,
        ties="efron",
    ):
        X = np.array(X.toarray() if sp.issparse(X) else X, float)
        n, p = X.shape
        weights = np.ones(n) if sample_weight is None else np.array(sample_weight, float)
        kept = weights > 0
        self.X, self.weights = X[kept], weights[kept] / weights.sum()
        self.offset = 0.0 if offset is None else np.reshape(offset, (n, -1))[kept]
        y = np.reshape(y, (n, -1))[kept]
        if family in ("binomial", "multinomial"):
            y = (y == np.unique(y))[:, family == "binomial" :]
        self.y, self.family, self.ties, self.l1_ratio = y.astype(float), family, ties, l1_ratio
        self.has_intercept = fit_intercept and family != "cox"
        self.joint = family == "gaussian" if joint is None else joint
        self.lower, self.upper = (np.broadcast_to(bound, p)[:, None] for bound in bounds)

        is_centred = fit_intercept or family == "cox"
        self.centre = self.weights @ self.X * is_centred
        self.norm = np.sqrt(self.weights @ (self.X - self.centre) ** 2)
        self.scale = np.sqrt(self._variance(self.X)) if standardize else np.ones(p)
        factor = np.broadcast_to(penalty_factor, p).astype(float)
        is_constant = np.ptp(self.X, axis=0) == 0
        self.left_out = (factor == np.inf) | (is_constant & (standardize or is_centred))
        self.scale[self.left_out] = 1.0
        self.factor = np.where(factor == np.inf, 0.0, factor)[:, None]
        labels = np.arange(p) if feature_groups is None else np.asarray(feature_groups)
        self.group = np.unique(labels, return_inverse=True)[1]
        self.root_size = np.sqrt(np.bincount(self.group, factor < np.inf))[self.group, None]

        self.unit = 1.0
        if family == "gaussian" and standardize:
            target = self.y - self.offset
            squares = self._variance(target) if fit_intercept else self.weights @ target**2
            self.unit = np.sqrt(squares.mean()) or 1.0

    def _variance(self, values):
        return self.weights @ (values - self.weights @ values) ** 2

    def _block_norms(self, values):
        """For each entry of a (p, outputs) array, the Euclidean norm of the block that holds it."""
        squares = np.zeros((self.group.max() + 1, values.shape[1]))
        np.add.at(squares, self.group, values**2)
        if self.joint:
            squares[:] = squares.sum(axis=1, keepdims=True)
        return np.sqrt(squares)[self.group]

    def _evaluate(self, fit):
        """The coefficients as (p, outputs), the loss, its gradient, and the penalty's gradient."""
        coef = np.atleast_2d(fit.coef).T
        eta = self.offset + fit.intercept + self.X @ coef
        loss, gradient = loss_and_gradient(self.family, self.y, eta, self.weights, self.ties)
        scaled = coef * self.scale[:, None]
        norms = self._block_norms(scaled)
        direction = np.divide(scaled, norms, np.zeros_like(scaled), where=norms > 0)
        lasso = fit.alpha * self.factor * self.l1_ratio * self.root_size * direction
        ridge = fit.alpha * self.factor * (1 - self.l1_ratio) * scaled / self.unit
        return coef, eta, loss + np.sum((lasso + ridge / 2) * scaled), gradient, lasso + ridge

    def value(self, fit):
        return self._evaluate(fit)[2]

    def violation(self, fit):
        """The worst breach of the optimality conditions, beyond rounding error.

        It is relative to the block's penalty, or where there is none to the size of the response.
        """
        coef, eta, _, gradient, restoring = self._evaluate(fit)
        slack = 1 + 4 * EPSILON
        is_outside = (coef < self.lower * slack) | (coef > self.upper * slack)
        stray_intercept = not self.has_intercept and np.any(fit.intercept)
        if is_outside.any() or coef[self.left_out].any() or stray_intercept:
            return np.inf
        size = 1.0
        if self.family == "gaussian":
            target = self.y - self.offset
            size = np.sqrt(
                np.sum(self.weights @ (target - self.weights @ target * self.has_intercept) ** 2)
            )
        elif self.family == "poisson":
            size = np.sqrt(self.weights @ self.y[:, 0] ** 2)
        summands = np.abs(self.X) @ np.abs(coef) + np.abs(fit.intercept) + np.abs(eta)
        rounding = 100 * EPSILON * (size + summands.max() * (self.family == "gaussian" or size))
        reach = (self.norm / self.scale)[:, None]

        excess = -(self.X - self.centre).T @ gradient / self.scale[:, None] - restoring
        pressed = np.where(excess > 0, coef * slack >= self.upper, coef * slack <= self.lower)
        excess[pressed | self.left_out[:, None]] = 0
        excess = np.maximum(np.abs(excess) - rounding * reach, 0)
        strength = fit.alpha * self.factor * self.root_size
        allowed = strength * self.l1_ratio * (self._block_norms(coef) == 0)
        breach = np.where(strength > 0, self._block_norms(excess) - allowed, excess)
        yardstick = np.where(strength > 0, strength, 1e-4 * size * reach)
        relative = np.divide(breach, yardstick, np.zeros_like(breach), where=breach > 0)
        drift = (np.abs(gradient.sum(axis=0)).max() - rounding) * self.has_intercept
        return max(relative.max(), drift / (1e-4 * size) if drift > 0 else 0.0)


def assert_optimal(fits, X, y, within=1e-3, **options):
    """Each of the fits meets the optimality conditions, and says so with its gap."""
    objective = Objective(X, y, **options)
    assert len(fits)
    for fit in fits:
        assert objective.violation(fit) <= within, f"at alpha = {fit.alpha}"
        assert 0 <= fit.gap <= 1e-6
