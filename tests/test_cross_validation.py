"""Cross-validation against folds refitted by hand, and what it must never learn."""

import itertools

import numpy as np
import pytest
from conftest import random_options, simulate
from numpy.testing import assert_allclose, assert_array_equal
from optimality import cox_loss, loss_and_gradient
from sklearn import metrics, model_selection

import riata

ALPHAS = [0.3, 0.1, 0.04]
TALL_AND_WIDE = pytest.mark.parametrize("shape", [(90, 8), (60, 140)], ids=["tall", "wide"])


def pairs_of(labels):
    return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)]


def refit(X, y, train, alphas=ALPHAS, **options):
    for name in options.keys() & {"sample_weight", "offset"}:
        options[name] = options[name][train]
    return riata.fit_path(X[train], y[train], alphas, tol=1e-10, **options)


def summed_deviance(y, link, weights, family, ties="efron"):
    kept = weights > 0
    y, link = y.reshape(len(y), -1), link.reshape(len(y), -1)
    if family == "multinomial":
        y = y == np.arange(3)
    return 2 * loss_and_gradient(family, y[kept], link[kept], weights[kept], ties)[0]


def scores_by_hand(X, y, pairs, **options):
    """Each fold's held-out deviance, its weight, and every fold's predictors for all rows."""
    weights = options.get("sample_weight", np.ones(len(y)))
    loss = options.get("family", "gaussian"), options.get("ties", "efron")
    scores, links = [], []
    for train, test in pairs:
        links.append(refit(X, y, train, **options).predict(X, options.get("offset"), "link"))
        # A Cox fold is scored by what it adds to the deviance of the training rows.
        parts = [(1, np.append(train, test)), (-1, train)] if loss[0] == "cox" else [(1, test)]
        scores.append(
            [
                sum(sign * summed_deviance(y[r], link[r], weights[r], *loss) for sign, r in parts)
                for link in links[-1]
            ]
        )
    sizes = np.array([weights[test].sum() for _, test in pairs])
    return np.array(scores) / sizes[:, None], sizes, links


def mean_and_se(scores, sizes):
    mean = np.average(scores, axis=0, weights=sizes)
    variance = np.average((scores - mean) ** 2, axis=0, weights=sizes)
    return mean, np.sqrt(variance / (len(sizes) - 1))


@TALL_AND_WIDE
@pytest.mark.parametrize("seed", range(2))
def test_curve_and_predictions_match_refitted_folds(shape, seed, family, storage):
    outputs = 1 + seed * (family == "gaussian")
    X, y = simulate(*shape, family, seed, outputs)
    rng = np.random.default_rng([*shape, *family.encode()])
    options = random_options(rng, *shape, family, outputs) if seed else {"family": family}
    pairs = pairs_of(labels := rng.integers(3, size=len(y)))
    cv = riata.cross_validate(storage(X), y, labels, alphas=ALPHAS, tol=1e-10, **options)
    scores, sizes, links = scores_by_hand(X, y, pairs, **options)
    assert_allclose([cv.mean, cv.se], mean_and_se(scores, sizes), atol=1e-5)

    whole = riata.fit(X, y, cv.best.alpha, tol=1e-10, **options)
    assert_allclose(cv.best.coef, whole.coef, atol=1e-5)
    for (_, test), link in zip(pairs, links, strict=True):
        test = test[options.get("sample_weight", np.ones(len(y)))[test] > 0]
        expected = link[ALPHAS.index(cv.best.alpha)][test].reshape(len(test), -1)
        assert_allclose(cv.held_out_link.T[test], expected, atol=1e-5)


SPLITTERS = {
    "time series": model_selection.TimeSeriesSplit(3, gap=2),
    "repeated": model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    "shuffled": model_selection.ShuffleSplit(4, train_size=0.5, test_size=0.2, random_state=0),
    "groups": model_selection.GroupKFold(3),
    "one group out": model_selection.LeaveOneGroupOut(),
}


@pytest.mark.parametrize("name", SPLITTERS)
def test_splitters(name, storage):
    X, y = simulate(90, 8)
    groups = np.array(list("abcde"))[np.arange(90) ** 2 % 7 % 5] if "group" in name else None
    pairs = list(SPLITTERS[name].split(X, y, groups))
    expected = mean_and_se(*scores_by_hand(X, y, pairs)[:2])
    for given in (SPLITTERS[name], pairs, iter(pairs)):
        cv = riata.cross_validate(storage(X), y, given, alphas=ALPHAS, groups=groups)
        assert_allclose([cv.mean, cv.se], expected, rtol=1e-6)
    held_out = np.unique(np.concatenate([test for _, test in pairs]))
    assert_array_equal(np.flatnonzero(~np.isnan(cv.predictions)), held_out)


