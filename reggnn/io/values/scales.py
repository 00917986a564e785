"""Whether matrices hold correlations, Fisher z or covariances, and turning them into the first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from reggnn.cohort import TOLERANCE
from reggnn.errors import InputError, listing
from reggnn.io.description import SCALES, Clues, Description, Kind
from reggnn.io.values.matrices import edges_of, spectrum, spread

ONES = "ones"
BLANK = "zero or missing"
INFINITE = "infinite"
CONSTANT = "a constant above 2"
FRACTIONS = "values up to 1"  # small variances, or the mean correlation within each region
VARIANCES = "variances"
POSSIBLE = {  # the scales that each diagonal allows
    ONES: ("correlation", "fisher-z", "covariance"),
    BLANK: ("correlation", "fisher-z"),
    INFINITE: ("fisher-z",),
    CONSTANT: ("fisher-z", "covariance"),
    FRACTIONS: ("correlation", "covariance", "fisher-z"),
    VARIANCES: ("covariance", "fisher-z"),
}
FAINT = 0.05  # a typical region is more coherent than this
LARGEST_Z = 3  # few edges have r above 0.995
LARGEST_STATISTIC = 100  # a larger value is no z statistic of a correlation


@dataclass(frozen=True)
class Matrix:
    """A tidy matrix, with its largest edge in magnitude."""

    values: np.ndarray
    peak: float
    name: str

    @property
    def diagonal(self) -> np.ndarray:
        """The diagonal entries of the regions that have edges."""
        return self.values.diagonal()[self.values.any(axis=0)]

    def divided_by(self, factor: float) -> Matrix:
        """The same matrix, divided in place."""
        return Matrix(
            np.divide(self.values, factor, out=self.values), self.peak / factor, self.name
        )


def _factor_of(matrices: Sequence[Matrix], described: Description, clues: Clues) -> float | None:
    """The factor of z statistics: as it was said, or as a model's own files had it."""
    like = clues.like_if(described.form)
    if clues.kind.scale or not like:
        return clues.kind.factor
    return like.factor if any(matrix.peak > LARGEST_Z for matrix in matrices) else None


def to_correlations(
    matrices: Sequence[Matrix], described: Description, clues: Clues, notes: list[str]
) -> Description:
    """Turn the matrices into correlations, in place. Returns the record with their scale."""
    if factor := _factor_of(matrices, described, clues):
        matrices = [matrix.divided_by(factor) for matrix in matrices]
        clues = replace(clues, kind=replace(clues.kind, scale="fisher-z", factor=factor))
        described = replace(described, factor=factor)
        notes.append(f"The z statistics were divided by {factor:g}, to give Fisher z.")
    groups: dict[str, list[Matrix]] = {}
    for matrix in matrices:
        if clues.kind.scale != "covariance":
            _refuse_counts(matrix)
        groups.setdefault(_diagonal_of(matrix), []).append(matrix)
    if VARIANCES in groups:
        groups[VARIANCES] += groups.pop(FRACTIONS, [])
    counts: Counter[str] = Counter()
    for diagonal, group in sorted(groups.items()):
        scale = _scale_of(group, diagonal, clues.kind, _expected(diagonal, described, clues))
        for matrix in group:
            _convert(matrix, scale, clues.kind)
        counts[scale] += len(group)
    notes.append(_note(counts))
    return replace(
        described, scale=" and ".join(sorted(counts)), diagonal=" and ".join(sorted(groups))
    )


def _note(counts: Counter[str]) -> str:
    said = [SCALES[k] + (f" ({n})" if len(counts) > 1 else "") for k, n in sorted(counts.items())]
    converted = "" if set(counts) == {"correlation"} else ", and converted to correlations"
    return f"Matrices were read as {' and '.join(said)}{converted}."


