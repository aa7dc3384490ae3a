"""What a reader must know before trusting the model."""

import warnings

import numpy as np
import polars as pl

from riata.api.fitting import fit_path
from riata.api.results import CrossValidation, Fit
from riata.cli.model import anchors, row_options
from riata.cli.roles import Roles
from riata.cli.sample import Sample
from riata.display.accuracy import YARDSTICKS, Accuracy
from riata.display.effects import effects_of
from riata.display.text import number
from riata.tables.names import list_names

# The share of the deviance that counts as nearly all. Counts and classes keep some noise at best.
_NEARLY_ALL = {"gaussian": 0.99}
_NEARLY_ALL_OTHERWISE = 0.9
_MOST_ROWS = 20_000
_ROWS_A_FEATURE = 10
_FEW_ROWS = 3


def findings_on(
    cv: CrossValidation, sample: Sample, roles: Roles, held_out: Accuracy, test: Accuracy | None
) -> list[str]:
    findings = [*_on_naive(held_out, "held-out"), *(_on_naive(test, "test") if test else ())]
    if findings and cv.best.context.family == "gaussian" and not roles.workflow.changes:
        findings[-1] += " If the series has a trend, try --changes."
    if roles.workflow.time and not roles.workflow.horizon:
        findings.append(
            f"This is not a forecast: {list_names(roles.targets)} is explained by other values of "
            "the same time, which are not known in advance. To forecast, use --horizon."
        )
    return [*findings, *_on_giveaways(cv, sample, roles), *_on_rare_levels(cv.best)]


def _on_naive(accuracy: Accuracy, rows: str) -> list[str]:
    if "naive" not in accuracy.scores:
        return []
    model, naive = accuracy.scores["model"], accuracy.scores["naive"]
    keys = [key for key in ("rmse", "mae", "accuracy") if key in model]
    wins = [k for k in keys if (naive[k] >= model[k] if k == "accuracy" else naive[k] <= model[k])]
    if not wins:
        return []
    key = wins[0]
    return [
        f"The naive rule wins{' on one measure' * (len(wins) < len(keys))}: on the {rows} rows, "
        f"repeating the last known value has a {YARDSTICKS[key].label} of {number(naive[key])}, "
        f"against the model's {number(model[key])}.".replace("a accuracy", "an accuracy")
    ]


def _on_giveaways(cv: CrossValidation, sample: Sample, roles: Roles) -> list[str]:
    """Refit on the leading columns alone, with next to no penalty."""
    context = cv.best.context
    enough = _NEARLY_ALL.get(context.family, _NEARLY_ALL_OTHERWISE)
    if (
        not len(cv.best.support)
        or _explained(cv.path.solution.losses.min(), context.null_loss) < enough - 0.2
    ):
        return []
    names = sample.X.columns if isinstance(sample.X, pl.DataFrame) else roles.features
    origins = np.arange(len(names)) if context.encoding is None else context.encoding.origins
    base = [names.index(name) for name in anchors(roles, context.family)]
    largest, earliest = (
        [at for at in dict.fromkeys(origins[columns].tolist()) if at not in base][:2]
        for columns in (
            effects_of(cv.best).columns,
            cv.path.solution.indices[:5000] % context.n_columns,
        )
    )
    if len(sample.y) > _MOST_ROWS:
        sample = sample.take(np.random.default_rng(0).choice(len(sample.y), _MOST_ROWS, False))
    before = _least_loss(sample, base, context.family)[0] if base else None
    for columns in dict.fromkeys(
        tuple(sorted(it[:k])) for k in (1, 2) for it in (largest, earliest)
    ):
        if not columns or np.isin(origins, columns).sum() * _ROWS_A_FEATURE > len(sample.y):
            continue
        loss, null_loss = _least_loss(sample, [*base, *columns], context.family)
        if (share := _explained(loss, null_loss if before is None else before)) >= enough:
            named = " and ".join(repr(names[at][:60]) for at in columns)
            verb = "alone all but determines" if len(columns) == 1 else "together all but determine"
            return [
                f"{named} {verb} the target, explaining {share:.1%} of its variation. If that is "
                "because of how the target is worked out, or such a column is known only "
                "afterwards, leave it out with --drop."
            ]
    return []


def _least_loss(sample: Sample, columns: list[int], family: str) -> tuple[float, float]:
    """The loss of these columns, and of the empty model. NaN if these rows cannot be fitted."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            path = fit_path(
                sample.X[:, columns], sample.y, 5, tol=1e-3, **row_options(sample, family)
            )
        except ValueError:
            return np.nan, np.nan
    return float(path.solution.losses[-1]), path.context.null_loss


def _explained(loss: float, null_loss: float) -> float:
    return 1 - loss / null_loss if null_loss else 0.0


def _on_rare_levels(model: Fit) -> list[str]:
    context = model.context
    if context.encoding is None or context.n_rows < 100:
        return []
    columns = [(context.name(at), context.column(at)) for at in model.support]
    rare = [name for name, it in columns if it.kind != "number" and it.rows <= _FEW_ROWS]
    sentence = f"Some effects rest on {_FEW_ROWS} rows or fewer, and may be chance: "
    return [f"{sentence}{list_names(rare)}."] if rare else []
