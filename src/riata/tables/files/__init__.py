"""Read a table from a file, as people save it."""

from riata.tables.files.read import read_table
from riata.tables.files.table import Table

__all__ = ["Table", "read_table"]
