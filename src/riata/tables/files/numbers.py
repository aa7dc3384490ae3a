"""Numbers as people write them: 1.234,5 and (1,234.50) and $12 and 12% and 12 kg."""

import polars as pl

LARGEST_EXACT = 2.0**53
OTHER_MARK = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}
CURRENCY = r"(?:US|[RAC])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD"
PARTS = (
    rf"^(?<open>\()?(?<sign>[-+])?(?:(?<before>{CURRENCY}) ?)?(?<inner>[-(])?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9.])?(?:[eE][-+]?[0-9]+)?)"
    rf"(?<after> ?(?:%|{CURRENCY})|(?: \p{{L}}| ?[\p{{Ll}}°])[\p{{L}}/23]{{0,7}})?(?<close>[-)])?$"
)


def split_numbers(words: pl.Series) -> pl.DataFrame:
    """Each word's `unit`, and its value if the decimal mark is "." and if it is ",", or null."""
    text = words.str.normalize("NFKC").str.strip_chars()
    text = text.str.replace_many(["\u2212", "\u2019"], ["-", "'"])
    parts = text.set(~text.str.contains(PARTS), None).str.extract_groups(PARTS).struct.unnest()
    signs = pl.concat_str("open", "sign", "inner", "close", ignore_nulls=True)
    sign = signs.replace_strict({"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}, default=None)
    unit = pl.concat_str("before", "after", ignore_nulls=True).str.strip_chars()
    # Moving the exponent, unlike dividing by 100, gives the very float that 0.07 would.
    scale = pl.when(unit == "%").then(pl.lit("e-2")).otherwise(pl.lit(""))

    def value(mark: str) -> pl.Expr:
        group = f"[{OTHER_MARK[mark]}' ]"
        grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+,\d{{3}}"
        digits, fraction = pl.col("digits"), f"(?:[{mark}][0-9]*)?"
        # Nobody groups thousands before an exponent, so 1.714E+02 has a decimal point.
        valid = digits.str.contains(rf"^(?:\d*{fraction}(?:[eE].*)?|(?:{grouped}){fraction})$")
        plain = digits.str.replace_all(group, "").str.replace(",", ".", literal=True) + scale
        number = plain.cast(pl.Float64, strict=False)
        return pl.when(valid & number.is_finite()).then(sign * number).alias(mark)

    return parts.select(value("."), value(","), unit=unit)


def find_decimal(words: pl.Series) -> str | None:
    """The decimal mark that more of the words need in order to be numbers, if either."""
    marked = words.filter(words.str.contains("[.,]")).head(10_000)
    if marked.is_empty():
        return None
    point, comma, _ = split_numbers(marked).null_count().row(0)
    return None if point == comma else "." if point < comma else ","
