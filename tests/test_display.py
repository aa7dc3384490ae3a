"""Summaries, reprs, held-out measures and plots."""

import io
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from matplotlib import pyplot, rc_context
from matplotlib.figure import Figure
from sklearn import metrics

import riata
from riata.display.accuracy import assess, assess_held_out
from riata.display.effects import ratio
from riata.display.remarks import twin_sets
from riata.display.text import printable, table

AWKWARD = ("_hidden", "$x_{$", "[red]", "\x1b[2Jwipe\n", "价格", "long" * 300, "a\u202eb")


def problem(n=150, p=8):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) * np.logspace(-1, 1, p)
    return X, (X / X.std(axis=0))[:, :3] @ [1, -3, 2] + rng.standard_normal(n)


def named(result, names):
    return replace(result, context=replace(result.context, names=names))


def cells(summary, first):
    return next(line.split() for line in summary.splitlines() if line.startswith(first))


def drawn(result):
    ax = result.plot(Figure().subplots())
    ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    return ax


def test_summary_ranks_raw_and_standardised_effects():
    X, y = problem()
    fit = riata.fit(X, y, 0.3)
    summary = fit.summary()
    listed = [line.split()[0] for line in summary.splitlines() if line.startswith("x")]
    assert listed == list(fit.coefficients) == ["x1", "x2", "x0"]
    _, coef, standardised = cells(summary, "x1")
    assert float(coef) == pytest.approx(fit.coef[1], rel=1e-3)
    assert float(standardised) == pytest.approx(fit.coef[1] * X[:, 1].std(), rel=1e-3)
    assert float(cells(summary, "intercept")[1]) == pytest.approx(fit.intercept, rel=1e-5)
    assert fit.coefficients == {fit.names[j]: fit.coef[j] for j in fit.support}
    assert repr(summary) == summary == pickle.loads(pickle.dumps(summary))
    assert "and 2 smaller effects" in fit.summary(top=1)
    with pytest.raises(ValueError, match="top"):
        fit.summary(-1)


def test_summary_says_what_the_gap_is():
    X, y = problem()
    fit = riata.fit(X, y, 0.3)
    assert "largest gradient" in riata.fit(X, y, 0).summary()
    assert "largest gradient" not in fit.summary()
    stopped = replace(fit, solution=fit.solution._replace(gaps=np.array([0.1])))
    assert "NOT within" in stopped.summary()
    assert "NOT within" not in fit.summary()


@pytest.mark.parametrize(
    ("family", "name"), [("binomial", "odds"), ("poisson", "rate"), ("cox", "hazard")]
)
def test_summary_gives_ratios(family, name):
    X, y = problem()
    survival = np.column_stack([np.exp(y), np.ones(len(y))])
    fit = riata.fit(X, survival if family == "cox" else y > 0, 0.05, family=family)
    assert f"{name} ratio" in fit.summary()
    assert float(cells(fit.summary(), "x1")[-1].replace(",", "")) == pytest.approx(
        np.exp(fit.coef[1]), rel=1e-3
    )


def test_ratios_keep_small_effects_and_survive_large_ones():
    assert [ratio(2.5e-6), ratio(1e4)] == ["1.0000025", "> 1e300"]


def test_summary_of_several_outputs_names_each():
    X, y = problem()
    labels = np.array(["low", "mid", "top"])[np.digitize(y, [-2, 2])]
    fit = riata.fit(X, labels, 0.05, family="multinomial")
    rows = [line.split() for line in fit.summary().splitlines() if line.startswith("x")]
    assert len(rows) == np.count_nonzero(fit.coef)
    for name, label, coef, _ in rows:
        expected = fit.coefficients[name][fit.classes.tolist().index(label)]
        assert float(coef) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("storage", [np.asarray, sp.csc_array])
def test_summary_names_twins_and_no_near_twins(storage):
    X, y = problem()
    assert "twins" not in riata.fit(storage(X), y, 0.3).summary()
    X[:, 5], X[:, 6] = 7 - 2 * X[:, 1], X[:, 2] + 1e-4 * X[:, 6]
    fit = riata.fit(storage(X), y, 0.3)
    assert [sorted(twins) for twins in twin_sets(fit.context, fit.support)] == [[1, 5]]
    assert "'x1'" in fit.summary()
    assert "'x5'" in fit.summary()