def test_bootstrap_pairs_repeat_their_training_rows():
    X, y = simulate(60, 8)
    draws = np.random.default_rng(0).integers(60, size=(3, 60))
    pairs = [(draw, np.setdiff1d(np.arange(60), draw)) for draw in draws]
    cv = riata.cross_validate(X, y, pairs, alphas=ALPHAS)
    assert_allclose([cv.mean, cv.se], mean_and_se(*scores_by_hand(X, y, pairs)[:2]), rtol=1e-6)


def test_groups_stay_in_one_fold():
    """Rows of a group are copies, so only a fold that splits one can predict their noise."""
    rng = np.random.default_rng(0)
    groups = np.arange(30).repeat(4)
    X, y = rng.standard_normal((30, 60))[groups], rng.standard_normal(30)[groups]
    assert riata.cross_validate(X, y, 5, alphas=[0.01]).score < 0.1 * y.var()
    assert riata.cross_validate(X, y, 5, alphas=[0.01], groups=groups).score > 0.8 * y.var()


def concordance(y, link, sample_weight):
    agreeing = comparable = 0.0
    for i, j in itertools.permutations(range(len(y)), 2):
        if y[i, 1] and (y[i, 0] < y[j, 0] or (y[i, 0] == y[j, 0] and not y[j, 1])):
            comparable += sample_weight[i] * sample_weight[j]
            agreeing += sample_weight[i] * sample_weight[j] * (1 + np.sign(link[i] - link[j])) / 2
    return agreeing / comparable


def misclassification(y, labels, sample_weight):
    return metrics.zero_one_loss(y, labels, sample_weight=sample_weight)


def log_deviance(y, probability, sample_weight):
    return 2 * metrics.log_loss(y, probability, sample_weight=sample_weight)


@pytest.mark.parametrize(
    ("family", "measure", "kind", "metric"),
    [
        ("gaussian", "mse", "mean", metrics.mean_squared_error),
        ("gaussian", "mae", "mean", metrics.mean_absolute_error),
        ("binomial", "deviance", "mean", log_deviance),
        ("binomial", "misclassification", "class", misclassification),
        ("binomial", "auc", "link", metrics.roc_auc_score),
        ("binomial", "mse", "mean", metrics.brier_score_loss),
        ("binomial", "mae", "mean", metrics.mean_absolute_error),
        ("multinomial", "deviance", "mean", log_deviance),
        ("multinomial", "misclassification", "class", misclassification),
        ("multinomial", "mse", "mean", metrics.brier_score_loss),
        ("poisson", "deviance", "mean", metrics.mean_poisson_deviance),
        ("poisson", "mse", "mean", metrics.mean_squared_error),
        ("poisson", "mae", "mean", metrics.mean_absolute_error),
        ("cox", "concordance", "link", concordance),
    ],
)
def test_measures(family, measure, kind, metric):
    X, y = simulate(90, 8, family)
    weights, labels = np.random.default_rng(0).uniform(0.5, 2, 90), np.arange(90) % 3
    options = {"family": family, "sample_weight": weights}
    scores, sizes = [], []
    for train, test in pairs_of(labels):
        predictions = refit(X, y, train, **options).predict(X[test], kind=kind)
        scores.append([metric(y[test], each, sample_weight=weights[test]) for each in predictions])
        sizes.append(weights[test].sum())
    cv = riata.cross_validate(X, y, labels, alphas=ALPHAS, measure=measure, tol=1e-10, **options)
    assert_allclose([cv.mean, cv.se], mean_and_se(np.array(scores), sizes), atol=1e-6)
    best = cv.mean.argmax() if measure in ("auc", "concordance") else cv.mean.argmin()
    assert cv.alpha_min == ALPHAS[best]


