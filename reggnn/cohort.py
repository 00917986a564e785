"""A cohort: connectomes and their subject table, validated once."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from reggnn import memory
from reggnn.errors import InputError, listing, unknown

MISSING_CODE = -9999
TOLERANCE = 1e-3  # files are often written with four decimals
NOT_IN_SUBSET = "not in the subset"


def repeated_label(name: str, position: int) -> str:
    """The table's label for a column whose name an earlier one has. Positions count from 1."""
    return f"{name} (column {position})"


def correlate(series: ArrayLike) -> np.ndarray:
    """Pearson correlations of a (time, d) series, as (d, d).

    A constant region is *dead*: its row and column are 0, the diagonal entry too.
    """
    values = np.asarray(series, dtype=np.float64)
    centred = (values - values.mean(axis=0)) * (np.ptp(values, axis=0) > 0)
    norms = np.linalg.norm(centred, axis=0)
    unit = centred / np.where(norms > 0, norms, 1)
    matrix = unit.T @ unit
    np.fill_diagonal(matrix, norms > 0)
    return matrix


def dead_regions(X: np.ndarray) -> np.ndarray:
    """Which regions have no edge at all: (..., d, d) to boolean (..., d)."""
    return np.count_nonzero(X, axis=-1) == (np.diagonal(X, axis1=-2, axis2=-1) != 0)


def check_connectomes(X: ArrayLike, names: Sequence[str] | None = None) -> np.ndarray:
    """`X` as a float64 stack (n, d, d) of finite, symmetric matrices, or an error."""
    if np.iscomplexobj(X):
        raise InputError("Complex data not supported: connectomes must be real.")
    stack = np.asarray(X, dtype=np.float64)
    if stack.ndim != 3 or stack.shape[1] != stack.shape[2] or not len(stack) or stack.shape[1] < 2:
        raise InputError(
            f"Connectomes must have shape (subjects, regions, regions); got {stack.shape}."
        )
    for i, matrix in enumerate(stack):
        name = names[i] if names is not None else f"at index {i}"
        if not np.isfinite(matrix).all():
            raise InputError(
                f"Connectome {name} is not finite: it holds NaN or inf. Write a missing region as "
                "a row and a column of zeros, or read the files with load_cohort, which does so."
            )
        if (gap := (matrix - matrix.T).max()) > TOLERANCE:
            raise InputError(
                f"Connectome {name} must be symmetric, but differs from its transpose by "
                f"{gap:.3g}. Give the full, undirected matrix."
            )
    return stack


