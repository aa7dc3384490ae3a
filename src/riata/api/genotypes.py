"""`open_bed` and `write_scores`."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from riata.tables.atomic import write_atomically
from riata.tables.genotypes import Genotypes
from riata.tables.names import list_names

if TYPE_CHECKING:
    from riata.api.results import Fit


def open_bed(path: str | os.PathLike[str], covariates: Any = None) -> Genotypes:
    """PLINK genotypes as X, left packed in their file. The .bim and .fam files lie beside it.

    A column counts the copies of a variant's first allele, and a missing call reads as the mean of
    the training rows. `covariates` is a data frame with a row for each person, in the order of the
    .fam file; its columns follow the variants, and are not penalised.
    """
    from riata.tables.files.plink import read_fileset

    packed, variants, people = read_fileset(os.fspath(path))
    X = Genotypes(packed, people, variants, np.arange(len(people)), np.arange(len(variants)))
    return X if covariates is None else X.with_covariates(covariates)


def write_scores(model: "Fit", X: Genotypes, file: str | os.PathLike[str]) -> None:
    """Write the id, effect allele and coefficient of each selected variant, for PLINK's --score.

    `X` is the genotypes that the model was fitted on. The intercept and covariates are left out.
    """
    write_atomically(file, score_file(model, X))


def score_file(model: "Fit", X: Genotypes) -> str:
    if not isinstance(X, Genotypes):
        raise ValueError("X must be the genotypes from open_bed that the model was fitted on")
    names = X.variants["name"].to_list()
    if model.context.names is None or list(model.context.names[: len(names)]) != names:
        raise ValueError("the model was not fitted on these variants")
    selected = model.support[model.support < len(names)]
    variants = X.variants[selected]
    require_own_ids(X[:, selected])
    coefs = np.atleast_2d(model.coef)[:, selected]
    heads = ["BETA"] if len(coefs) == 1 else [f"BETA{at + 1}" for at in range(len(coefs))]
    rows = zip(variants["id"], variants["allele"], *coefs.tolist(), strict=True)
    return "".join("\t".join(map(str, row)) + "\n" for row in [("ID", "A1", *heads), *rows])


def require_own_ids(X: Genotypes) -> None:
    if shared := X.variants.filter(~X.variants["has_own_id"])["id"].unique().sort().to_list():
        raise ValueError(
            f"A score file finds variants by id, and some have none of their own: "
            f"{list_names(shared)}. Name them with plink2 --set-all-var-ids, or drop repeats with "
            "--rm-dup."
        )
