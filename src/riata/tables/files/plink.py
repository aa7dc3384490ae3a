"""PLINK's binary genotypes: a .bed file of calls, with its .bim of variants and .fam of people."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

MAGIC = b"\x6c\x1b"
_BY_VARIANT = b"\x01"
_SAMPLED = 200  # variants
_BIM = "chromosome", "id", "centimorgans", "position", "allele", "other_allele"
_FAM = "fid", "iid", "father", "mother", "sex", "phenotype"


class Fileset(NamedTuple):
    packed: np.ndarray  # (variants, bytes), mapped into memory
    variants: pl.DataFrame
    people: pl.DataFrame


def fileset_paths(path: str) -> list[Path]:
    """The .bed, .bim and .fam files, from the first or from their common stem."""
    return [Path(path.removesuffix(".bed") + suffix) for suffix in (".bed", ".bim", ".fam")]


def read_fileset(path: str) -> Fileset:
    bed, bim, fam = fileset_paths(path)
    with bed.open("rb") as file:
        start = file.read(3)
    if not start.startswith(MAGIC):
        raise ValueError(f"Cannot read {bed}: It is not a PLINK .bed file of genotypes.")
    if start[2:] != _BY_VARIANT:
        raise ValueError(
            f"Cannot read {bed}: It is not stored by variant. Rewrite it with plink --make-bed."
        )
    # PLINK passes over further fields of a .fam file, where other programs keep more phenotypes.
    variants, people = _fields(bim, _BIM), _fields(fam, _FAM, may_have_more=True)
    shape, size = (len(variants), -(-len(people) // 4)), bed.stat().st_size
    if size != (needed := 3 + shape[0] * shape[1]):
        raise ValueError(
            f"Cannot read {bed}: It has {size:,} bytes, but the {len(variants):,} variants of "
            f"{bim.name} and the {len(people):,} people of {fam.name} need {needed:,}. It is "
            "cut off, or the three files do not belong together."
        )
    packed = np.memmap(bed, np.uint8, "r", 3, shape)
    # PLINK pads a variant's last byte with zeros, and anything else there is a person.
    if len(people) % 4 and (packed[:_SAMPLED, -1] >> 2 * (len(people) % 4) > 1).any():
        raise ValueError(
            f"Cannot read {bed}: It has calls for more than the {len(people):,} people of "
            f"{fam.name}. The three files do not belong together."
        )
    return Fileset(packed, _named(variants), people)


def _named(variants: pl.DataFrame) -> pl.DataFrame:
    """A column is named for its variant and the allele that it counts, such as rs123_A."""
    alleles = pl.col("allele"), pl.col("other_allele")
    has_own_id = pl.col("id").is_unique() & (pl.col("id") != ".")
    ordered = pl.min_horizontal(alleles), pl.max_horizontal(alleles)
    place = pl.concat_str("chromosome", "position", *ordered, separator=":")
    repeat = pl.int_range(pl.len()).over("stem")
    variants = variants.with_columns(
        has_own_id=has_own_id, stem=pl.when(has_own_id).then("id").otherwise(place)
    ).with_columns(
        stem=pl.when(repeat > 0).then(pl.format("{}#{}", "stem", repeat + 1)).otherwise("stem")
    )
    return variants.with_columns(
        pl.col("position").cast(pl.Int64, strict=False),
        name=pl.format("{}_{}", "stem", alleles[0]),
        other_name=pl.format("{}_{}", "stem", alleles[1]),
    ).drop("stem", "centimorgans")


def _fields(file: Path, names: tuple[str, ...], may_have_more: bool = False) -> pl.DataFrame:
    """Lines of fields that any white space separates."""
    text = file.read_text(encoding="utf-8-sig", errors="backslashreplace")
    lines = pl.Series(text.split("\n")).str.extract_all(r"\S+")
    counts = lines.list.len()
    if not counts.sum():
        raise ValueError(f"Cannot read {file}: It is empty.")
    width = max(len(names), min(counts.filter(counts > 0))) if may_have_more else len(names)
    if (is_wrong := (counts != width) & (counts != 0)).any():
        at = is_wrong.arg_true()[0]
        raise ValueError(
            f"Cannot read {file}: Line {at + 1:,} has {counts[at]} fields, not {width}."
        )
    return (
        lines.filter(counts > 0).list.head(len(names)).list.to_struct(fields=names).struct.unnest()
    )
