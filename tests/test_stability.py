"""Stability selection: its bounds against stabs, and its frequencies against plain refitting."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import simulate
from inference_support import drawn_labels, houses, planted
from numpy.testing import assert_array_equal
from scipy.optimize import brentq
from sklearn.utils.estimator_checks import check_estimator

import riata
from riata.api.request import read_request
from riata.selection.halves import draw_halves
from riata.selection.lockstep import Lockstep
from riata.selection.stability import Halves
from riata.selection.stability_bounds import Bound
from riata.solvers.problem import from_rows

CASES = json.loads((Path(__file__).parent / "reference/stabs_bounds.json").read_text())["cases"]


@pytest.mark.parametrize("assumption", ["none", "unimodal", "r-concave"])
def test_bounds_match_stabs(assumption):
    for case in (case for case in CASES if case["assumption"] == assumption):
        bound, given = Bound(case["p"], case["B"], assumption), case["given"]
        q = given.get("q") or bound.largest_size(given["cutoff"], given["PFER"])
        threshold = given.get("cutoff") or bound.least_threshold(q, given["PFER"])
        assert (q, threshold) == pytest.approx((case["q"], case["cutoff"]), rel=1e-12)
        excess = bound.at(q, threshold) / case["PFER_unrounded"] - 1
        # The search in stabs stops a little short of the largest tail: see the next test.
        assert -1e-10 < excess < (4e-3 if assumption == "r-concave" else 1e-10)


def test_an_r_concave_law_attains_the_bound_where_stabs_reports_less():
    i = np.arange(101)

    def tail(end):
        def law(a):
            masses = (a + i) ** -4.0 * (i <= end)  # To the power -1/4 that is linear, so convex.
            return masses / masses.sum()

        return law(brentq(lambda a: law(a) @ i - 10, 1e-3, 1e6, xtol=1e-12))[90:].sum()

    def tail_of_pairs(end):
        def law(a):
            masses = (a + i) ** -2.0 * (i <= end)
            return masses / masses.sum()

        return law(brentq(lambda a: law(a) @ i - 0.5, 1e-3, 1e6, xtol=1e-12))[40:].sum()

    attained = 100 * min(max(map(tail, range(90, 101))), max(map(tail_of_pairs, range(40, 51))))
    assert Bound(100, 50, "r-concave").at(10, 0.9) == pytest.approx(attained, rel=1e-8)
    assert attained > 1.003 * 0.07524856358130938


@pytest.mark.parametrize("variant", ["plain", "twins", "weighted", "unscaled", "net"])
def test_frequencies_are_those_of_fitting_each_half(variant):
    X, y = planted(41, 60)
    rng = np.random.default_rng(1)
    X[:, 7], X[3, 8], X[:, 9] = 5.0, 1e9, np.arange(41) == 2
    X[:, 5] = -X[:, 0] if variant == "twins" else X[:, 5]
    options = {
        "weighted": {
            "sample_weight": rng.integers(4, size=41),
            "offset": X[:, 2],
            "penalty_factor": rng.choice([0.5, 1, np.inf], 60),
        },
        "unscaled": {"standardize": False},
        "net": {"l1_ratio": 0.7},
    }.get(variant, {})
    found = riata.stability_selection(X, y, 9, n_features=9, pairs=3, **options)

    task, rng, times = read_request(X, y, options).task, np.random.default_rng(0), np.zeros(60)
    for rows in Halves.draw(from_rows(task), 1 * (task.family.weights > 0), None, 3, rng).rows:
        part = {name: it[rows] if np.shape(it) == (41,) else it for name, it in options.items()}
        alphas = riata.fit_path(X[rows], y[rows], 1, **part).alphas * np.logspace(0, -4, 161)
        times[riata.fit_path(X[rows], y[rows], alphas, max_features=9, **part)[-1].support] += 1
    assert_array_equal(found.frequency, times / 6)


def test_lockstep_follows_generic_paths_and_gives_up_at_ties():
    X, y = planted(30, 50)
    weights, grid = np.ones((1, 30)), np.logspace(0, -3, 50)
    support = Lockstep.of(read_request(X, y, {}).task, 20).supports(weights, grid, 20)[0]
    alphas = riata.fit_path(X, y, 1).alphas * grid
    assert sorted(support) == riata.fit_path(X, y, alphas, max_features=20)[-1].support.tolist()
    X[:, 5] = X[:, 0]
    assert Lockstep.of(read_request(X, y, {}).task, 20).supports(weights, grid, 20) == [None]


def test_halves_that_share_a_pass_select_as_they_do_alone():
    X, y = planted(600, 8)
    weights = np.random.default_rng(0).integers(3, size=600) / 2
    options = {"sample_weight": weights, "l1_ratio": 0.9, "n_features": 4, "pairs": 7}
    shared, alone = (riata.stability_selection(it, y, 8, **options) for it in (X, sp.csc_array(X)))
    assert len(np.unique(shared.frequency)) > 3
    assert_array_equal(shared.frequency, alone.frequency)


def test_it_finds_planted_features_whatever_the_storage_or_threads():
    X, y = planted(100, 200)
    found = riata.stability_selection(X, y)
    assert found.support.tolist() == [0, 1]
    assert found.bound == Bound(200, 50, "unimodal").at(found.n_features, found.threshold) <= 1
    again = riata.stability_selection(sp.csr_array(X), y, n_jobs=1)
    assert_array_equal(again.frequency, found.frequency)


def test_every_family_ranks_its_real_features_first(family):
    X, y = simulate(400, 20, family, density=1)
    found = riata.stability_selection(X, y, family=family, pairs=4)
    assert found.frequency[:4].mean() > 0.6 > 2 * found.frequency[4:].mean()


def test_groups_are_counted_whole_and_unpenalised_columns_are_kept():
    X, y = planted(80, 31)
    factor = np.append(np.ones(30), 0)
    options = {"feature_groups": np.arange(31) // 3, "penalty_factor": factor, "pairs": 3}
    found = riata.stability_selection(X, y, n_features=2, assumption="none", **options)
    by_group = found.frequency[:30].reshape(10, 3)
    assert not np.ptp(by_group, axis=1).any()
    assert 1 < by_group[:, 0].sum() <= 2
    assert (found.threshold, found.frequency[0], found.frequency[30]) == (0.7, 1, 1)


def test_halves_keep_groups_whole():
    X, y = planted(40, 3)
    groups = np.arange(40) // 4
    first, second = draw_halves(read_request(X, y, {}).task, groups, np.random.default_rng(0))
    assert len(first) == len(second) == 20
    assert not set(groups[first]) & set(groups[second])


def test_a_frame_keeps_its_names_in_the_summary_the_plot_and_the_selector():
    frame, y = houses()
    selector = riata.StabilitySelector(0.5, pairs=10).set_output(transform="pandas")
    assert list(selector.fit_transform(frame, y)) == ["$a^$", "age", "town"]
    assert "town=Colo" in selector.fit_.summary(4)
    assert {"$a^$", "age", "town=Colo"} <= set(drawn_labels(selector.fit_))


@pytest.mark.filterwarnings("ignore:No features were selected")
def test_the_selector_passes_scikit_learn_checks():
    check_estimator(riata.StabilitySelector(5, pairs=1), on_skip=None)


def test_counts_are_repeated_rows_in_any_order(family):
    X, y = simulate(60, 12, family, density=1)
    rng = np.random.default_rng(0)
    counts = rng.integers(3, size=60)
    rows, options = rng.permutation(np.arange(60).repeat(counts)), {"family": family, "pairs": 2}
    options |= {"ties": "breslow"} if family == "cox" else {}
    counted = riata.StabilitySelector(**options).fit(X, y, sample_weight=counts)
    repeated = riata.stability_selection(X[rows], y[rows], **options)
    assert_array_equal(counted.frequency_, repeated.frequency)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_false": 0}, "max_false must be a positive"),
        ({"max_false": 1e-4}, "cannot be promised"),
        ({"threshold": 0.6, "n_features": 8}, "cannot be promised"),
        ({"threshold": 0.5}, "above 0.5"),
        ({"pairs": 10**6}, "at most 10,000"),
        ({"assumption": "normal"}, "assumption must be one of"),
        ({"l1_ratio": 0}, "ridge selects every feature"),
        ({"sample_weight": 1e6, "repeats": True}, "counts 20,000,000 rows"),
        ({"max_features": 3}, "cannot take max_features"),
        ({"penalty_factor": np.zeros(10)}, "nothing to select"),
        ({"y": np.arange(20) == 0, "family": "binomial"}, "at least two rows"),
        ({"X": np.full((20, 10), np.nan)}, "row 0, column 0"),
    ],
)
def test_refusals(arguments, message):
    X, y = planted(20, 10)
    with pytest.raises(ValueError, match=message):
        riata.stability_selection(**{"X": X, "y": y} | arguments)
