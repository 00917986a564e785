"""Telling which new scans are of people whom a model was fitted on.

A scan's fingerprint says on which side of the mean connectome it lies, in fixed random directions.
The model keeps only one-way hashes of the fingerprints, which know the same scan again. The results
folder keeps them with the IDs, which can tell another scan of the same person.
"""

import hashlib

import numpy as np
import pandas as pd

from reggnn.cohort import Cohort
from reggnn.io.ids import Name
from reggnn.study.design.columns import labels

BITS, PARTS = 256, 4  # rounding may flip a bit, so each quarter is hashed on its own
MOST_EDGES = 8192  # a larger atlas is thinned
FEWEST_EDGES = 15  # with fewer, strangers share fingerprints
LIKENESS = 1  # in standard deviations among strangers; a person's other scans reach about 2


def fingerprints(edges: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Booleans (n, BITS) from edges (n, p), which are NaN at dead regions."""
    step = -(-len(typical) // MOST_EDGES)
    departures = np.nan_to_num(edges[:, ::step] - typical[::step])
    # RandomState's stream is frozen, so later releases draw the same directions.
    directions = np.random.RandomState(0).randint(2, size=(departures.shape[1], BITS))
    return departures @ (2 * directions - 1).astype(np.float32) > 0


def hashes(prints: np.ndarray) -> np.ndarray:
    """Whole numbers (n, PARTS) from which the fingerprints cannot be read back."""
    parts = np.packbits(prints, axis=1).reshape(len(prints), PARTS, -1)
    digests = (
        hashlib.sha256(bytes([at, *part])).digest() for own in parts for at, part in enumerate(own)
    )
    return np.frombuffer(b"".join(each[:8] for each in digests), "<u8").reshape(-1, PARTS)


def person_keys(cohort: Cohort, column: str | None) -> np.ndarray:
    """Whose each scan is, in a spelling that sessions, prefixes and leading zeros do not change."""
    names = pd.Series(cohort.table.index, cohort.table.index)
    if column:
        names = labels(cohort.column(column)).fillna(names)
    elif cohort.persons is not None and cohort.persons.dtype.kind in "UO":
        names[:] = cohort.persons
    return np.array([Name.parse(str(name)).person for name in names])


def as_table(keys: np.ndarray, prints: np.ndarray) -> pd.DataFrame:
    """``fingerprints.csv``."""
    written = [bytes(own).hex() for own in np.packbits(prints, axis=1)]
    return pd.DataFrame({"key": keys, "fingerprint": written})


def _from_table(table: pd.DataFrame) -> np.ndarray:
    packed = np.frombuffer(bytes.fromhex("".join(table["fingerprint"])), np.uint8)
    return np.unpackbits(packed).reshape(len(table), BITS)


def are_behind(table: pd.DataFrame, known: np.ndarray) -> bool:
    """Whether a table is whole, and holds the fingerprints whose hashes are `known`."""
    try:
        return np.array_equal(np.unique(hashes(_from_table(table))), known)
    except KeyError, ValueError:
        return False


def same_people(
    training: pd.DataFrame, keys: np.ndarray, prints: np.ndarray, copies: np.ndarray
) -> np.ndarray:
    """Which scans bear the ID of someone in `training`, unless their scans show them for strangers.

    Two studies may both have a sub-01. Scans that are `copies` say nothing of the other IDs.
    """
    shared = np.isin(keys, training["key"])
    if not (unsure := shared & ~copies).any():
        return shared
    known = _from_table(training)
    agreement = (2 * prints[unsure].astype(np.float32) - 1) @ (2 * known.astype(np.float32) - 1).T
    z = (agreement - agreement.mean(axis=1, keepdims=True)) / agreement.std(axis=1, keepdims=True)
    namesakes = keys[unsure, None] == training["key"].to_numpy()
    return shared if z[namesakes].mean() > LIKENESS else shared & copies