def check_scores(y: ArrayLike, n: int) -> np.ndarray:
    """`y` as n finite floats, or an error."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    scores = np.asarray(y, dtype=np.float64)
    if scores.shape == (n, 1):
        from sklearn.utils import column_or_1d  # slow to import, and reading files needs none

        scores = column_or_1d(scores, warn=True)
    if scores.shape != (n,):
        raise InputError(f"Scores must have shape ({n},), one a connectome; got {scores.shape}.")
    if not np.isfinite(scores).all():
        raise InputError("Scores must be finite. Drop the subjects whose score is missing.")
    return scores


def _check_unique(ids: pd.Index) -> None:
    if ids.has_duplicates:
        twice = ids[ids.duplicated()].unique()
        raise InputError(f"IDs must be unique; these appear more than once: {listing(twice)}.")


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Connectomes and what is known of their subjects, in one order.

    Parameters
    ----------
    connectomes : (n, d, d) array
        Correlation matrices. A dead region has a row and a column of zeros.
    table : DataFrame
        A row for each connectome, indexed by a unique ID. Missing values are NaN.
    name : str
        What results call this cohort.
    regions : DataFrame, optional
        A row for each region: ``name`` and, if known, MNI ``x``, ``y``, ``z`` and ``network``.
    persons : (n,) array, optional
        Who each scan is of, where people were scanned more than once.
    timepoints : (n,) array, optional
        The length of each scan.
    dropped : dict
        The IDs that were left out, each with the reason.
    notes : tuple of str
        How the input was understood, for the report.
    published : DataFrame, optional
        Scores as a paper used them. The paper's protocols prefer them to the table's. Its
        ``attrs["bytes"]`` lists the columns that were published as unsigned bytes.
    simulated : bool
        Whether the data are made up. Results and reports say so.
    files : dict
        What the files were found to be: ``form``, ``scale``, ``regions``, ``scans`` and more. It
        holds JSON values, and neither a path nor an ID.
    joined_by_order : bool
        Whether the connectomes had no IDs, and so took the table's rows in order.
    column_notes : dict
        How single columns of the table were understood, by column.
    amplitudes : (n, d) array, optional
        The standard deviation of each region's time series.
    others : tuple of Cohort
        The same scans or people in other atlases, pipelines or tasks, in the same order.
    """

    connectomes: np.ndarray
    table: pd.DataFrame
    name: str = "cohort"
    regions: pd.DataFrame | None = None
    persons: np.ndarray | None = None
    timepoints: np.ndarray | None = None
    dropped: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    published: pd.DataFrame | None = None
    simulated: bool = False
    files: dict[str, Any] = field(default_factory=dict)
    joined_by_order: bool = False
    column_notes: dict[str, str] = field(default_factory=dict)
    amplitudes: np.ndarray | None = None
    others: tuple[Cohort, ...] = ()
    # The options of `load_cohort` that give this very cohort. Any change to it forgets them.
    origin: dict[str, Any] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        table = self.table.set_axis(self.table.index.astype(str).rename("subject"))
        if len(table) != len(self.connectomes):
            raise InputError(
                f"The table needs a row for each connectome; got {len(table)} rows for "
                f"{len(self.connectomes)} connectomes."
            )
        _check_unique(table.index)
        X = check_connectomes(self.connectomes, list(table.index))
        wrong = np.maximum(X.max(axis=(1, 2)), -X.min(axis=(1, 2))) > 1 + TOLERANCE
        diagonal = np.diagonal(X, axis1=1, axis2=2)
        wrong |= ((np.abs(diagonal - 1) > TOLERANCE) & ~dead_regions(X)).any(axis=1)
        if wrong.any():
            raise InputError(
                "Connectomes must be correlations, within [-1, 1] and with 1 on the diagonal; "
                f"those of {listing(table.index[wrong])} are not. load_cohort converts Fisher z "
                "and covariances."
            )
        if self.regions is not None and len(self.regions) != X.shape[1]:
            raise InputError(
                f"The atlas lists {len(self.regions)} regions, but the connectomes have "
                f"{X.shape[1]}. Give the atlas that they were made with."
            )
        vars(self).update(table=table, connectomes=X)
        self._check_companions()

    def _check_companions(self) -> None:
        shape = self.connectomes.shape[:2]
        if self.amplitudes is not None and np.shape(self.amplitudes) != shape:
            raise InputError(
                f"Amplitudes must have shape {shape}, one for each region of each scan; got "
                f"{np.shape(self.amplitudes)}."
            )
        if len(self.sets) <= len(self.others):
            raise InputError("Each set of connectomes needs a name of its own.")
        for other in self.others:
            if other.others or not other.table.index.equals(self.table.index):
                raise InputError(
                    f"{other.name} must be one set of connectomes, with the IDs of {self.name} in "
                    "the same order."
                )

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        kind = "simulated " if self.simulated else ""
        d = " and ".join(str(each.connectomes.shape[1]) for each in self.sets.values())
        return f"<Cohort {self.title!r}: {len(self)} {kind}connectomes of {d} regions>"

    @property
    def sets(self) -> dict[str, Cohort]:
        """This set of connectomes and then the `others`, by name."""
        return {each.name: each for each in (self, *self.others)}

    @property
    def title(self) -> str:
        """The names of all the sets."""
        return " + ".join(self.sets)

    def column(self, name: str) -> pd.Series:
        """A column of the table, whatever its letter case, with -9999 as missing."""
        columns = list(self.table.columns)
        alike = [c for c in columns if str(c).strip().casefold() == name.strip().casefold()]
        if name not in columns and len(alike) != 1:
            raise unknown("column", name, columns)
        label = name if name in columns else alike[0]
        repeat = re.compile(rf"{re.escape(str(label))} \(column \d+\)")  # see `repeated_label`
        if any(repeat.fullmatch(str(column)) for column in columns):
            raise InputError(
                f"The table has more than one column called {label!r}. Rename or remove one."
            )
        values = self.table[label]
        return values.mask(values.isin([MISSING_CODE, str(MISSING_CODE)]))

    def scores(self, target: str) -> np.ndarray:
        """A numeric column as (n,) floats, NaN where missing."""
        values = self.column(target)
        numbers = pd.to_numeric(values, errors="coerce").astype(float)
        bad = values[values.notna() & ~np.isfinite(numbers)]
        if len(bad):
            raise InputError(
                f"Column {target!r} must hold numbers, but subject {bad.index[0]} has "
                f"{str(bad.iloc[0])!r} ({len(bad)} of {len(values)} values are not numbers). "
                "Correct or empty those cells, or choose a numeric column."
            )
        return numbers.to_numpy()

    def subset(self, keep: ArrayLike) -> Cohort:
        """The cohort of some subjects, given as a mask or as positions. The rest are `dropped`."""
        part = take(self, np.arange(len(self))[np.asarray(keep)])
        rest = self.table.index.difference(part.table.index, sort=False)
        return changed(part, dropped=self.dropped | dict.fromkeys(rest, NOT_IN_SUBSET))


def changed(cohort: Cohort, **fields: Any) -> Cohort:
    """`dataclasses.replace` without checking the connectomes again, which takes a pass over all."""
    new = copy(cohort)
    vars(new).update({"origin": None} | fields)
    return new


def take(cohort: Cohort, rows: np.ndarray) -> Cohort:
    """The subjects at some positions, with no record of the rest."""
    if not len(rows):
        raise InputError("A cohort needs at least one subject; the selection holds none.")
    if np.array_equal(rows, np.arange(len(cohort))):
        return cohort
    _check_unique(cohort.table.index[rows])
    memory.require(
        len(rows) * cohort.connectomes[0].nbytes,
        f"Copying {len(rows):,} of the {len(cohort):,} connectomes",
        "Ask for more memory, or give a table of only those who take part.",
    )
    arrays = ("connectomes", "persons", "timepoints", "amplitudes")
    return changed(
        cohort,
        table=cohort.table.iloc[rows],
        published=None if cohort.published is None else cohort.published.iloc[rows],
        others=tuple(take(other, rows) for other in cohort.others),
        **{name: own[rows] for name in arrays if (own := getattr(cohort, name)) is not None},
    )
