"""Which column of the table holds the IDs, and where in each file's name they stand."""

from dataclasses import dataclass
from functools import cached_property

from reggnn.errors import InputError, listing, unknown
from reggnn.io.formats.numbers import is_number
from reggnn.io.formats.text import word
from reggnn.io.ids import ID_NAME, PERSON_NAME, VISIT_NAMES, Name, spellings
from reggnn.io.subjects.table import Table, check_header


@dataclass(frozen=True, eq=False)
class IdColumn:
    """A column that could hold IDs."""

    table: Table
    at: int

    @property
    def name(self) -> str:
        """The column's name, as the table spells it."""
        return self.table.header[self.at]

    @cached_property
    def ids(self) -> list[Name]:
        """Each row's ID."""
        return [Name.parse(text) for text in self.table.text(self.at)]

    @cached_property
    def row_of(self) -> dict[str, int]:
        """A row for each person."""
        return {name.person: row for row, name in enumerate(self.ids) if name.text}

    @property
    def counts_rows(self) -> bool:
        """Whether the column does no more than number the rows."""
        texts = [name.text for name in self.ids if name.text]
        return any(texts == [str(i + start) for i in range(len(texts))] for start in (0, 1))

    @property
    def is_doubtful(self) -> bool:
        """Whether a match could be chance: it is not called an ID, or is an ``id`` that counts."""
        called = self.table.words[self.at]
        return not PERSON_NAME.fullmatch(called) and (
            self.counts_rows or not ID_NAME.fullmatch(called)
        )


@dataclass(frozen=True, eq=False)
class Match:
    """A column, and one way to find the key of a person in each scan's name."""

    column: IdColumn
    people: list[str]

    @cached_property
    def count(self) -> int:
        """How many people are on both sides."""
        return len(self.column.row_of.keys() & self.people)

    @property
    def rows(self) -> list[int | None]:
        """A row for each scan."""
        return [self.column.row_of.get(person) for person in self.people]

    def allows(self, scan: int, row: int | None) -> bool:
        """Whether this match has no row for a scan, or has that scan's person in `row`."""
        person = self.people[scan]
        if person not in self.column.row_of:
            return True
        return row is not None and self.column.ids[row].person == person


def named_columns(table: Table, id_column: str | None) -> list[IdColumn]:
    """The columns that the user or the header calls IDs, from the likeliest down."""
    if id_column is None:
        places = table.columns_called(PERSON_NAME) + table.columns_called(ID_NAME)
    else:
        places = [at for at, name in enumerate(table.header) if name == id_column]
        places = places or [at for at, name in enumerate(table.words) if name == word(id_column)]
    return [IdColumn(table, at) for at in dict.fromkeys(places)]


def listed_people(tables: list[Table], id_column: str | None) -> frozenset[str]:
    """Everyone whom the table seems to list."""
    columns = [c for t in tables for c in named_columns(t, id_column) or [IdColumn(t, 0)]]
    return frozenset(person for column in columns for person in column.row_of)


def _unnamed_columns(table: Table) -> list[IdColumn]:
    """Columns of text, and a first column that does more than count the rows."""
    named = table.columns_called(ID_NAME)

    def is_text(at: int) -> bool:
        return not any(map(is_number, top := table.text(at, 20))) and any(top)

    first = [] if IdColumn(table, 0).counts_rows else [0]
    places = dict.fromkeys([*first, *filter(is_text, range(min(len(table.header), 500)))])
    return [IdColumn(table, at) for at in places if at not in named]


