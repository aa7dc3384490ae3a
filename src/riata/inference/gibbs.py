"""One Gibbs sampler for three priors, each a mixture of normals: b[j] ~ N(0, sigma^2 tau^2 v[j]).

The local variance v is exponential for the Laplace prior, the square of a half-Cauchy for the
horseshoe, and 0 or 1 for spike-and-slab. A sweep has four parts.

1. Given v: tau with b and sigma integrated out, then sigma, then all of b at once. This works in
   the smaller of the columns' and the rows' space, so with p > n its cost is linear in p
   (Bhattacharya, Chakraborty and Mallick, 2016).
2. Each v[j]. For the sparse priors b[j] is integrated out, so that a column can enter or leave in
   one step, where given b[j] it could only creep.
3. For the sparse priors, large coefficients try to change places with other columns, which carries
   the chain between the modes that correlated columns make.
4. For the horseshoe, tau again, this time with the large coefficients' own scales held. Given v,
   those pin it down, and it would be the last quantity by far to converge.
"""

from typing import NamedTuple

import numpy as np

from riata.inference.regression import Regression
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.compile import kernel, step, tight_step
from riata.runtime.vectors import dot, subtract

PRIORS = "laplace", "horseshoe", "spike_slab"
_LAPLACE, _HORSESHOE, _SPIKE_SLAB = range(3)
_SIGMA, _TAU, _STRIDE = range(3)
_LEAST_ATTENTION = 0.05
# A column with this much evidence, on average, enters now and then. Noise has 0.5.
_PROMISING = 1.8
_RESCALINGS = 5
_MORE_ROUNDS = 2  # Of parts 2 and 4, on tall data, where they cost little beside part 1.


class Prior(NamedTuple):
    """A number that is 0 is not in use."""

    kind: int  # the position in PRIORS
    sigma: float  # fixed; otherwise its prior is 1 / sigma
    cauchy: float  # tau is half-Cauchy with this scale
    shape: float  # or else 1 / tau^2 has a gamma law with this shape and rate; or else it is fixed
    rate: float
    odds: float  # of inclusion; otherwise its probability is Beta(1, p)


class State(NamedTuple):
    coefs: Floats
    variances: Floats
    promise: Floats  # each column's mean evidence during the warm-up, on wide data
    scalars: Floats  # sigma, tau, and the stride of the random walk in log tau