def _z_statistics(matrix: Matrix, found: str, kind: Kind) -> InputError:
    """The question for values such as HCP's netmats: Fisher z, times a factor that no file states.

    It offers the least whole factor that gives valid correlations.
    """
    edges = edges_of(matrix.values)
    if edges.min() >= 0 and (matrix.peak > LARGEST_STATISTIC or kind.scale == "covariance"):
        return InputError(
            f"Connectomes must be functional, but {matrix.name} {found}, and no negative edge, as "
            "streamline counts do. Give correlations, Fisher z, covariances or time series."
        )
    factors = range(ceil(matrix.peak / LARGEST_Z), 1000)
    least = next((f for f in factors if spectrum(np.tanh(edges / f))[0] > -0.01), factors.start)
    return InputError(
        f"{matrix.name} {found}. If these are z statistics, as HCP's netmats are, pass "
        f"{kind.advice(f'z-statistic:{least}')}. That number is the factor by which they exceed "
        "Fisher z: put in the true one if you know it, since this is only the least that fits. "
        "Otherwise give correlations, Fisher z, covariances or time series."
    )


def _refuse_counts(matrix: Matrix) -> None:
    if matrix.peak > LARGEST_Z:
        edges = edges_of(matrix.values)
        if edges.min() >= 0 and (edges == edges.round()).all() and len(np.unique(edges)) > 3:
            raise InputError(
                f"Connectomes must be functional, but {matrix.name} holds whole numbers up to "
                f"{matrix.peak:.0f}, as streamline counts do. Give correlations or time series."
            )


def _diagonal_of(matrix: Matrix) -> str:
    known = matrix.diagonal[~np.isnan(matrix.diagonal)]
    if not known.any():
        return BLANK
    low, high = known.min(), known.max()
    if abs(low - 1) <= TOLERANCE and abs(high - 1) <= TOLERANCE:
        return ONES
    if (high == np.inf and low > 2) or (low > 17.5 and high < 18.72):
        return INFINITE  # arctanh of 1, or of the float just under it
    positive = bool((matrix.diagonal > 0).all())
    if high <= 1 + TOLERANCE and (positive or np.median(known) > FAINT):
        return FRACTIONS
    if not positive or high == np.inf:
        raise _unusable_diagonal(matrix)
    return CONSTANT if high - low <= TOLERANCE and 2 < low < 20 else VARIANCES


def _unusable_diagonal(matrix: Matrix) -> InputError:
    low, high = np.nanmin(matrix.diagonal), np.nanmax(matrix.diagonal)
    return InputError(
        f"The diagonal of {matrix.name} runs from {low:.3g} to {high:.3g} or has gaps: it fits "
        "neither correlations, Fisher z nor covariances. Give those, or the time series."
    )


def _expected(diagonal: str, described: Description, clues: Clues) -> str | None:
    """The scale that the files claim or, if they look like a model's own, the scale of those."""
    scale, like = described.scale, clues.like_if(described.form)
    if scale is None and like:
        trained = (like.diagonal or diagonal).replace(VARIANCES, FRACTIONS)
        scale = like.scale if diagonal in trained else None
    return scale if scale in POSSIBLE[diagonal] else None


def _scale_of(group: list[Matrix], diagonal: str, kind: Kind, expected: str | None) -> str:
    """The scale of matrices that have one sort of diagonal."""
    if kind.scale in POSSIBLE[diagonal]:
        return kind.scale
    if kind.scale:
        found = {INFINITE: "that of Fisher z", VARIANCES: "that of covariances"}
        raise InputError(
            f"--kind says {kind.scale}, but the diagonal of {group[0].name} is "
            f"{found.get(diagonal, diagonal)}. Leave the option out, or correct the file."
        )
    if diagonal in (ONES, BLANK):
        return _r_or_z(group, diagonal, kind, expected)
    if diagonal == CONSTANT:
        return _z_or_covariance(group, kind, expected)
    if diagonal == FRACTIONS:
        return _r_or_covariance(group, kind, expected)
    return POSSIBLE[diagonal][0]


def _z_or_covariance(group: list[Matrix], kind: Kind, expected: str | None) -> str:
    for matrix in group:
        nines = -np.log10(2 / (np.exp(2 * matrix.diagonal[0]) + 1))
        if abs(nines - round(nines)) < 0.01:  # r was clipped at 0.99…9
            continue
        if expected:
            return expected
        raise InputError(
            f"{matrix.name} has {matrix.diagonal[0]:.4g} all along its diagonal, so it could hold "
            f"Fisher z or covariances. Pass {kind.advice('fisher-z', 'covariance')}."
        )
    return "fisher-z"


