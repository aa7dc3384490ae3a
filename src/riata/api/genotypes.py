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
    """PLINK genotypes as X, left packed in their file.

    A column counts the copies of a variant's first allele, and a missing call reads as the mean of
    the training rows.

    Args:
        path: of the .bed file. The .bim and .fam files lie beside it.
        covariates: a data frame with a row for each person, in the order of the .fam file. Its
            columns follow the variants, and are not penalised.

    Returns:
        `Genotypes`.

    Examples:
        >>> import bed_reader, riata
        >>> bed_reader.to_bed("study.bed", [[0, 1], [1, 0], [2, 0], [2, 1]])
        >>> X = riata.open_bed("study.bed")
        >>> list(riata.fit(X, [170, 172, 174, 174], alpha=0.1).coefficients)
        ['sid1_A1']
    """
    from riata.tables.files.plink import read_fileset

    packed, variants, people = read_fileset(os.fspath(path))
    X = Genotypes(packed, people, variants, np.arange(len(people)), np.arange(len(variants)))
    return X if covariates is None else X.with_covariates(covariates)


def write_scores(model: "Fit", X: Genotypes, file: str | os.PathLike[str]) -> None:
    """Write the id, effect allele and coefficient of each selected variant, for PLINK's --score.

    Args:
        model: a `Fit`. Its intercept and covariates are left out.
        X: the `Genotypes` that it was fitted on.
        file: the path to write.

    Examples:
        >>> import bed_reader, pathlib, riata
        >>> bed_reader.to_bed("study.bed", [[0, 1], [1, 0], [2, 0], [2, 1]])
        >>> X = riata.open_bed("study.bed")
        >>> riata.write_scores(riata.fit(X, [170, 172, 174, 174], alpha=0.1), X, "scores.tsv")
        >>> pathlib.Path("scores.tsv").read_text().split()[:5]
        ['ID', 'A1', 'BETA', 'sid1', 'A1']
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