def test_summary_suggests_presence_only_where_rare_columns_are_standardised():
    rng = np.random.default_rng(0)
    X, y = sp.csc_array(rng.random((300, 200)) < 0.01), rng.standard_normal(300)
    common = sp.csc_array(rng.random((300, 200)) < 0.2)
    assert "standardize=False" in riata.fit(X, y, n_features=30).summary()
    assert "rare" not in riata.fit(X, y, n_features=30, standardize=False).summary()
    assert "rare" not in riata.fit(common, y, n_features=30).summary()


def test_validation_summary_shows_each_rule_the_ratios_and_the_notes():
    cv = riata.cross_validate(*problem(), l1_ratio=[0.5, 1], rule="min")
    summary = replace(cv, notes=("Mind this.",)).summary()
    for rule, at in cv.positions.items():
        *_, alpha, size, score, _ = map(str, cells(summary, rule))
        assert int(size) == cv.path.sizes[at]
        assert [float(alpha), float(score)] == pytest.approx([cv.alphas[at], cv.mean[at]], rel=1e-3)
    for expected in ("min (chosen)", "at 0.5", "Mind this."):
        assert expected in summary


def test_reprs_and_summaries_stay_short_with_thousands_selected():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((30, 3000)), rng.standard_normal(30)
    cv = riata.cross_validate(X, y, cv=3, l1_ratio=0, alphas=np.logspace(2, 0, 30))
    for result in (cv, cv.path, cv.best):
        assert "3,000 of 3,000 features" in repr(result)
        assert len(repr(result)) < 140
        assert len(result.summary().splitlines()) < 40
    assert len(cv.best.summary(None).splitlines()) > 3000
    ax = drawn(cv.path)
    assert len(ax.texts) + len(ax.collections[0].get_segments()) == 3000
    boxes = sorted(text.get_position()[1] for text in ax.texts)
    assert np.diff(boxes).min() > 0.05


def test_path_slices():
    path = riata.fit_path(*problem(), alphas=10)
    part = path[2:9:3]
    np.testing.assert_array_equal(part.alphas, path.alphas[2:9:3])
    np.testing.assert_array_equal(part.coefs.toarray(), path.coefs.toarray()[2:9:3])
    for refused in (slice(5, 5), slice(None, None, -1)):
        with pytest.raises(IndexError, match="slice"):
            path[refused]


def test_names_stay_text_in_summaries_and_plots():
    path = named(riata.fit_path(*problem(p=len(AWKWARD)), alphas=10), AWKWARD)
    summary = path[-1].summary()
    assert all(line.isprintable() and len(line) < 100 for line in summary.split("\n"))
    for expected in ("[red]", r"\x1b[2Jwipe\n", "价格", r"a\u202eb"):
        assert expected in summary
    with rc_context({"font.family": "DejaVu Sans"}):
        labels = {text.get_text() for text in drawn(path).texts}
    assert labels >= {"_hidden", "$x_{$", "[red]", r"\u4ef7\u683c"}
    assert path[-1].names == AWKWARD


def test_ordinary_writing_is_left_alone_and_aligned():
    for text in ("Größe\xa0m²", "\u0645\u06cc\u200c\u062e\u0648", r"C:\data"):
        assert printable(text) == text
    assert table([["价格", "1"], ["abc", "22"]]) == "价格   1\nabc   22"


def test_path_plot_draws_each_named_line():
    X, y = problem()
    path = riata.fit_path(X, y, alphas=10)
    ax, expected = drawn(path), path.coefs.toarray() * X.std(axis=0)
    assert len(ax.texts) == X.shape[1]
    for label, line in zip(ax.texts, ax.lines[1:], strict=True):
        np.testing.assert_allclose(line.get_ydata(), expected[:, int(label.get_text()[1:])])


@pytest.mark.parametrize("alphas", [[0.1], [0], [1, 0.1, 0], [1e3, 999], [1e-12, 0], [1, 1]])
def test_plots_show_every_alpha_of_an_odd_grid(alphas):
    cv = riata.cross_validate(*problem(), cv=3, alphas=alphas)
    for result in (cv, cv.path):
        left, right = drawn(result).get_xlim()
        assert left > max(alphas)
        assert right < min(alphas)


