"""A large design, followed by a few columns in memory that are never penalised."""

from copy import copy
from typing import Self

import numpy as np

from riata.designs.base import Design, Moments
from riata.designs.columns import DenseColumns
from riata.designs.in_place import Fetched
from riata.runtime.arrays import Floats, Ints


class WithCovariates(Fetched):
    def __init__(self, main: Fetched, extra: Design) -> None:
        self.main, self.extra, self.first = main, extra, main.shape[1]
        self.shape = main.shape[0], self.first + extra.shape[1]
        self.covariates = np.arange(self.first, self.shape[1])
        self.memory, self.is_large = main.memory, main.is_large
        self.shares_passes = main.shares_passes
        if extra.fixed_scale is not None:
            self.fixed_scale = np.append(np.full(self.first, np.nan), extra.fixed_scale)

    def trained_on(self, weights: Floats | None) -> Self:
        trained = copy(self)
        trained.main, trained.extra = self.main.trained_on(weights), self.extra.trained_on(weights)
        return trained

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        main = self.main.correlate(vectors, centre[: self.first])
        return np.hstack([main, self.extra.correlate(vectors, centre[self.first :])])

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        parts = self.main.moments(weights, vectors), self.extra.moments(weights, vectors)
        return Moments(*map(np.hstack, zip(*parts, strict=True)))

    def fetch(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> DenseColumns:
        # A stand-in holds each covariate's place, which spares a copy of all the other columns.
        is_extra = columns >= self.first
        variants = np.where(is_extra, columns.min(initial=self.first - 1), columns)
        taken = self.main.fetch(variants, rows, centre, scale).dense()
        if is_extra.any():
            chosen = columns[is_extra] - self.first, rows, centre[is_extra], scale[is_extra]
            taken[is_extra] = self.extra.take(*chosen).dense()
        return DenseColumns(taken)

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        is_extra = columns >= self.first
        extra = self.extra.multiply(columns[is_extra] - self.first, coefs[:, is_extra], rows)
        return extra + self.main.multiply(columns[~is_extra], coefs[:, ~is_extra], rows)

    def first_unusable(self) -> tuple[int, int] | None:
        place = self.extra.first_unusable()
        return (place[0], self.first + place[1]) if place else self.main.first_unusable()
