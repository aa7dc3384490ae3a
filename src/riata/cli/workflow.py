"""What `riata predict` must repeat of `riata fit`. A model file keeps it as its "workflow"."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self


class Workflow(NamedTuple):
    offset: str | None = None  # These four are names of columns.
    exposure: str | None = None
    time: str | None = None
    series: str | None = None
    shares_times: bool = False  # Then the rows are no series, and gaps are not carried forward.
    horizon: int = 0
    changes: bool = False
    by_name: bool = False  # for a matrix: whether x0, x1, ... were its file's names for them
    decimal: str | None = None
    date_order: str | None = None
    missing_values: Sequence[str] = ()

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value}

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        """A step that is not understood is refused, since skipping it would change predictions."""
        kinds = {name: str if it is None else type(it) for name, it in cls()._asdict().items()}
        for name, value in stored.items():
            if name not in kinds:
                raise ValueError(f"The model's workflow has a step {name!r}. Upgrade Riata.")
            if name == "horizon":
                is_fine = type(value) is int and 0 < value < 2**63
            elif name == "missing_values":
                is_fine = type(value) is list and all(type(word) is str for word in value)
            else:
                is_fine = type(value) is kinds[name]
            if not is_fine:
                raise ValueError(f"The model file is damaged: its workflow has a wrong {name!r}.")
        workflow = cls(**stored)
        if (workflow.horizon and not workflow.time) or (workflow.changes and not workflow.horizon):
            raise ValueError("The model file is damaged: its workflow is incomplete.")
        return workflow
