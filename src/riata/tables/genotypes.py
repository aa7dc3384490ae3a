"""Genotypes and covariates as the columns of a model, and a model as a PLINK score file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from riata.designs.base import Design
from riata.designs.covariates import WithCovariates
from riata.designs.genotypes import GenotypeDesign
from riata.runtime.arrays import Floats, Ints
from riata.tables.encoding import apply, learn
from riata.tables.model import Encoding, Source
from riata.tables.names import list_names
from riata.tables.unloaded import Unloaded

if TYPE_CHECKING:
    import polars as pl

    from riata.tables.frames import Frame


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes(Unloaded):
    """People by variants, still packed in their file, and then any covariates.

    `X[people]` and `X[people, variants]` choose by position or by mask.

    Attributes:
        people: a Polars data frame of PLINK's `fid`, `iid`, `father`, `mother`, `sex` and
            `phenotype`, as text.
        variants: one of `chromosome`, `id`, `position`, the `allele` that is counted,
            `other_allele`, and the `name` of the column.
        shape: the people, and the variants and covariates.
    """

    packed: np.ndarray
    people: "pl.DataFrame"
    variants: "pl.DataFrame"
    rows: Ints  # where each person is in the file
    columns: Ints  # and each variant
    covariates: "Frame | None" = None
    has_names = True

    @property
    def shape(self) -> tuple[int, int]:
        extra = 0 if self.covariates is None else len(self.covariates.names)
        return len(self.rows), len(self.columns) + extra

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        (n, p), variants = self.shape, len(self.columns)
        return f"<Genotypes: {n:,} people, {variants:,} variants, {p - variants:,} covariates>"

    def __getitem__(self, index: Any) -> Self:
        people, variants = index if isinstance(index, tuple) else (index, slice(None))
        rows, columns = (
            np.atleast_1d(np.arange(size)[it if isinstance(it, slice) else np.asarray(it)])
            for size, it in ((len(self.rows), people), (len(self.columns), variants))
        )
        covariates = self.covariates and self.covariates._replace(data=self.covariates.data[rows])
        tables = self.people[rows], self.variants[columns]
        return type(self)(self.packed, *tables, self.rows[rows], self.columns[columns], covariates)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        """NumPy would otherwise descend into `X[0][0][0]...`."""
        raise ValueError("genotypes are not unpacked unless you ask, with X.to_numpy()")

    def with_covariates(self, table: Any) -> Self:
        """With the columns of a data frame, one row a person, which are not penalised."""
        from riata.tables.frames import Frame

        if (frame := Frame.of(table)) is None:
            raise ValueError("covariates must be a data frame, so that each has a name")
        if len(frame.data) != len(self):
            raise ValueError(f"covariates has {len(frame.data)} rows, but X has {len(self)}")
        if clashes := sorted(set(frame.names).intersection(self.variants["name"])):
            raise ValueError(f"{list_names(clashes)} names both a covariate and a variant")
        return replace(self, covariates=frame if frame.names else None)

    def find(self, iid: Sequence[Any], fid: Sequence[Any] | None = None) -> Ints:
        """The position of each of these people, or -1 for one who is not here."""
        own = [self.people[name].to_list() for name in ("iid", "fid")[: 1 + (fid is not None)]]
        given = [iid] if fid is None else [iid, fid]
        position: dict[tuple[str, ...], int] = {}
        for at, key in enumerate(zip(*own, strict=True)):
            position[key] = -2 if key in position else at
        keys = list(zip(*(map(str, ids) for ids in given), strict=True))
        found = np.array([position.get(key, -1) for key in keys], int)
        if (found == -2).any():
            remedy = " Give their family ids too." * (fid is None)
            raise ValueError(f"several people have the id {keys[found.argmin()][0]!r}.{remedy}")
        return found

    def to_numpy(self) -> Floats:
        """The variants' counts as (people, variants), with NaN for a missing call."""
        n, p = len(self.rows), len(self.columns)
        design = GenotypeDesign(self.packed, self.rows, self.columns, fill=np.full(p, np.nan))
        return design.values(np.arange(p), np.arange(n)).T

    def learn(self, weights: Floats, impute: bool) -> tuple[Design, Encoding]:
        if self.variants["name"].is_duplicated().any():
            raise ValueError("X holds a variant more than once")
        calls = GenotypeDesign(self.packed, self.rows, self.columns).trained_on(weights)
        means = zip(self.variants["name"].to_list(), calls.fill().tolist(), strict=True)
        sources = tuple(Source(name, None, None, mean) for name, mean in means)
        rows = np.full(len(sources), np.count_nonzero(weights))
        if self.covariates is None:
            return calls, Encoding(sources, rows)
        from riata.tables.contents import training_contents

        extra, learned = learn(training_contents(self.covariates), weights, impute)
        encoding = Encoding(sources + learned.sources, np.append(rows, learned.rows))
        return WithCovariates(calls, extra), encoding

    def apply(self, encoding: Encoding | None, impute: bool) -> tuple[Design, list[str]]:
        """Variants are matched by name, whichever of their alleles this file counts."""
        if encoding is None or not encoding.by_name:
            raise ValueError("X holds genotypes, but the model has no names to match them to")
        from riata.tables.contents import scoring_contents

        given = set(self.covariates.names if self.covariates else ())
        is_covariate = (it.name in given or it.levels or it.has_gaps for it in encoding.sources)
        p = next((at for at, it in enumerate(is_covariate) if it), len(encoding.sources))
        variants, others = encoding.sources[:p], encoding.sources[p:]
        if not others:
            return _Matched(self, variants), []
        if self.covariates is None:
            names = list_names([source.name for source in others])
            raise ValueError(f"X lacks the covariates {names}, which the model was fitted on")
        learned = Encoding(others, encoding.rows[p:])
        extra, notices = apply(scoring_contents(self.covariates, learned), learned, impute)
        return WithCovariates(_Matched(self, variants), extra) if variants else extra, notices


class _Matched(GenotypeDesign):
    """A model's variants in another file, which may lack those that the model does not use."""

    def __init__(self, X: Genotypes, sources: Sequence[Source]) -> None:
        own, other = (X.variants[it].to_list() for it in ("name", "other_name"))
        position = {name: len(own) + at for at, name in enumerate(other)}
        position |= {name: at for at, name in enumerate(own)}

        def place(name: str) -> int:
            """Where nobody has a variant's first allele, PLINK writes it as 0 or a point."""
            if name in position:
                return position[name]
            stem = name.rpartition("_")[0]
            return position.get(f"{stem}_0", position.get(f"{stem}_.", -1))

        found = np.array([place(source.name) for source in sources])
        fill = np.array([np.nan if source.fill is None else source.fill for source in sources])
        super().__init__(X.packed, X.rows, X.columns[found % len(own)], found >= len(own), fill)
        self.sources, self.is_absent = sources, found < 0

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        if absent := [self.sources[at].name for at in columns[self.is_absent[columns]]]:
            raise ValueError(f"X lacks {list_names(absent)}, which the model uses")
        product = super().multiply(columns, coefs, rows)
        if np.isnan(product).any():
            raise ValueError("X has missing calls, and the model has no means to fill them with")
        return product
