"""The gaps that a fit met in its training rows, and what it put in them."""

from typing import NamedTuple

from riata.display.text import count
from riata.tables.model import Context
from riata.tables.names import list_names


class Gap(NamedTuple):
    column: str
    rows: int
    fill: float | None  # None for a category, whose gaps are a level


def gaps_of(context: Context) -> list[Gap]:
    """Those with the most rows first."""
    gaps: list[Gap] = []
    if (encoding := context.encoding) is None:
        return gaps
    for origin, column in zip(encoding.origins, encoding.columns, strict=True):
        if column.kind == "missing":
            gaps.append(Gap(column.source, column.rows, encoding.sources[origin].fill))
    return sorted(gaps, key=lambda gap: -gap.rows)


def gap_notices(context: Context) -> list[str]:
    gaps, notices = gaps_of(context), []
    if numbers := [gap for gap in gaps if gap.fill is not None]:
        total = count(sum(gap.rows for gap in numbers), "missing number")
        notices.append(
            f"Imputed {total} with the column's mean, and gave each such column an indicator of "
            f"its gaps: {list_names([gap.column for gap in numbers])}."
        )
    if words := [gap for gap in gaps if gap.fill is None]:
        total = count(sum(gap.rows for gap in words), "gap")
        where = list_names([gap.column for gap in words])
        notices.append(f"Took {total} in text for a category of their own, in {where}.")
    return notices