@kernel
def run(
    data: Regression,
    prior: Prior,
    state: State,
    rng: np.random.Generator,
    sweeps: int,
    adaptation: float,
    draws: Floats,
) -> None:
    """Advance the state, and record (b, sigma, tau) in `draws` at even steps, ending on the last.

    The stride and the promise adapt at the given rate, which is 0 after the warm-up.
    """
    p, rows = data.lines.shape
    residual, squares, active = np.empty(rows), np.empty(p), np.empty(p, np.intp)
    scaled, cumulative = np.empty((0 if len(data.gram) else p, rows)), np.empty(p)
    for j in range(p):
        squares[j] = dot(data.lines[j], data.lines[j])
    for sweep in range(sweeps):
        size = 0
        for j in range(p):
            active[size] = j
            size += state.variances[j] > 0
        _draw_jointly(data, prior, state, active[:size], scaled[:size], rng, adaptation)
        if prior.kind == _LAPLACE:
            _update_laplace(state, rng)
        else:
            for i in range(rows):
                residual[i] = data.target[i]
            for j in range(p):
                subtract(residual, state.coefs[j], data.lines[j])
            _update_sparse(data.lines, squares, prior, state, size, residual, rng)
            _exchange(data, squares, state, residual, cumulative, rng)
            if prior.kind == _HORSESHOE and prior.cauchy + prior.shape > 0:
                _rescale(data.lines, squares, prior, state, residual, rng)
                for _ in range(_MORE_ROUNDS if len(data.gram) else 0):
                    _update_sparse(data.lines, squares, prior, state, size, residual, rng)
                    _rescale(data.lines, squares, prior, state, residual, rng)
        draw = draws[sweep * len(draws) // sweeps]
        for j in range(p):
            draw[j] = state.coefs[j]
        draw[p], draw[p + 1] = state.scalars[_SIGMA], state.scalars[_TAU]


@step
def _draw_jointly(
    data: Regression,
    prior: Prior,
    state: State,
    active: Ints,
    scaled: Floats,
    rng: np.random.Generator,
    adaptation: float,
) -> None:
    """With A the active lines times the roots of v, y has the covariance sigma^2 (I + tau^2 A'A).
    Its determinant and inverse follow as well from I + tau^2 A A', if that is smaller.
    """
    lines, target, scalars = data.lines, data.target, state.scalars
    by_rows = len(active) > len(target)
    size = min(len(active), len(target))
    products, right, roots = np.empty((size, size)), np.empty(size), np.empty(len(active))
    for a in range(len(active)):
        roots[a] = np.sqrt(state.variances[active[a]])
    for a in range(len(scaled)):
        for i in range(len(target)):
            scaled[a, i] = roots[a] * lines[active[a], i]
    if by_rows:
        np.dot(scaled.T, scaled, products)
    for a in range(size):
        right[a] = target[a] if by_rows else roots[a] * dot(lines[active[a]], target)
        for b in range(0 if by_rows else a + 1):
            products[a, b] = products[b, a] = (
                roots[a] * roots[b] * data.gram[active[a], active[b]]
                if len(data.gram)
                else dot(scaled[a], scaled[b])
            )

    # Metropolis steps: the first pass is at the present tau, and the others at proposals.
    # Beside the products of many columns, several cost little.
    lower: Floats = products
    solved: Floats = right
    tau, squares, density = scalars[_TAU], 0.0, 0.0
    for attempt in range(
        1 + (prior.cauchy + prior.shape > 0) * min(1 + len(lines) // (size + 1), 5)
    ):
        tried = tau * np.exp(scalars[_STRIDE] * rng.standard_normal()) if attempt else tau
        factor, image = _factorise(products, right, tried)
        explained = dot(image, image)
        rest = explained if by_rows else max(dot(target, target) - tried * tried * explained, 0.0)
        found = _log_density(prior, data.freedom, tried, factor, rest + data.leftover)
        is_accepted = attempt == 0 or np.log(rng.random()) < found - density
        if is_accepted:
            tau, lower, solved, squares, density = tried, factor, image, rest + data.leftover, found
        scalars[_STRIDE] *= np.exp((attempt == 1) * adaptation * (is_accepted - 0.4))
    sigma = prior.sigma or np.sqrt(squares / (2 * rng.standard_gamma(data.freedom / 2)))
    scalars[_SIGMA], scalars[_TAU] = sigma, tau

    coefs = state.coefs
    if by_rows:
        inverse = np.zeros((size, size))
        for i in range(size):
            inverse[i, i] = 1.0
        if prior.kind == _HORSESHOE:
            _update_collapsed(lines, state, lower, solved, inverse, rng, adaptation)
        # Draw b and y from the prior, and correct b by its regression on the real y.
        for i in range(size):
            right[i] = target[i] - sigma * rng.standard_normal()
        for j in active:
            coefs[j] = sigma * tau * np.sqrt(state.variances[j]) * rng.standard_normal()
            subtract(right, coefs[j], lines[j])
        _forward(lower, right)
        for i in range(size):
            solved[i] = dot(inverse[i], right)
        _backward(lower, solved)
        for j in active:
            coefs[j] += tau * tau * state.variances[j] * dot(lines[j], solved)
    else:
        for a in range(size):
            solved[a] = tau * solved[a] + sigma * rng.standard_normal()
        _backward(lower, solved)
        for a in range(size):
            coefs[active[a]] = tau * roots[a] * solved[a]


@step
def _factorise(products: Floats, right: Floats, tau: float) -> tuple[Floats, Floats]:
    """The lower triangle L for which L L' = I + tau^2 products, and L^-1 right."""
    size = len(right)
    matrix, image = np.empty((size, size)), np.empty(size)
    for i in range(size):
        for j in range(size):
            matrix[i, j] = tau * tau * products[i, j]
        # Rounding must not make a singular product indefinite.
        matrix[i, i], image[i] = 1 + matrix[i, i] * (1 + 4 * size * EPSILON), right[i]
    lower = np.linalg.cholesky(matrix)
    _forward(lower, image)
    return lower, image


@tight_step
def _log_density(prior: Prior, freedom: float, tau: float, lower: Floats, squares: float) -> float:
    """Of log tau, given the local variances alone."""
    density = -squares / (2 * prior.sigma**2) if prior.sigma else -freedom / 2 * np.log(squares)
    for i in range(len(lower)):
        density -= np.log(lower[i, i])
    return density + _log_prior(prior, tau)


@tight_step
def _log_prior(prior: Prior, tau: float) -> float:
    """Of log tau."""
    if prior.cauchy:
        return -np.log(prior.cauchy / tau + tau / prior.cauchy)
    return -2 * prior.shape * np.log(tau) - prior.rate / (tau * tau)


@step
def _update_laplace(state: State, rng: np.random.Generator) -> None:
    """1 / v is inverse Gaussian (Park and Casella, 2008), drawn in a form that allows b = 0."""
    scale = state.scalars[_SIGMA] * state.scalars[_TAU]
    for j in range(len(state.coefs)):
        size, half = abs(state.coefs[j]) / scale, rng.standard_normal() ** 2 / 2
        root = size + half + np.sqrt(half * (half + 2 * size))
        state.variances[j] = root if rng.random() * (root + size) <= root else size * size / root


@step
def _update_sparse(
    lines: Floats,
    squares: Floats,
    prior: Prior,
    state: State,
    size: int,
    residual: Floats,
    rng: np.random.Generator,
) -> None:
    """Each (v[j], b[j]) given the others, of which `size` are active."""
    coefs, variances, sigma, p = state.coefs, state.variances, state.scalars[_SIGMA], len(lines)
    for j in range(p):
        pull = (dot(lines[j], residual) + squares[j] * coefs[j]) / sigma
        # At v, the likelihood gains exp(evidence * share) * sqrt(1 - share) over that at 0.
        evidence = pull * pull / (2 * squares[j]) if squares[j] else 0.0
        signal, v = squares[j] * state.scalars[_TAU] ** 2, variances[j]
        if prior.kind == _SPIKE_SLAB:
            size -= v > 0
            odds = prior.odds or (size + 1) / (2 * p - 1 - size)
            against = np.exp(-evidence * signal / (1 + signal)) * np.sqrt(1 + signal)
            v = 1.0 if rng.random() * (odds + against) < odds else 0.0
            size += v > 0
        else:
            v = _horseshoe_variance(v, signal, evidence, 0.0, 1.0, rng)
        variance = v * state.scalars[_TAU] ** 2 / (1 + signal * v)
        new = sigma * (variance * pull + np.sqrt(variance) * rng.standard_normal()) if v else 0.0
        subtract(residual, new - coefs[j], lines[j])
        coefs[j], variances[j] = new, v


@tight_step
def _attention(signal: float, least: float) -> float:
    """How often a column gets the costly update: always if it is large, and `least` if tiny."""
    return min(max(signal, least), 1.0)


@step
def _horseshoe_variance(
    v: float, signal: float, evidence: float, reach: float, least: float, rng: np.random.Generator
) -> float:
    """A Metropolis step, which is tried with the chance `_attention(reach * v, least)`.

    It proposes from the prior, or from the prior stretched to the size that fits.
    """
    stretch = max((1 + 2 * evidence) / signal, 1.0) if signal else 1.0
    angle, root = rng.random() - 0.5, np.sqrt(stretch)
    tried = np.tan(np.pi * angle) ** 2 * (stretch if angle > 0 else 1.0) + 1e-300
    before, after = 1 + signal * v, 1 + signal * tried
    ratio = np.exp(evidence * (1 / before - 1 / after)) * np.sqrt(before / after)
    ratio *= (1 + root * (1 + v) / (stretch + v)) / (1 + root * (1 + tried) / (stretch + tried))
    return (
        tried
        if rng.random() * _attention(reach * v, least) < ratio * _attention(reach * tried, least)
        else v
    )


@step
def _update_collapsed(
    lines: Floats,
    state: State,
    lower: Floats,
    target: Floats,
    inverse: Floats,
    rng: np.random.Generator,
    adaptation: float,
) -> None:
    """Each v[j] with all of b integrated out. With p > n the many small coefficients can stand in
    for the noise, and given them no large one could move.

    Multiplied by L^-1, y starts with the covariance I, and `inverse` follows that of the new v.
    """
    variances, size, scale = state.variances, len(lower), state.scalars[_TAU] ** 2
    whitener, line, image = inverse.copy(), np.empty(size), np.empty(size)
    for i in range(size):
        _forward(lower, whitener[i])
    for j in range(len(lines)):
        reach = scale * dot(lines[j], lines[j])
        least = max(_LEAST_ATTENTION, (state.promise[j] / _PROMISING) ** 3)
        if rng.random() >= _attention(reach * variances[j], least):
            continue
        np.dot(lines[j], whitener, line)
        np.dot(line, inverse, image)
        square, pull = dot(image, line), dot(image, target) / state.scalars[_SIGMA]
        others = 1 - scale * variances[j] * square  # Their share of the variance along this line.
        if others > 0 and square > 0:
            signal, evidence = scale * square / others, pull * pull / (2 * square * others)
            state.promise[j] += adaptation * (min(evidence, 3 * _PROMISING) - state.promise[j])
            v = _horseshoe_variance(variances[j], signal, evidence, reach, least, rng)
            if v != variances[j]:
                change = scale * (v - variances[j]) / (others + scale * v * square)
                for i in range(size):
                    subtract(inverse[i], change * image[i], image)
                variances[j] = v


@step
def _exchange(
    data: Regression,
    squares: Floats,
    state: State,
    residual: Floats,
    cumulative: Floats,
    rng: np.random.Generator,
) -> None:
    """Metropolis steps that swap two columns' (v, b), turning both signs if they correlate
    negatively. The prior does not change, so the likelihood decides.

    The first is chosen by the size of its b, a chance that travels with b, and the second evenly:
    in turn from all columns, and from those that are the first's neighbours and have it as theirs.
    """
    coefs, variances, lines, neighbours = state.coefs, state.variances, data.lines, data.neighbours
    p, count = neighbours.shape
    holder, place, total = np.empty(p, np.intp), np.empty(p, np.intp), 0.0
    for j in range(p):
        total += abs(coefs[j])
        holder[j], place[j], cumulative[j] = j, j, total
    for attempt in range(min(p, 256 + p // 4) if total else 0):
        mark, first, span = rng.random() * total, 0, p
        while span > 1:
            half = span // 2
            first += half * (cumulative[first + half - 1] <= mark)
            span -= half
        j = holder[first]
        k = neighbours[j, int(rng.random() * count)] if attempt % 2 else int(rng.random() * p)
        shared = dot(lines[j], lines[k])
        sign = 1.0 if shared >= 0 else -1.0
        to_j, to_k = sign * coefs[k] - coefs[j], sign * coefs[j] - coefs[k]
        gain = to_j * (dot(lines[j], residual) - to_j * squares[j] / 2 - to_k * shared)
        gain += to_k * (dot(lines[k], residual) - to_k * squares[k] / 2)
        gain /= state.scalars[_SIGMA] ** 2
        if gain > -40 and j != k and rng.random() < np.exp(gain):
            if attempt % 2 and j not in neighbours[k]:
                continue
            subtract(residual, to_j, lines[j])
            subtract(residual, to_k, lines[k])
            coefs[j], coefs[k] = sign * coefs[k], sign * coefs[j]
            variances[j], variances[k] = variances[k], variances[j]
            place[j], place[k] = place[k], place[j]
            holder[place[j]], holder[place[k]] = j, k


@step
def _rescale(
    lines: Floats,
    squares: Floats,
    prior: Prior,
    state: State,
    residual: Floats,
    rng: np.random.Generator,
) -> None:
    """Metropolis steps that multiply tau and the small b by c, and the large columns' v by 1 / c^2.

    A column is drawn as large with the odds u = |line|^2 tau^2 v, and that draw joins the state.
    """
    coefs, variances = state.coefs, state.variances
    sigma, tau = state.scalars[_SIGMA], state.scalars[_TAU]
    odds, is_large = np.empty(len(lines)), np.empty(len(lines), np.intp)
    fitted, stiffness = np.zeros(len(residual)), 1.0  # The small columns' part of the fit.
    for j in range(len(lines)):
        odds[j] = squares[j] * tau * tau * variances[j]
        is_large[j] = rng.random() * (1 + odds[j]) < odds[j]
        stiffness += 2 * is_large[j]
        subtract(fitted, 0.0 if is_large[j] else -coefs[j], lines[j])
    pull, square = dot(fitted, residual) / sigma**2, dot(fitted, fitted) / sigma**2
    factor, density = 1.0, 0.0
    for attempt in range(_RESCALINGS + 1):
        c = factor * np.exp(2 * rng.standard_normal() / np.sqrt(stiffness)) if attempt else 1.0
        found = _log_prior(prior, c * tau) + (c - 1) * (pull - (c - 1) * square / 2)
        for j in range(len(lines)):
            found -= np.log(c + variances[j] / c if is_large[j] else 1 + c * c * odds[j])
        if attempt == 0 or np.log(rng.random()) < found - density:
            factor, density = c, found
    for j in range(len(lines)):
        if is_large[j]:
            variances[j] /= factor * factor
        else:
            coefs[j] *= factor
    subtract(residual, factor - 1, fitted)
    state.scalars[_TAU] = factor * tau


@tight_step
def _forward(lower: Floats, vector: Floats) -> None:
    for i in range(len(vector)):
        vector[i] = (vector[i] - dot(lower[i, :i], vector)) / lower[i, i]


@tight_step
def _backward(lower: Floats, vector: Floats) -> None:
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= lower[i, i]
        subtract(vector, vector[i], lower[i, :i])
