"""Which columns of the table hold sites, families and persons, however they are spelled."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reggnn.cohort import Cohort
from reggnn.errors import InputError
from reggnn.options import NONE
from reggnn.study.settings import Settings

FAMILY_SIZE = 8  # groups that typically hold more people are sites, not families
FEW_LEVELS = 12  # whole numbers with no more values than this are categories

WHOLE = re.compile(r"^(-?\d+)\.0$")
_ID = r"(id|ids|no|nr|num|number|key|code|label|name|guid)"
# From the surest spelling down. Each is matched against one word of a column's name.
SITE_WORDS = [
    re.compile(rf"(study|scan|scanning|acq|acquisition|imaging|mri|data)?{word}s?{_ID}?")
    for word in ("site", "(centre|center|institution|hospital|clinic)", "(scanner|device\\w*)")
]
FAMILY_WORDS = [
    re.compile(rf"(rel)?{word}{_ID}?")
    for word in ("(family|fam|pedigree|household|sibship|fid)", "(mother|father|(twin)?pair)")
]
PERSON_WORDS = [
    re.compile(rf"(src)?(participant|subject|subj|sub|patient|person|individual|[eipr]id){_ID}?")
]
# A name with one of these words measures something of a site, as time_in_scanner does.
MEASURED = re.compile(
    "age|mean|avg|median|sd|time|years?|days?|date|distance|score|rating|size|count|n|is|has|"
    "anxiety|noise|sleep|asleep|stay|visits|comfort|lesion|tumou?r|injury|pain|motion|fd"
)
AGE = re.compile(r"\d*age\d*|age(at|in|years|months|yrs)\w*|(scan|interview|mri)age")
MOTION = re.compile(r"motion|movement|(mean|max|avg)?(fd|rms|dvars)(mean|max)?|relrms|displacement")


@dataclass(frozen=True)
class Roles:
    """The table's own name for each column that a study uses."""

    target: str | None
    confounds: tuple[str, ...]
    groups: str | None
    site: str | None
    family: str | None
    person: str | None
    stratify: str | None
    by: tuple[str, ...] = ()

    @property
    def used(self) -> set[str]:
        """Every one of those columns that bears on the test."""
        single = (self.target, self.groups, self.site, self.family, self.person, self.stratify)
        return {*self.confounds, *filter(None, single)}


def words(name: object) -> list[str]:
    """The words of a name: ``Site ID``, ``site_id`` and ``SiteID`` all give site and id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def named_like(name: object, pattern: re.Pattern) -> bool:
    """Whether a word of the name fits."""
    return any(map(pattern.fullmatch, words(name)))


def labels(values: pd.Series) -> pd.Series:
    """Categories as text, so that 1 and 1.0, or "NYU" and "nyu ", are one."""
    codes, distinct = pd.factorize(values.astype(str))
    spelled = [WHOLE.sub(r"\1", text.strip()).upper() or None for text in distinct]
    return pd.Series(
        np.array([*spelled, None], dtype=object)[codes], values.index, "str", values.name
    )


def first_spelling(values: pd.Series) -> pd.Series:
    """Each value as the table first spells its category, and NaN where it has none."""
    spelled = values.astype(str).str.strip().str.replace(WHOLE, r"\1", regex=True)
    return spelled.groupby(labels(values).to_numpy()).transform("first")


def is_quantity(values: pd.Series) -> bool:
    """Whether a column is mostly numbers, other than whole numbers with a few levels."""
    known = values.dropna()
    numbers = pd.to_numeric(known, errors="coerce").dropna().astype(float)
    if 2 * len(numbers) <= len(known):
        return False
    few = numbers.nunique() <= max(2, min(FEW_LEVELS, len(numbers) // 5))
    return not (few and len(numbers) == len(known) and (numbers % 1 == 0).all())


def _group_sizes(values: pd.Series) -> np.ndarray:
    """The size of each row's group; empty where the column holds fractions, not labels."""
    if values.dtype.kind == "f" and (values.dropna() % 1 != 0).any():
        return np.array([])
    text = labels(values).dropna()
    return text.map(text.value_counts()).to_numpy()


def _holds_sites(name: str, values: pd.Series) -> bool:
    sizes = _group_sizes(values)
    if not len(sizes) or named_like(name, MEASURED):
        return False
    return np.median(sizes) > 2 or (sizes.max() > 1 and _is_an_id(name))


def _is_an_id(name: str) -> bool:
    """``family`` and ``rel_family_id`` are; ``family_income`` and ``subject_age`` are not."""
    *before, last = words(name)
    return not before or bool(re.fullmatch(rf"{_ID}|(family|fam|subject|pair){_ID}?", last))


def _holds_small_groups(name: str, values: pd.Series) -> bool:
    """Whether this is an ID that repeats, with many more values than a category would have."""
    sizes = _group_sizes(values)
    groups = round((1 / sizes).sum())
    many = groups > FEW_LEVELS or (groups > 2 and np.median(sizes) <= FAMILY_SIZE)
    return _is_an_id(name) and many and sizes.max() > 1


def _find(
    cohort: Cohort,
    patterns: list[re.Pattern],
    fits: Callable[[str, pd.Series], bool],
    taken: set[str | None],
) -> str | None:
    """The column with the surest and then the shortest name, of those whose values fit."""
    # One search of each whole name spares splitting a biobank's thousands into words.
    anywhere = re.compile("|".join(pattern.pattern for pattern in patterns), re.IGNORECASE)
    names = [name for name in cohort.table if name not in taken and anywhere.search(str(name))]
    for pattern in patterns:
        for name in sorted(names, key=lambda name: len(words(name))):
            if named_like(name, pattern) and fits(name, cohort.table[name]):
                return name
    return None


def find_roles(cohort: Cohort, settings: Settings) -> Roles:
    """The columns that the settings name, and those that they leave to be found."""

    def own(name: str | None) -> str | None:
        return str(cohort.column(name).name) if name else None

    target = own(str(settings.target or ""))
    taken = {target}

    def given_or_found(
        said: str | None, patterns: list[re.Pattern], fits: Callable[[str, pd.Series], bool]
    ) -> str | None:
        if said and said.lower() == NONE:
            return None
        name = own(said) or _find(cohort, patterns, fits, taken)
        taken.add(name)
        return name

    site = given_or_found(settings.site, SITE_WORDS, _holds_sites)
    family = given_or_found(settings.family, FAMILY_WORDS, _holds_small_groups)
    person = given_or_found(settings.person, PERSON_WORDS, _holds_small_groups)
    if not (person or settings.person):
        bare = [name for name in cohort.table if str(name).lower() == "id" and name not in taken]
        person = next((n for n in bare if _holds_small_groups(n, cohort.table[n])), None)
    confounds = tuple(dict.fromkeys(str(own(name)) for name in settings.confounds))
    groups = own(settings.groups)
    by = tuple(dict.fromkeys(str(own(name)) for name in settings.by))
    if target and target in (*confounds, groups, site, family, person, *by):
        raise InputError(
            f"The target {target!r} cannot also be a confound, the groups, the site, the family, "
            "the person or a column of subgroups."
        )
    return Roles(target, confounds, groups, site, family, person, own(settings.stratify), by)
