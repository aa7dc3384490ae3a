"""Whether one or two columns all but determine the target, as when the answer has leaked in."""

import numpy as np

from riata.api.fitting import fit_path
from riata.api.results import CrossValidation
from riata.cli.messages import if_possible
from riata.cli.model import anchors, row_options
from riata.cli.roles import Roles
from riata.cli.sample import Sample
from riata.cli.sheet import AnyFrame
from riata.display.effects import effects_of
from riata.display.summaries import explained, share_explained
from riata.tables.genotypes import Genotypes

# The share of the deviance that counts as nearly all. Counts and classes keep some noise at best.
_NEARLY_ALL = {"gaussian": 0.99}
_NEARLY_ALL_OTHERWISE = 0.9
_WORTH_A_LOOK = 0.7  # What the whole path must explain, since it may end before it explains all.
_MOST_ROWS = 20_000
_ROWS_A_FEATURE = 10  # With fewer, a column of many categories could explain anything.


def on_giveaways(cv: CrossValidation, sample: Sample, roles: Roles) -> list[str]:
    """Refit on the leading columns alone, with next to no penalty."""
    context, path = cv.best.context, cv.path.solution
    if isinstance(sample.X, Genotypes):  # A variant that determines a trait is a finding, no leak.
        return []
    if not len(cv.best.support) or explained(cv.path, -1) < _WORTH_A_LOOK:
        return []
    names = sample.X.columns if isinstance(sample.X, AnyFrame) else roles.features
    origins = np.arange(len(names)) if context.encoding is None else context.encoding.origins
    base = [names.index(name) for name in anchors(roles, context.family)]
    largest, earliest = (
        [at for at in dict.fromkeys(origins[columns].tolist()) if at not in base][:2]
        for columns in (effects_of(cv.best).columns, path.indices[:5000] % context.n_columns)
    )
    suspects = (tuple(sorted(ranked[:size])) for size in (1, 2) for ranked in (largest, earliest))
    if len(sample.y) > _MOST_ROWS:
        drawn = np.random.default_rng(0).choice(len(sample.y), _MOST_ROWS, False)
        sample = sample.take(np.sort(drawn))
    # A forecast is judged on what its last known value leaves unexplained.
    unexplained = _least_loss(sample, base, context.family)[0] if base else None
    for columns in dict.fromkeys(filter(None, suspects)):
        if np.isin(origins, columns).sum() * _ROWS_A_FEATURE > len(sample.y):
            continue
        loss, null_loss = _least_loss(sample, [*base, *columns], context.family)
        share = share_explained(loss, null_loss if unexplained is None else unexplained)
        if share >= _NEARLY_ALL.get(context.family, _NEARLY_ALL_OTHERWISE):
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
    with if_possible():
        path = fit_path(sample.X[:, columns], sample.y, 5, tol=1e-3, **row_options(sample, family))
        return float(path.solution.losses[-1]), path.context.null_loss
    return np.nan, np.nan