def test_rules():
    X, y = simulate(90, 30, seed=2)
    labels, alphas = np.arange(90) % 6, np.geomspace(1, 0.01, 40)
    scores, sizes, _ = scores_by_hand(X, y, pairs_of(labels), alphas=alphas)
    mean, se = mean_and_se(scores, sizes)
    best = mean.argmin()
    paired_se = mean_and_se(scores - scores[:, [best]], sizes)[1]
    expected = {
        "min": alphas[best],
        "1se": alphas[mean <= mean[best] + se[best]].max(),
        "paired": alphas[mean <= mean[best] + paired_se].max(),
    }
    assert len(set(expected.values())) == 3
    for rule, alpha in (expected | {"auto": expected["1se"]}).items():
        cv = riata.cross_validate(X, y, labels, alphas=alphas, rule=rule)
        assert cv.best.alpha == alpha
        assert (cv.alpha_min, cv.alpha_1se) == (expected["min"], expected["1se"])


def test_auto_keeps_a_weak_signal_that_every_fold_sees():
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((2000, 5)), np.arange(2000) % 5
    noise = rng.standard_normal(2000) * (1 + labels / 2)
    y = 0.5 * X[:, 0] + noise
    assert not len(riata.cross_validate(X, y, labels, rule="1se").best.support)
    cv = riata.cross_validate(X, y, labels)
    assert (cv.rule, cv.best.support.tolist()) == ("paired", [0])
    cv = riata.cross_validate(X, noise, labels)
    assert (cv.rule, cv.best.support.tolist()) == ("1se", [])


@TALL_AND_WIDE
@pytest.mark.parametrize("wildness", [1, 1e12])
def test_nothing_is_learned_from_held_out_rows(shape, wildness, family, storage):
    X, y = simulate(*shape, family)
    labels = np.arange(len(y)) % 3
    test = np.flatnonzero(labels == 0)
    options = {"family": family, "l1_ratio": 0.5, "alphas": [0.1], "tol": 1e-9}
    before = riata.cross_validate(storage(X), y, labels, **options)
    watched, changed = test[5:], test[:5]
    X[changed] = wildness * (1 + np.random.default_rng(0).random((5, shape[1])))
    y[test] = y[test[::-1]]
    if family == "gaussian":
        y[changed] *= wildness
    after = riata.cross_validate(storage(X), y, labels, **options)
    assert_allclose(after.held_out_link[:, watched], before.held_out_link[:, watched], atol=1e-5)


def test_n_features_selects_afresh_in_each_fold(family, storage):
    X, y = simulate(60, 140, family)
    labels = np.arange(60) % 3
    cv = riata.cross_validate(storage(X), y, labels, n_features=4, family=family)
    assert_array_equal(cv.best.support, riata.fit(X, y, n_features=4, family=family).support)
    assert len(cv.best.support) == 4
    for train, test in pairs_of(labels):
        fit = riata.fit(X[train], y[train], n_features=4, family=family)
        assert_allclose(cv.predictions[test], fit.predict(X[test]), rtol=1e-3, atol=1e-4)


def test_the_best_of_many_noise_columns_scores_as_noise():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 2000)), np.arange(60) % 2
    cv = riata.cross_validate(X, y, 5, family="binomial", n_features=10, measure="auc")
    assert metrics.roc_auc_score(y, cv.best.predict(X)) > 0.9
    assert cv.score < 0.7


def test_an_automatic_grid_grows_until_it_holds_the_best(storage):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 100))
    y = X[:, :3] @ [100, 1, 1] + 0.3 * rng.standard_normal(80)
    labels = np.arange(80) % 4
    plain = riata.fit_path(X, y, 20).alphas
    cv = riata.cross_validate(storage(X), y, labels, alphas=20)
    assert_allclose(cv.alphas[:20], plain)
    assert plain[-1] / 100.001 <= cv.alphas[-1] < cv.alpha_min < plain[-1]
    assert not cv.notes
    given = riata.cross_validate(X, y, labels, alphas=cv.alphas)
    assert_allclose([cv.mean, cv.se], [given.mean, given.se], rtol=1e-4)
    assert_allclose(cv.predictions, given.predictions, atol=1e-3)
    assert_array_equal(riata.cross_validate(X, y, labels, alphas=plain).alphas, plain)


def test_a_best_score_still_at_the_edge_is_reported():
    X = simulate(60, 5)[0]
    with pytest.warns(riata.SelectionWarning, match="edge of the grid"):
        cv = riata.cross_validate(X, X[:, 0] - X[:, 1], 4, alphas=20)
    assert cv.alpha_min == cv.alphas[-1] == pytest.approx(1e-6 * cv.alphas[0])