def test_curve_plot_marks_both_choices_on_a_new_figure():
    cv = riata.cross_validate(*problem())
    with rc_context({"backend": "agg"}):
        ax = cv.plot()
        pyplot.close(ax.figure)
    curve, *marks = ax.lines
    np.testing.assert_array_equal(curve.get_ydata(), cv.mean)
    assert [mark.get_xdata()[0] for mark in marks] == [cv.alpha_min, cv.alpha_1se]
    assert "chosen" in ax.get_legend().get_texts()[1].get_text()


def test_measures_match_scikit_learn():
    X, y = problem()
    weights = np.random.default_rng(1).integers(0, 3, len(y))

    def scores(target, family):
        fit = riata.fit(X, target, 0.05, family=family)
        link = fit.predict(X, kind="link")
        return fit, assess(fit.context, target, link, weights=weights).scores["model"]

    def outside(*pair, **functions):
        return {key: score(*pair, sample_weight=weights) for key, score in functions.items()}

    fit, found = scores(y, "gaussian")
    errors = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    assert found == pytest.approx(outside(y, fit.predict(X), r2=metrics.r2_score, **errors))
    for family, cuts in (("binomial", [0]), ("multinomial", [-2, 2])):
        labels = np.array(["a", "b", "c"])[np.digitize(y, cuts)]
        fit, found = scores(labels, family)
        expected = outside(labels, fit.predict(X, kind="class"), accuracy=metrics.accuracy_score)
        expected |= outside(labels, fit.predict(X), log_loss=metrics.log_loss)
        if family == "binomial":
            expected |= outside(labels, fit.predict(X), auc=metrics.roc_auc_score)
        assert found == pytest.approx(expected)
    counts = np.maximum(y, 0).round()
    fit, _ = scores(counts, "poisson")
    expected = outside(counts, fit.predict(X), deviance=metrics.mean_poisson_deviance)
    expected["predicted_over_actual"] = (weights @ fit.predict(X)) / (weights @ counts)
    link, empty = (
        fit.predict(X, kind="link"),
        np.full(len(y), np.log(weights @ counts / weights.sum())),
    )
    found = assess(fit.context, counts, link, empty, weights=weights).scores["model"]
    explained = metrics.d2_tweedie_score(counts, fit.predict(X), sample_weight=weights, power=1)
    assert found == pytest.approx(expected | {"deviance_explained": explained})
    time, event = np.exp(y), X[:, 7] < 5
    fit, found = scores(np.column_stack([time, event]), "cox")
    pairs = (time[:, None] < time) * np.outer(weights * event, weights)
    risk = fit.predict(X)
    assert found == pytest.approx({"concordance": pairs[risk[:, None] > risk].sum() / pairs.sum()})


def test_rivals_are_scored_on_the_same_rows():
    X, y = problem()
    cv = riata.cross_validate(X, y, cv=[(np.arange(100), np.arange(100, 150))])
    naive = np.append(np.nan, y[:-1])
    naive[120] = np.nan
    rows = np.delete(np.arange(100, 150), 20)
    accuracy = assess_held_out(cv, y, naive)
    assert accuracy.n_rows == 49
    for rival, predicted in (("model", cv.predictions), ("naive", naive)):
        assert accuracy.scores[rival]["mae"] == pytest.approx(np.abs(predicted - y)[rows].mean())


def test_a_class_that_the_model_never_saw_is_named():
    X, y = problem()
    fit = riata.fit(X, np.where(y > 0, "a", "b"), 0.1, family="binomial")
    with pytest.raises(ValueError, match="'c'"):
        assess(fit.context, ["a", "c"], np.zeros(2))


def test_the_curve_is_scaled_to_its_fall():
    X, y = problem()
    cv = riata.cross_validate(X, y, 3, alphas=5)

    def drawn(*mean):
        curve = SimpleNamespace(mean=np.array(mean), se=np.full(5, 0.1), higher_is_better=False)
        shown = replace(cv, curve=curve, positions=dict.fromkeys(cv.positions, 2))
        return shown.plot(Figure().subplots())

    low, high = drawn(6, 5.5, 5, 20, 900).get_ylim()
    assert low < 4.9 < 6.1 < high < 10
    assert drawn(900, 20, 5, 5.5, 6).get_yscale() == "log"