def _r_or_covariance(group: list[Matrix], kind: Kind, expected: str | None) -> str:
    diagonals = [matrix.diagonal for matrix in group]
    faint = np.nanmedian(np.concatenate(diagonals)) <= FAINT
    standardised = all(np.ptp(each) < 0.03 * each.max() for each in diagonals)
    if faint or standardised:
        return "covariance"
    if expected:
        return expected
    raise InputError(
        f"The diagonal of {group[0].name} runs from {np.nanmin(diagonals[0]):.3g} to "
        f"{np.nanmax(diagonals[0]):.3g}. It could hold the mean correlation within each region, "
        f"or variances. Pass {kind.advice('correlation', 'covariance')}."
    )


def _noise(values: np.ndarray) -> float:
    """How far rounding to the decimals of `values` can move an eigenvalue of their matrix."""
    steps = (10.0**-digits for digits in range(1, 7))
    step = next((s for s in steps if np.abs(values - (values / s).round() * s).max() < 7e-8), 1e-6)
    return step * np.sqrt(len(values))


def _singular_as(matrix: Matrix) -> str | None:
    """The scale on which a matrix has a null space, as correlations of short series have."""
    edges = edges_of(matrix.values)
    found = [
        scale
        for scale, values in (("correlation", edges), ("fisher-z", np.tanh(edges)))
        if len(edges) > 3 and np.abs(spectrum(values)[:2]).max() < _noise(edges)
    ]
    return found[0] if len(found) == 1 else None


def _r_or_z(group: list[Matrix], diagonal: str, kind: Kind, expected: str | None) -> str:
    over = [matrix for matrix in group if matrix.peak > 1 + TOLERANCE]
    under = [matrix for matrix in group if matrix.peak <= 1 + TOLERANCE]
    if diagonal == ONES and not over and expected != "fisher-z":
        return "correlation"
    sample = [under[at] for at in spread(len(under))]
    votes = list(map(_singular_as, sample))
    for_r, for_z = votes.count("correlation"), votes.count("fisher-z")
    mostly_z = len(over) >= len(under) or 2 * for_z > len(votes)
    if not for_r and (mostly_z or expected == "fisher-z"):
        return "fisher-z"
    if over:
        example = sample[votes.index("correlation") if for_r else 0]
        raise InputError(
            f"Correlations lie within [-1, 1], as in {example.name}, but "
            f"{listing((m.name for m in over), 3)} reach {max(m.peak for m in over):.3g}. Put all "
            f"on one scale or, if all are Fisher z, pass {kind.advice('fisher-z')}."
        )
    mostly_r = for_r > min(1, len(votes) - 1) or diagonal == ONES
    if not for_z and (mostly_r or expected == "correlation"):
        return "correlation"
    raise InputError(
        f"The matrices ({listing((m.name for m in group), 2)}) have no entry above 1 and a "
        "diagonal that does not tell, so they could be correlations or Fisher z. Pass "
        f"{kind.advice('correlation', 'fisher-z')}."
    )


def _convert(matrix: Matrix, scale: str, kind: Kind) -> None:
    values, peak = matrix.values, matrix.peak
    live = values.any(axis=0)
    if scale == "covariance":
        if not (matrix.diagonal > 0).all():
            raise _unusable_diagonal(matrix)
        deviations = np.sqrt(np.where(live, values.diagonal(), 1))
        values /= np.outer(deviations, deviations)
        peak = np.abs(values).max()
    np.fill_diagonal(values, 0)
    if scale == "fisher-z":
        if peak > LARGEST_Z and (np.abs(values) > LARGEST_Z).sum() > max(2, 0.02 * values.size):
            found = f"has many values too large for Fisher z (up to {peak:.3g})"
            raise _z_statistics(matrix, found, kind)
        np.tanh(values, out=values)
    elif peak > 1 + TOLERANCE:
        found = f"has, read as {SCALES[scale]}, a correlation of {peak:.4g}, which cannot be"
        if matrix.peak > 2 * LARGEST_Z:
            raise _z_statistics(matrix, found, kind)
        raise InputError(
            f"{matrix.name} {found}. Correct it or, if it holds Fisher z, pass "
            f"{kind.advice('fisher-z')}."
        )
    elif peak > 1:
        np.clip(values, -1, 1, out=values)
    np.fill_diagonal(values, live)
