"""The spacing of a time column: whether it is even, and which time comes later."""

import polars as pl


def later(times: pl.Series, steps: int) -> pl.Series | None:
    """Each time moved on by some steps, if the distinct times are evenly spaced."""
    known = times.unique().sort()
    if len(known) < 2 or steps > 100_000:
        return None
    if times.dtype.is_temporal():
        months = 12 * known.dt.year().cast(pl.Int64) + known.dt.month()
        if stride := months[1] - months[0]:
            for settle in (lambda dates: dates.dt.month_end(), lambda dates: dates):
                if settle(known[:-1].dt.offset_by(f"{stride}mo")).equals(known[1:]):
                    return settle(times.dt.offset_by(f"{stride * steps}mo"))
    ticks = known.to_physical()
    stride = ticks[1] - ticks[0]
    if ((ticks.diff().drop_nulls() - stride).abs() > 1e-6 * stride).any():
        return None
    return (times.to_physical() + stride * steps).cast(times.dtype)
