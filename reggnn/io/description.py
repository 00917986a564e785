"""The record of what a cohort's files are, and what is known before they are opened."""

import re
from dataclasses import asdict, dataclass, fields
from typing import Any

from reggnn.errors import InputError, unknown

MATRICES = "matrices"
FLATTENED = "flattened matrices"
TRIANGLES = "triangles"
SERIES = "time series"

SCALES = {"correlation": "correlations", "fisher-z": "Fisher z", "covariance": "covariances"}
LAYOUTS = ("time-by-regions", "regions-by-time")  # the position is the axis of time
ORDERS = ("upper", "lower")
Z_STATISTIC = re.compile(r"z-statistics?:([1-9]\d*(\.\d+)?)")  # Fisher z, times this factor

A_FILE_A_SCAN = "a file a scan"
SUBJECTS_FIRST = "one stack, subjects first"
SUBJECTS_LAST = "one stack, subjects last"


@dataclass(frozen=True)
class Description:
    """What the files are. It names no path and no subject, so it can travel with a model.

    One entry above 1 can decide the scale, so `scale` and `diagonal` are final only once every
    matrix is read. Until then `scale` is what the files' names or variables claim.
    """

    form: str
    regions: int
    scans: int = 0
    scale: str | None = None
    diagonal: str | None = None
    factor: float | None = None  # by which z statistics exceed Fisher z
    triangle: str | None = None  # one of ORDERS
    layout: str | None = None  # one of LAYOUTS
    storage: str | None = None
    pipeline: str | None = None

    def to_json(self) -> dict[str, Any]:
        """The fields that apply."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, files: dict[str, Any]) -> Description | None:
        """The record behind `Cohort.files`; None where a cohort came from no files."""
        if not {"form", "regions"} <= files.keys():
            return None
        return cls(**{each.name: files[each.name] for each in fields(cls) if each.name in files})


@dataclass(frozen=True)
class Kind:
    """What the user said of files that could be read in more than one way."""

    scale: str | None = None
    layout: str | None = None
    order: str | None = None
    factor: float | None = None

    @classmethod
    def parse(cls, text: str | None) -> Kind:
        """From words such as ``fisher-z``, ``upper,correlation`` or ``z-statistic:12``."""
        words = [re.sub(r"[\s_]+", "-", w.strip().lower()) for w in (text or "").split(",") if w]
        statistics = {each: found for each in words if (found := Z_STATISTIC.fullmatch(each))}
        factors = {float(found[1]) for found in statistics.values()}
        words = ["fisher-z" if each in statistics else each for each in words]
        for each in words:
            if each not in (known := [*SCALES, *LAYOUTS, *ORDERS]):
                raise unknown("kind", each, [*known, "z-statistic:FACTOR"])
        said = [sorted(set(words) & set(group)) for group in (SCALES, LAYOUTS, ORDERS)]
        if max(map(len, [*said, factors])) > 1 or (said[1] and (said[0] or said[2])):
            raise InputError(f"The words of --kind {text} contradict each other. Choose one.")
        scale, layout, order = (next(iter(each), None) for each in said)
        return cls(scale, layout, order, next(iter(factors), None))

    def advice(self, *choices: str) -> str:
        """An option for each choice, which keeps what was said of other questions."""
        scale = f"z-statistic:{self.factor:g}" if self.factor else self.scale
        kept = scale if choices[0] in ORDERS else None if choices[0] in LAYOUTS else self.order
        return " or ".join(f"--kind {f'{kept},' if kept else ''}{each}" for each in choices)


@dataclass(frozen=True)
class Clues:
    """What helps where the files alone leave a question open."""

    kind: Kind
    like: Description | None = None  # the files that a model was trained on
    regions: int | None = None  # in the atlas
    row_counts: frozenset[int] = frozenset()  # of the table's sheets
    people: frozenset[str] = frozenset()  # the keys of the table's IDs

    def like_if(self, form: str) -> Description | None:
        """The training files, if they had this form: otherwise they say nothing of these."""
        return self.like if self.like and self.like.form == form else None
