"""The warnings that Riata gives."""

import warnings

from riata.runtime.arrays import Floats


class ConvergenceWarning(UserWarning):
    """A fit ended with its gap above `tol`."""


class SelectionWarning(UserWarning):
    """Cross-validation could not do all that was asked of it."""


def warn_if_unproven(gaps: Floats, tol: float, stacklevel: int) -> None:
    unproven = int((~(gaps <= tol)).sum())
    if unproven:
        which = "the fit" if len(gaps) == 1 else f"{unproven} of {len(gaps)} fits"
        warnings.warn(
            f"{which} did not reach tol = {tol:g}: the gap is up to {gaps.max():.2g}, so the "
            "objective may be that share too high. Raise max_iter, or use a larger tol or alpha.",
            ConvergenceWarning,
            stacklevel + 1,
        )
