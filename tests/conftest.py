"""Made-up problems for every family, and the families and storages that tests run over."""

import numpy as np
import pytest
import scipy.sparse as sp

FAMILIES = ["gaussian", "binomial", "multinomial", "poisson", "cox"]


def respond(rng, X, family="gaussian", outputs=1):
    """A noisy response that depends on the first few columns of X."""
    lead = X[:, :4].toarray() if sp.issparse(X) else np.array(X[:, :4], float)
    lead = (lead - lead.mean(axis=0)) / np.where(np.ptp(lead, axis=0), lead.std(axis=0), 1)
    shape = lead.shape[1], 3 if family == "multinomial" else outputs
    eta = np.clip(lead @ (rng.choice([-1, 1], shape) * rng.uniform(0.4, 0.9, shape)), -4, 4)
    if family == "gaussian":
        y = 2 + eta + rng.standard_normal(eta.shape)
        return y if outputs > 1 else y[:, 0]
    if family == "multinomial":
        return (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    eta = eta[:, 0]
    if family == "binomial":
        return 1 * (eta + rng.logistic(size=len(eta)) > 0)
    if family == "poisson":
        return rng.poisson(np.exp(eta / 2 + 0.5))
    time = np.minimum(np.floor(5 * rng.exponential(np.exp(-eta))), 20)  # with ties and zeros
    return np.column_stack([time, rng.random(len(eta)) < 0.7])


def simulate(n, p, family="gaussian", seed=0, outputs=1, density=0.6):
    """Correlated columns with unequal means and spreads and many zeros, and their response."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1)) + rng.uniform(-1, 1, p)
    X *= rng.uniform(0.5, 2, p) * (rng.random((n, p)) < density)
    return X, respond(rng, X, family, outputs)


def random_options(rng, n, p, family, outputs=1):
    """A mix of all the options that change the objective."""
    options = {"family": family, "l1_ratio": rng.choice([1, 1, 1, 0.9, 0.5, 0.05, 0])}
    groups = rng.integers(max(p // 3, 1), size=p) if rng.random() < 0.25 else np.arange(p)
    factor = rng.uniform(0.3, 3, p)[groups]
    factor[groups == groups[-1]] *= rng.random() < 0.5 or (groups == groups[-1]).sum() > n / 20
    factor[rng.random(p) < 0.1] = np.inf
    limits = rng.choice([0, 0.1, 0.4, np.inf], (2, p), p=[0.2, 0.2, 0.2, 0.4])
    offset = 0.3 * rng.standard_normal((n, 3 if family == "multinomial" else outputs))
    choices = {
        "standardize": False,
        "fit_intercept": False,
        "sample_weight": rng.uniform(0.2, 3, n) * (rng.random(n) > 0.1),
        "offset": offset,
        "penalty_factor": factor,
        "bounds": (0, np.inf) if rng.random() < 0.3 else (-limits[0], limits[1]),
        "joint": family != "gaussian",
        "ties": "breslow",
    }
    options |= {name: value for name, value in choices.items() if rng.random() < 0.3}
    return options if (groups == np.arange(p)).all() else options | {"feature_groups": groups}


@pytest.fixture(params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(params=[np.asarray, sp.csc_array], ids=["dense", "sparse"])
def storage(request):
    return request.param