def _candidates(names: list[Name], tables: list[Table], id_column: str | None) -> list[Match]:
    """Matches with the best-named columns and, while those match few, with the lesser ones."""
    named = [column for table in tables for column in named_columns(table, id_column)]
    if id_column is not None and not named:
        raise unknown("column", id_column, tables[0].header)
    ranks = [named]
    if id_column is None:
        persons = [column for column in named if PERSON_NAME.fullmatch(word(column.name))]
        unnamed = [column for table in tables for column in _unnamed_columns(table)]
        ranks = [persons, [column for column in named if column not in persons], unnamed]
    ways, matches = list(spellings(names)), []
    for columns in ranks:
        matches += [Match(column, people) for column in columns for people in ways]
        best = max(matches, key=lambda match: match.count, default=None)
        if best and _is_convincing(best, names):
            break
    return matches


def _is_convincing(match: Match, names: list[Name]) -> bool:
    """Whether to look no further. Where people repeat unmarked, a column may name their scans."""
    column = match.column
    repeats = len(column.row_of) < sum(bool(name.text) for name in column.ids)
    marked = any(column.table.columns_called(pattern) for pattern in VISIT_NAMES.values())
    return not column.is_doubtful and not _are_few(match, names) and (marked or not repeats)


def _are_few(match: Match, names: list[Name]) -> bool:
    """Whether under half of the shorter side is matched."""
    return 2 * match.count < min(len({name.stem for name in names}), len(match.column.row_of))


def find_match(names: list[Name], tables: list[Table], id_column: str | None) -> Match:
    """The sheet, its ID column and each file's ID: the choice under which most people match."""
    matches = _candidates(names, tables, id_column)
    best = max(matches, key=lambda match: match.count, default=None)
    if best is None or not best.count:
        raise _no_match(names, tables[0], best.column if best else None)
    doubtful = id_column is None and best.column.is_doubtful
    for rival in matches:
        better_named = doubtful and rival.count and not rival.column.is_doubtful
        if rival.count == best.count or (better_named and rival.column.table is best.column.table):
            _refuse_rival(best, rival, names)
    if doubtful and _are_few(best, names):
        raise InputError(
            f"Column {best.column.name!r} of {best.column.table.name} matches only {best.count} "
            "of the connectomes, which could be chance. If it does hold the IDs, pass "
            f'--id-column "{best.column.name}".'
        )
    return best


def _no_match(names: list[Name], table: Table, column: IdColumn | None) -> InputError:
    check_header(table)
    cause = f"{table.name} has no ID column among {listing(table.header, 10)}"
    if column:
        ids = listing((name.text for name in column.ids), 3)
        cause = f"column {column.name!r} of {column.table.name} has {ids}"
    remedy = "Name the column of IDs with --id-column, or write the IDs alike."
    if len(names) == 1:
        remedy += (
            " The file was read as one scan; a stack needs a triangle or a whole matrix a row, "
            "and no other column than the IDs."
        )
    return InputError(
        f"No ID matches: the connectomes are {listing((name.text for name in names), 3)}, but "
        f"{cause}. {remedy}"
    )


def _refuse_rival(best: Match, rival: Match, names: list[Name]) -> None:
    """Refuse where a match that is as good would give some scan another row."""
    ours, theirs = best.column, rival.column
    if theirs.table is not ours.table:
        if theirs.table.rows != ours.table.rows:
            raise InputError(
                f"Sheets {ours.table.sheet!r} and {theirs.table.sheet!r} of {ours.table.name} "
                "both list these subjects. Save the right one as its own file."
            )
        return
    if all(map(rival.allows, range(len(names)), best.rows, strict=True)):
        return
    if theirs.at != ours.at:
        raise InputError(
            f"Columns {ours.name!r} and {theirs.name!r} of {ours.table.name} both match the "
            f'files, but differently. Pass --id-column "{ours.name}" or '
            f'--id-column "{theirs.name}".'
        )
    for name, one, two in zip(names, best.people, rival.people, strict=True):
        is_part = two.isdigit() and two in one and not one.isdigit()  # A7 is better than its 7
        if one != two and {one, two} <= ours.row_of.keys() and not name.subject and not is_part:
            raise InputError(
                f"{name.text} could be subject {one} or {two}. Put sub- before the ID in the "
                "files' names."
            )
