"""From whatever the user gives as `cv` to the rows that each fold trains on and holds out."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.solvers.task import Task

_GAPS = "None", "nan", "NaT", "<NA>"  # as they print


class Fold(NamedTuple):
    test: Ints  # sorted and distinct, all with weight
    train: Ints | None = None  # None is all the other rows. A row may be repeated.

    def training_weights(self, weights: Floats) -> Floats:
        if self.train is not None:
            return weights * np.bincount(self.train, minlength=len(weights))
        weights = weights.copy()
        weights[self.test] = 0
        return weights

    def trained(self, task: Task) -> Task:
        return task.reweighted(self.training_weights(task.family.weights))


def make_folds(cv: Any, groups: Ints | None, task: Task, random_state: Any) -> list[Fold]:
    """`cv` is a count, one label a row, or pairs of training and test indices."""
    weights = task.family.weights
    if isinstance(cv, Integral) and not isinstance(cv, bool):
        rng = np.random.default_rng(random_state)
        folds = _from_labels(_deal(int(cv), groups, task, rng), task)
    elif np.iterable(cv) and not isinstance(cv, str):
        items = np.asanyarray(cv) if hasattr(cv, "__array__") else list(cv)
        if isinstance(items, np.ndarray) and items.shape[1:] == (1,):
            items = items[:, 0]
        if len(items) and np.iterable(items[0]) and not isinstance(items[0], str):
            folds = [_from_pair(pair, weights) for pair in items]
        elif len(items) == len(weights):
            folds = _from_labels(_comparable(items), task)
        else:
            raise ValueError(f"cv has {len(items)} fold labels, but X has {len(weights)} rows")
    else:
        raise ValueError(
            f"cv must be a count, fold labels, a splitter or pairs of indices, not {cv!r}"
        )
    folds = [fold for fold in folds if len(fold.test) and fold.training_weights(weights).any()]
    if not folds:
        raise ValueError("cv gives no fold that has both training rows and held-out rows")
    if groups is not None:
        for fold in folds:
            if np.isin(groups[fold.test], groups[fold.training_weights(weights) > 0]).any():
                raise ValueError("cv splits one of `groups` between training and held-out rows")
    return folds


def sparing_rare_strata(fold: Fold, groups: Ints | None, task: Task) -> Fold:
    """If the fold holds out all of a class, or every event, those rows train it instead.

    Only a fold that trains on all other rows is changed: a time series' may not see later ones.
    """
    strata = task.family.strata()
    if strata is None or fold.train is not None:
        return fold
    trained = np.bincount(strata, fold.training_weights(task.family.weights))
    is_rare = trained[strata[fold.test]] == 0
    if groups is not None:
        is_rare = np.isin(groups[fold.test], groups[fold.test[is_rare]])
    return Fold(fold.test[~is_rare])


def is_partition(folds: list[Fold], task: Task) -> bool:
    """Whether each row is held out once, and trains all the other folds."""
    if any(fold.train is not None for fold in folds):
        return False
    held_out = np.bincount(np.concatenate([fold.test for fold in folds]))
    return held_out.max() == 1 and held_out.sum() == np.count_nonzero(task.family.weights)


def _deal(count: int, groups: Ints | None, task: Task, rng: np.random.Generator) -> Ints:
    """Shuffled fold labels, with each stratum spread evenly and each group kept whole."""
    rows, strata = task.weighted_rows(), task.family.strata()
    units = len(rows) if groups is None else len(np.unique(groups[rows]))
    if count < 2:
        raise ValueError(f"cv must be at least 2, not {count}")
    if units < 2:
        raise ValueError(
            f"cross-validation needs at least 2 {'rows' if groups is None else 'groups'}"
        )
    count = min(count, units)
    labels = np.zeros(len(task.family.weights), int)
    if groups is None:
        rows = rng.permutation(rows)
        if strata is not None:
            rows = rows[strata[rows].argsort(kind="stable")]
        labels[rows] = np.arange(len(rows)) % count
        return labels
    # Largest first, each group joins the fold that holds least of the strata that it brings.
    group = np.unique(groups[rows], return_inverse=True)[1]
    stratum = np.zeros(len(rows), int) if strata is None else strata[rows]
    shares = np.zeros((units, stratum.max() + 1))
    np.add.at(shares, (group, stratum), 1 / np.bincount(stratum)[stratum])
    order = rng.permutation(units)
    held, fold_of = np.zeros((count, shares.shape[1])), np.empty(units, int)
    for index in order[(-shares[order].max(axis=1)).argsort(kind="stable")]:
        fold_of[index] = (held @ (shares[index] * (1 - 1e-6) + 1e-6 * shares[index].max())).argmin()
        held[fold_of[index]] += shares[index]
    labels[rows] = fold_of[group]
    return labels


def _comparable(given: Any) -> np.ndarray:
    """Fold labels as numbers, dates or text, with none missing."""
    labels = np.asarray(given)
    if labels.dtype.kind in "OU":
        labels = labels.astype(str)
        is_missing = np.isin(labels, _GAPS)
        is_missing[is_missing] = [not isinstance(given[at], str) for at in is_missing.nonzero()[0]]
    else:
        is_missing = labels != labels
    if (is_missing := is_missing | np.ma.getmask(given)).any():
        raise ValueError(f"cv has a missing fold label in row {is_missing.argmax()}")
    return labels


def _from_labels(labels: np.ndarray, task: Task) -> list[Fold]:
    rows = task.weighted_rows()
    return [Fold(rows[labels[rows] == label]) for label in np.unique(labels[rows])]


def _from_pair(pair: Any, weights: Floats) -> Fold:
    n = len(weights)
    try:
        train, test = (np.arange(n)[np.asarray(side) if len(side) else []] for side in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv must give pairs of row indices below {n}: {error}") from None
    trains, tests = np.bincount(train, minlength=n), np.bincount(test, minlength=n) > 0
    if trains[tests].any():
        raise ValueError(f"cv both trains on and holds out row {(trains * tests).argmax()}")
    return Fold(np.flatnonzero(tests * weights), None if (trains + tests == 1).all() else train)
