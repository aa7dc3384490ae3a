"""Dates and times as people write them."""

import datetime

import polars as pl

from riata.tables.levels import MONTH_NAMES

_MONTH = f"(?i:{MONTH_NAMES})[a-zA-Z]*"
_CLOCK = (
    r"(?:[T ]+(?<hour>[0-2]?[0-9]):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?<half>(?i:[ap]m))? ?(?:Z|UTC|(?<zone>[-+][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?"
)
_YEAR, _ANY_YEAR, _TWO = "(?<year>[12][0-9]{3})", "(?<year>[0-9]{4}|[0-9]{2})", "[0-9]{1,2}"
_D, _M, _NAME = f"(?<day>{_TWO})", f"(?<month>{_TWO})", f"(?<month>{_MONTH})"
UNAMBIGUOUS = [
    f"{_YEAR}[-/.]{_M}[-/.]{_D}",
    rf"{_D}\.{_M}\.{_YEAR}",
    rf"{_D}\.?[- ]?{_NAME}\.?[- ]?{_ANY_YEAR}",
    rf"{_NAME}\.? {_D},? {_YEAR}",
    f"{_YEAR}[-/ ]?M?(?<month>0[1-9]|1[0-2]|{_MONTH})",
    f"{_M}/{_YEAR}",
    f"{_NAME}[- ]{_ANY_YEAR}",
    f"{_YEAR}[-: ]?Q(?<quarter>[1-4])",
    f"Q(?<quarter>[1-4])[-/ ]{_YEAR}",
]
BY_ORDER = {
    "dmy": [f"{_D}[-/]{_M}[-/]{_ANY_YEAR}", r"(?<day>\d\d)\.(?<month>\d\d)\.(?<year>\d\d)"],
    "mdy": [f"{_M}[-/]{_D}[-/]{_ANY_YEAR}"],
    "ymd": [f"(?<year>[0-9]{{2}})[-/.]{_M}[-/.]{_D}"],
}
# A cheap first test, which every spelling above passes.
DATE_LIKE = rf"^(?:[0-9]{{1,4}}[-/.: ]?(?:[0-9MQ]|{_MONTH})|{_MONTH}\.?[- ][0-9]|Q[1-4][-/ ])"
MONTHS = {name: number for number, name in enumerate(MONTH_NAMES.split("|"), 1)}


def read_dates(words: pl.Series, order: str | None) -> list[pl.Series]:
    """The readings that make dates of the most words: two if day and month could be swapped."""
    # Long columns of instants are nearly always in ISO form, which Polars reads far faster.
    iso = words.str.replace("T", " ", literal=True).set(~words.str.contains("^[0-9]{4}-"), None)
    known = _parse(words, UNAMBIGUOUS, iso.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False))
    readings = [_parse(words, BY_ORDER[o], known) for o in ([order] if order else ["dmy", "mdy"])]
    fewest = min(reading.null_count() for reading in readings)
    best = [reading for reading in readings if reading.null_count() == fewest]
    if best[0].equals(best[-1]):
        best = best[:1]
    return [r.dt.date() if (r.dt.truncate("1d") == r).all() else r for r in best]


def _parse(words: pl.Series, patterns: list[str], dates: pl.Series) -> pl.Series:
    """Fill the gaps in `dates` from the words that match one of the patterns."""
    for pattern in patterns:
        if not dates.has_nulls():
            break
        whole = f"^{pattern}{_CLOCK}$"
        if words.str.contains(whole).any():
            parts = words.str.extract_groups(whole).struct.unnest()
            dates = dates.fill_null(parts.select(_instant(parts.columns)).to_series())
    return dates


def _instant(parts: list[str]) -> pl.Expr:
    def number(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Int64, strict=False)

    # A year of two digits is the latest that is at most 20 years ahead.
    year, latest = number("year"), datetime.date.today().year + 20
    year = pl.when(year < 100).then(latest - (latest - year) % 100).otherwise(year)
    if "quarter" in parts:
        month = 3 * number("quarter") - 2
    else:
        name = pl.col("month").str.head(3).str.to_lowercase()
        month = number("month").fill_null(name.replace_strict(MONTHS, default=None))
    day = number("day") if "day" in parts else pl.lit(1)
    date = pl.format("{}-{}-{}", year, month, day).str.to_datetime("%Y-%m-%d", strict=False)

    half = pl.col("half").str.to_lowercase().replace_strict({"am": 0, "pm": 12}, default=None)
    hour = (number("hour") % 12 + half).fill_null(number("hour")).fill_null(0)
    west = pl.col("zone").str.starts_with("-").fill_null(False)
    zone = 60 * number("zone").abs().fill_null(0) + number("zone_minute").fill_null(0)
    minutes = 60 * hour + number("minute").fill_null(0) + pl.when(west).then(zone).otherwise(-zone)
    microseconds = (1e6 * pl.col("second").cast(pl.Float64).fill_null(0)).round().cast(pl.Int64)
    return date + pl.duration(minutes=minutes, microseconds=microseconds)
