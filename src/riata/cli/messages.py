"""What the commands say on standard error."""

import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from riata.display.text import printable

_FLAGS = {
    "stability_selection": "--stability",
    "max_false": "--stability",
    "selective_inference": "--intervals split",
    "splits=50": "--intervals repeated",
    "debiased_lasso": "--intervals debiased",
    "sample_posterior": "--posterior",
    "draws or max_thinning": "--draws",
    "riata.diagnose": "--diagnose",
    "feature_groups": "--feature-group",
}
# The library's messages name its keywords. Quoted text is matched too, so that it is left alone.
_KEYWORD = re.compile(
    r"""\b(family|measure|standardize)=('\w+'|False)|(?<!\w)'[^']*'|"[^"]*\""""
    r"|\b(l1_ratio|max_features|n_features|max_iter|n_jobs|penalty_factor|random_state)\b"
    rf"|\b({'|'.join(map(re.escape, _FLAGS))})\b"
)


def in_flags(message: str) -> str:
    """A message of the library, in the command line's terms.

    >>> in_flags("raise max_iter or use family='cox' for 'max_iter'")
    "raise --max-iter or use --family cox for 'max_iter'"
    """

    def flag(found: re.Match[str]) -> str:
        keyword, value, alone, other = found.groups()
        if keyword:
            return f"--no-{keyword}" if value == "False" else f"--{keyword} {value[1:-1]}"
        return f"--{alone.replace('_', '-')}" if alone else _FLAGS.get(other, found[0])

    return _KEYWORD.sub(flag, message)


@contextmanager
def warnings_into(notices: list[str]) -> Iterator[None]:
    """Collect the library's warnings as sentences, without Python's file names and line numbers."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for message in dict.fromkeys(in_flags(str(warning.message)) for warning in caught):
        notices.append(f"{message[:1].upper()}{message[1:].rstrip('.')}.")


@contextmanager
def if_possible() -> Iterator[None]:
    """For a side calculation, whose warnings and refusals do not concern the user."""
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        yield


def tell(sentences: Iterable[str], kind: str = "note") -> None:
    for sentence in sentences:
        print(f"{kind}: {printable(sentence)}", file=sys.stderr)
