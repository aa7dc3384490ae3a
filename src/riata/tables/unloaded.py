"""What the API asks of an X that is not loaded into memory."""

from abc import ABC, abstractmethod

from riata.designs.base import Design
from riata.runtime.arrays import Floats
from riata.tables.model import Encoding


class Unloaded(ABC):
    has_names = False  # Whether its columns can be matched by name.

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def learn(self, weights: Floats, impute: bool) -> tuple[Design, Encoding | None]:
        """The design of training rows, and how its columns were made."""

    @abstractmethod
    def apply(self, encoding: Encoding | None, impute: bool) -> tuple[Design, list[str]]:
        """The design of new rows, and a clause for each column that has new categories."""
