"""The subgroups for which a study reports errors."""

import pandas as pd

from reggnn.cohort import Cohort
from reggnn.errors import InputError
from reggnn.study.design.classes import CONTROL
from reggnn.study.design.columns import first_spelling, is_quantity
from reggnn.study.design.values import screen

MOST = 50  # subgroups of one column


def _quartiles(values: pd.Series) -> pd.Categorical:
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    quarters = numbers.groupby(pd.qcut(numbers, 4, labels=False, duplicates="drop"))
    names = quarters.agg(lambda own: f"{own.min():.4g} to {own.max():.4g}")
    return pd.Categorical(quarters.ngroup().map(dict(enumerate(names))), names.unique())


def _categories(values: pd.Series) -> pd.Categorical:
    """Categories as first spelled. The controls come first or, without any, the largest."""
    names = first_spelling(values)
    by_size = names.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    return pd.Categorical(
        names, sorted(by_size, key=lambda name: not CONTROL.fullmatch(name.upper()))
    )


def read_subgroups(
    cohort: Cohort, name: str, missing: tuple[str, ...], guess: bool
) -> pd.Categorical:
    """Each subject's subgroup, if any: a category, or a quantity's quartile.

    The first category is the one that the others are compared with.
    """
    values = screen(cohort.column(name), missing, guess).values
    groups = _quartiles(values) if is_quantity(values) else _categories(values)
    if not 1 < len(groups.categories) <= MOST:
        raise InputError(
            f"Subgroups need a column with 2 to {MOST} values among those who take part; {name!r} "
            f"has {len(groups.categories)}."
        )
    return groups
