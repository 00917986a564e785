"""Whether a target is a diagnosis and, if so, who counts as a case."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reggnn.errors import InputError, listing, unknown
from reggnn.options import NONE
from reggnn.study.design.columns import (
    FEW_LEVELS,
    MEASURED,
    first_spelling,
    labels,
    named_like,
)

FEWEST = 3  # subjects in a class
DIAGNOSIS = re.compile(
    r"(dx|diag|diagnos[ie]s|diagnostic|group|grp|class|label|status|condition|category|(sub)?type"
    r"|dsm\w*|icd\w*)(group|code|\d*)"
)
# A name with one of these words is of a quantity, even beside "dx" or "group".
GRADED = re.compile(rf"{MEASURED.pattern}|total|sum|severity|level|duration|rank|scale")
CONTROL = re.compile(
    r"(HEALTHY.?)?(CONTROLS?|CTRL?|CTL|CON)|HEALTHY|NORMAL|TYPICAL\w*|NEUROTYPICAL|HC|NC|CN|NT|TDC?"
    r"|NO|N|FALSE|NEG(ATIVE)?|NONE|ABSENT|PLACEBO|SHAM|NON?[\W_].*|0"
)
UNDIAGNOSED = ("pending", "withheld", "unknown", "missing", "not available", "declined")


@dataclass(frozen=True)
class Classes:
    """The table's values for cases and for controls, each with its number of scans."""

    cases: dict[str, int]
    controls: dict[str, int]

    def indicator(self, values: pd.Series) -> np.ndarray:
        """1 for a case, 0 for a control, and NaN for any other value."""
        text = labels(values)
        is_case, is_control = (text.isin(_keys(own)) for own in (self.cases, self.controls))
        return np.where(is_case | is_control, is_case, np.nan)


def _keys(names: Iterable[str]) -> pd.Series:
    return labels(pd.Series(list(names), dtype=str))


def _levels(values: pd.Series) -> dict[str, int]:
    """How often each value occurs, as it is first spelled. Numbers rise, and so do words."""
    counts = first_spelling(values).value_counts().sort_index(key=lambda names: names.str.upper())
    numbers = pd.to_numeric(counts.index.to_series(), errors="coerce").sort_values(kind="stable")
    return {str(name): int(counts[name]) for name in numbers.index}


def _are_numbers(levels: dict[str, int]) -> np.ndarray:
    return pd.to_numeric(pd.Series(list(levels), dtype=str), errors="coerce").notna().to_numpy()


def _counted(levels: dict[str, int]) -> str:
    return listing((f"{name} ({size:,})" for name, size in levels.items()), FEW_LEVELS)


def holds_categories(values: pd.Series) -> bool:
    """Whether a column has two values, is mostly words, or holds a few codes of a diagnosis."""
    known = values.dropna()
    numbers = pd.to_numeric(known, errors="coerce").dropna().astype(float)
    distinct = (numbers if len(numbers) == len(known) else labels(known)).nunique()
    if distinct == 2 or 2 * len(numbers) < len(known):
        return True
    coded = named_like(values.name, DIAGNOSIS) and not named_like(values.name, GRADED)
    return coded and 1 < numbers.nunique() <= FEW_LEVELS and bool((numbers % 1 == 0).all())


def has_any(values: pd.Series, wanted: tuple[str, ...]) -> bool:
    """Whether a column holds any of these values."""
    return bool(labels(values).isin(_keys(wanted)).any())


def _usual_cases(name: str, levels: dict[str, int]) -> list[str]:
    """Of two values, the one that does not sound like a control; failing that, the later."""
    if len(levels) > 2:
        quantity = (
            " If it is a quantity, add --positive none." if _are_numbers(levels).all() else ""
        )
        raise InputError(
            f"Column {name!r} holds {len(levels)} categories, not a quantity: {_counted(levels)}. "
            "Name the cases with --positive, and leave out any who are neither cases nor controls "
            f"with --where.{quantity}"
        )
    others = [level for level in levels if not CONTROL.fullmatch(level.upper())]
    return (others or list(levels))[-1:]


def _named_cases(name: str, levels: dict[str, int], positive: tuple[str, ...]) -> list[str]:
    known = dict(zip(_keys(levels), levels, strict=True))
    for said, key in zip(positive, _keys(positive), strict=True):
        if key not in known:
            raise unknown(f"value of {name} called", said, levels)
    numeric = _are_numbers(levels)
    if numeric.sum() > 1 and not numeric.all():
        words = [level for level, is_number in zip(levels, numeric, strict=True) if not is_number]
        raise InputError(
            f"Column {name!r} holds codes, but also {listing(words)}, which would count as "
            f"controls. Correct the table, or add --missing={','.join(words)}."
        )
    return [known[key] for key in _keys(positive)]


def find_classes(values: pd.Series, positive: tuple[str, ...]) -> Classes | None:
    """The classes in the values of those who take part, or None where they are a quantity."""
    name = str(values.name)
    if positive:
        if NONE in map(str.lower, positive) and not has_any(values, (NONE,)):
            return None
    elif not holds_categories(values):
        return None
    if len(levels := _levels(values)) < 2:
        raise InputError(
            f"Everyone has {listing(levels)} for {name!r}, so there is nothing to predict. Choose "
            "a column that varies."
        )
    cases = _named_cases(name, levels, positive) if positive else _usual_cases(name, levels)
    found = Classes(
        {level: size for level, size in levels.items() if level in cases},
        {level: size for level, size in levels.items() if level not in cases},
    )
    if min(sum(found.cases.values()), sum(found.controls.values())) < FEWEST:
        raise InputError(
            f"Two classes need at least {FEWEST} subjects each, but {name!r} has the cases "
            f"{_counted(found.cases)} and the controls {_counted(found.controls) or '(none)'}."
        )
    return found
