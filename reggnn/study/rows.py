"""The rows of a study's results: baselines, and models with a way of selecting subjects."""

from typing import NamedTuple

import pandas as pd

from reggnn.options import NONE

# The rows that need no brain, and what prose calls them.
BASELINES = {
    "mean": "the training mean",
    "own mean": "the cohort's own mean",  # in a validation
    "median": "the training median",
    "site": "site alone",
    "confounds": "the confounds alone",
    "site+confounds": "site and the confounds alone",
}


class Row(NamedTuple):
    """A row of the results. k is None without selection, and where each fold chooses its own."""

    model: str
    measure: str = NONE
    k: int | None = None

    @classmethod
    def of(cls, values: pd.Series) -> Row:
        """From a line of a table."""
        k = None if pd.isna(values["k"]) else int(values["k"])
        return cls(values["model"], values["measure"], k)

    @property
    def name(self) -> str:
        """Such as ``reggnn with dc selection (k = 5)``."""
        if self.measure == NONE:
            return self.model
        size = "" if self.k is None else f" (k = {self.k})"
        return f"{self.model} with {self.measure} selection{size}"

    def within(self, table: pd.DataFrame) -> pd.DataFrame:
        """This row's lines of a table that has the columns of `ROW`."""
        size = table["k"].isna() if self.k is None else table["k"].isin([self.k])
        return table[(table["model"] == self.model) & (table["measure"] == self.measure) & size]


ROW = list(Row._fields)
