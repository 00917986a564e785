"""An array as a file holds it, with the labels of its rows and columns."""

from dataclasses import dataclass, replace

import numpy as np

from reggnn.io.formats.text import plain

Labels = tuple[str, ...] | None


@dataclass(frozen=True)
class Labelled:
    """A two-dimensional array, and whatever else its file says about it."""

    values: np.ndarray
    rows: Labels = None
    columns: Labels = None
    rows_are_ids: bool = False  # the header calls the rows' labels IDs
    margins: tuple[int, int] = (0, 0)  # empty columns that were cut off at the left and right
    time: int | None = None  # the axis of time
    scale: str | None = None
    places: np.ndarray | None = None  # the regions' coordinates

    @classmethod
    def of(cls, values: np.ndarray, regions: Labels) -> Labelled:
        """An array with region names on each axis that they fit."""
        values = np.atleast_2d(values.squeeze())
        rows, columns = (regions if size == len(regions or ()) else None for size in values.shape)
        return cls(values, rows, columns)

    def padding(self, width: int) -> tuple[int, int] | None:
        """The margins to put back, as missing regions, to reach `width`; None if unclear."""
        lacking, (left, right) = width - self.values.shape[1], self.margins
        ways = [(at, lacking - at) for at in range(left + 1) if 0 <= lacking - at <= right]
        return ways[0] if len(ways) == 1 else None

    def widened(self, width: int, square: bool) -> Labelled:
        """With margins put back where that gives `width` columns; as rows too, if `square`."""
        padding = self.padding(width)
        if padding is None or not any(padding):
            return self
        sides = (padding if square else (0, 0), padding)
        return replace(self, values=np.pad(self.values, sides, constant_values=np.nan))


def counts_up(values: np.ndarray) -> bool:
    """Whether values rise in equal steps, as an index or a clock does and no signal does."""
    if len(values) < 4 or not values[0] < values[1] < values[2] < values[3]:
        return False
    steps = np.diff(values.astype(float))
    return bool(np.abs(steps - steps.mean()).max() < 0.02 * steps.mean())


def only_count(labels: Labels) -> bool:
    """Whether labels are absent or merely number the columns: 0, 1, 2 or V1, V2, V3."""
    return not labels or any(
        all(label == f"{prefix}{start + i}" for i, label in enumerate(labels))
        for prefix in ("", "V", "X", "Var")
        for start in (0, 1)
    )


def reordering(labels: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray | None:
    """Positions that put `labels` in the order of `wanted`; None if they are other regions."""
    have, want = list(map(plain, labels)), list(map(plain, wanted))
    if have == want or (len(have) == len(want) and only_count(labels) and only_count(wanted)):
        return np.arange(len(have))
    position = {key: at for at, key in enumerate(have)}
    if len(position) < len(have) or sorted(have) != sorted(want):
        return None
    return np.array([position[key] for key in want])


def in_one_order(matrix: Labelled) -> Labelled:
    """A matrix whose rows are in the order of its columns."""
    if matrix.rows and matrix.columns and matrix.rows != matrix.columns:
        order = reordering(matrix.rows, matrix.columns)
        if order is not None:
            return replace(matrix, values=matrix.values[order], rows=matrix.columns)
    return matrix
