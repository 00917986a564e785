"""Text files and workbooks as rows of cells."""

import csv
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from reggnn.errors import InputError

Cell = str | float  # only a workbook knows that a cell is a number
Row = Sequence[Cell]
Rows = list[Row]

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PUNCTUATION = re.compile(r"[\W_]")
NO_TABLE = {".xls", ".ods", ".sav", ".dta", ".rds", ".pkl", ".mat", ".npy"}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into an error that names the file."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(
            f"{path.name} cannot be read ({cause}). Check that it is whole and of the type that "
            "its name says, or save it again."
        ) from error


def read_lines(path: Path) -> list[str]:
    """The lines of a text file. Excel's ``sep=`` line is blanked, so that line numbers hold."""
    with reading(path):
        # Cells are no prose, so how natural a reading looks must not count.
        matches = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=float("inf"))
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(
            f"{path.name} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8 (in "
            "Excel, 'CSV UTF-8')."
        )
    if not text.strip():
        raise InputError(f"{path.name} is empty. Export it again, or remove it.")
    lines = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return ["", *lines[1:]] if lines[0].strip('"').startswith("sep=") else lines


def split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    """The cells of each line. The separator " " stands for any run of white space."""
    if separator == " ":
        lines = (line.strip().replace("\t", " ").replace("\xa0", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def count_cells(line: str, separator: str) -> int:
    """How many cells a line has, without the cost of splitting it."""
    return (re.sub(r'"[^"]*"', "", line) if '"' in line else line).count(separator) + 1


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts most of these lines into one number of cells."""
    sample = [line for line in lines if line.strip()]

    def agreement(separator: str) -> int:
        widths = Counter(count_cells(line, separator) for line in sample)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max("\t;,|", key=agreement)
    return best if 2 * agreement(best) >= len(sample) else " "


def read_sheets(path: Path, spaces: bool = True) -> tuple[dict[str, Rows], str]:
    """The rows of each sheet, and the separator. A text file is one sheet without a name.

    A cell may end in white space: stripping all of them would slow a wide table.
    """
    if path.suffix.lower() in NO_TABLE:
        raise InputError(f"Tables must be CSV, TSV or xlsx; save {path.name} as one of those.")
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        with reading(path), warnings.catch_warnings(action="ignore"):  # about styles
            return _workbook(path), ""
    lines = read_lines(path)
    separator = find_separator(lines[:60])
    if separator == " " and not spaces:
        separator = "\t"
    rows: Rows = []
    try:
        for row in split((line.rstrip(" ") + "\n" for line in lines), separator, strict=True):
            rows.append(tuple(row))  # the garbage collector would walk a list again and again
    except csv.Error as error:
        raise InputError(
            f"Line {len(rows) + 1} of {path.name} opens a quote that does not end with its cell. "
            "Close it there, or remove it."
        ) from error
    return {"": rows}, separator


def _workbook(path: Path) -> dict[str, Rows]:
    def load(data_only: bool) -> dict[str, pd.DataFrame]:
        with pd.ExcelFile(path, "openpyxl", engine_kwargs={"data_only": data_only}) as file:
            shown = [s.title for s in file.book.worksheets if s.sheet_state == "visible"]
            return file.parse(shown, header=None, dtype=object, na_filter=False)

    def cell(value: object) -> Cell:
        if isinstance(value, float):
            return "" if pd.isna(value) else value
        return str(value).strip()

    results = load(data_only=True)
    sheets: dict[str, Rows] = {}
    for name, typed in load(data_only=False).items():
        stored = results[name].reindex(typed.index, columns=typed.columns, fill_value="")
        cells = stored.mask(stored == "", typed)  # text that starts with = has no stored result
        sheets[name] = [list(map(cell, row)) for row in cells.to_numpy()]
    return sheets


@lru_cache(maxsize=2**16)
def plain(text: str) -> str:
    """Text without differences of case, width or Unicode form, for comparing only."""
    return unicodedata.normalize("NFKC", text).strip().casefold().replace("−", "-")


def word(text: object) -> str:
    """Only the letters and digits of a name: ``Subject ID`` and ``subject_id`` are alike."""
    return _PUNCTUATION.sub("", plain(str(text)))
