"""A model cut down to the columns that it uses, so that a new file needs no others."""

from dataclasses import replace

import numpy as np

from riata.api.results import Fit
from riata.tables.model import Encoding, Source


def narrowed(model: Fit) -> Fit:
    """The same predictions from fewer columns, matched by name. An empty model has no columns."""
    context, solution, encoding = model.context, model.solution, model.context.encoding
    if encoding is None:
        kept = model.support
        encoding = Encoding(
            tuple(Source(context.name(at)) for at in kept), np.zeros(len(kept), int)
        )
        context = replace(context, options=context.options | {"missing": "error"})
    else:
        used = np.unique(encoding.origins[model.support])
        kept = np.flatnonzero(np.isin(encoding.origins, used))
        encoding = Encoding(tuple(encoding.sources[at] for at in used), encoding.rows[kept])
    outputs, columns = np.divmod(solution.indices, context.n_columns)
    return Fit(
        replace(
            context, n_columns=len(kept), encoding=encoding, names=None, spread=context.spread[kept]
        ),
        solution._replace(indices=outputs * len(kept) + kept.searchsorted(columns)),
        model.baseline,
    )