@TALL_AND_WIDE
def test_a_list_of_l1_ratios(shape, storage):
    X, y = simulate(*shape)
    ratios = [0, 1, 0.3]
    each = {r: riata.cross_validate(storage(X), y, 4, alphas=15, l1_ratio=r) for r in ratios}
    cv = riata.cross_validate(storage(X), y, 4, alphas=15, l1_ratio=ratios)
    assert cv.by_l1_ratio == pytest.approx({r: alone.mean.min() for r, alone in each.items()})
    assert cv.l1_ratio == min(ratios, key=cv.by_l1_ratio.get)
    assert_allclose(cv.best.coef, each[cv.l1_ratio].best.coef, atol=1e-9)


def test_max_features_ends_the_curve():
    X, y = simulate(90, 30)
    whole, cut = (riata.cross_validate(X, y, 4, max_features=most) for most in (None, 3))
    assert len(cut.alphas) == (whole.path.sizes > 3).argmax()
    assert_allclose(cut.mean, whole.mean[: len(cut.alphas)])


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_rare_classes(family, storage):
    X, y = simulate(60, 6, family)
    y = np.array(["common", "common" if family == "binomial" else "usual", "usual"])[y]
    y[[3, 13]] = "rare"
    for seed in range(3):
        cv = riata.cross_validate(storage(X), y, alphas=ALPHAS, family=family, random_state=seed)
        assert np.isfinite(cv.predictions).all()
    y[13] = "common"
    with pytest.warns(riata.SelectionWarning, match="class 'rare'"):
        cv = riata.cross_validate(storage(X), y, alphas=ALPHAS, family=family)
    assert np.isfinite([cv.mean, cv.se]).all()
    assert np.isnan(cv.predictions).reshape(60, -1).any(axis=1).nonzero()[0].tolist() == [3]


@pytest.mark.parametrize(
    ("family", "measure"),
    [("binomial", "auc"), ("poisson", "deviance"), ("cox", "deviance"), ("cox", "concordance")],
)
def test_fewer_events_than_folds(family, measure, storage):
    X = simulate(80, 6)[0]
    events = np.isin(np.arange(80), [5, 15, 25])
    y = np.column_stack([np.arange(80), events]) if family == "cox" else events
    cv = riata.cross_validate(storage(X), y, alphas=[0.05, 0.01], family=family, measure=measure)
    assert np.isfinite([cv.mean, cv.se]).all()
    assert np.isfinite(cv.predictions).all()


def test_cox_with_one_row_held_out_at_a_time():
    X, y = simulate(25, 4, "cox")
    cv = riata.cross_validate(X, y, 25, alphas=[10.0], family="cox")
    losses = [
        cox_loss(y[rows], np.zeros(rows.sum()), np.ones(rows.sum()), "efron")[0]
        for rows in np.arange(25) != np.arange(-1, 25)[:, None]
    ]
    assert cv.score == pytest.approx(2 * (losses[0] - np.mean(losses[1:])))


@TALL_AND_WIDE
def test_threads_do_not_change_the_answer(shape, family):
    X, y = simulate(*shape, family)
    one, two = (riata.cross_validate(X, y, 3, alphas=8, family=family, n_jobs=n) for n in (1, 2))
    assert_allclose([one.mean, one.se], [two.mean, two.se], rtol=1e-9)
    assert_allclose(one.best.coef, two.best.coef, atol=1e-9)


def test_folds_are_shuffled_by_the_seed():
    X, y = simulate(60, 5)
    first, again, other = (
        riata.cross_validate(X, y, 3, alphas=ALPHAS, random_state=seed).mean for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": [0, 1, 2]}, "3 fold labels, but X has 30 rows"),
        ({"cv": np.zeros(30)}, "no fold"),
        ({"cv": [(range(20), range(19, 30))]}, "both trains on and holds out row 19"),
        ({"cv": [(range(20), [30])]}, "row indices below 30"),
        ({"cv": np.arange(30) % 3, "groups": np.arange(30) // 2}, "splits one of `groups`"),
        ({"groups": np.zeros(30)}, "at least 2 groups"),
        ({"measure": "auc"}, "measure must be one of"),
        ({"rule": "best"}, "rule must be one of"),
    ],
)
def test_bad_argument_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        riata.cross_validate(*simulate(30, 4), **given)
