"""Options as the fields of a frozen dataclass, each declared once with its kind and its help.

The command line, the report notebook, the docstrings and ``run.json`` all read those fields. This
module imports nothing heavy, so that ``reggnn --help`` is instant.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

from reggnn.errors import InputError, unknown


class Kind(NamedTuple):
    """What an option's value is: its word in the usage, and how it is read."""

    word: str
    read: Callable[[str, Any], Any]  # from the option's name and what was given
    is_list: bool = False  # with commas; given twice, it holds both
    repeats: bool = False  # given twice, it has two values, whatever commas they hold


class Option(NamedTuple):
    """A declared option. One that is not `recorded` changes no result."""

    name: str
    default: Any
    kind: Kind
    help: str
    recorded: bool

    @property
    def flag(self) -> str:
        """As the command line spells it."""
        return "--" + self.name.replace("_", "-")


def read_names(name: str, value: Any) -> tuple[str, ...]:
    """Names without repeats, from a list or from text with commas."""
    listed = isinstance(value, Iterable) and not isinstance(value, str)
    parts = (str(part).strip() for part in (value if listed else str(value).split(",")))
    return tuple(dict.fromkeys(filter(None, parts)))


def whole(least: int) -> Kind:
    """Whole numbers from `least` up."""

    def read(name: str, value: Any) -> int:
        if not re.fullmatch("-?[0-9]{1,9}", str(value)) or int(value) < least:
            raise InputError(f"{name} must be a whole number, {least} or more; got {value!r}.")
        return int(value)

    return Kind("N", read)


def text(word: str) -> Kind:
    """One name or path. A number counts as its text, since a column may be called 2024."""

    def read(name: str, value: Any) -> str | None:
        if isinstance(value, list | tuple | set):
            raise InputError(f"{name} takes one value; got {len(value)}.")
        return str(value) or None

    return Kind(word, read)


def each_of(word: str) -> Kind:
    """One name or path, or a list of them. A comma is part of its name."""

    def read(name: str, value: Any) -> tuple[str, ...]:
        return tuple(filter(None, map(str, value if isinstance(value, list | tuple) else [value])))

    return Kind(word, read, repeats=True)


def one_of(*choices: str) -> Kind:
    """One of a few words."""

    def read(name: str, value: Any) -> str:
        if value not in choices:
            raise unknown(name, value, choices)
        return value

    return Kind("NAME", read)


def _read_flag(name: str, value: Any) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise InputError(f"{name} must be True or False; got {value!r}.")
    return str(value).lower() == "true"


NONE = "none"  # said of a column, a code or a file: there is none, and none is to be looked for
FLAG = Kind("", _read_flag)
NAMES = Kind("LIST", read_names, is_list=True)
COLUMN = text("COLUMN")


def option(kind: Kind, help: str, default: Any = None, recorded: bool = True) -> Any:
    """Declare a field of `Options`."""
    return field(default=default, metadata={"kind": kind, "help": help, "recorded": recorded})


@dataclass(frozen=True)
class Options:
    """A set of options, each read and checked on construction. None stands for the default."""

    def __post_init__(self) -> None:
        for each in self.options():
            given = getattr(self, each.name)
            value = each.default if given is None else each.kind.read(each.name, given)
            object.__setattr__(self, each.name, value)

    @classmethod
    def options(cls) -> list[Option]:
        """The declarations, in order."""
        return [Option(each.name, each.default, **each.metadata) for each in fields(cls)]

    @classmethod
    def pick(cls, values: dict[str, Any]) -> Self:
        """From those of the `values` that are options of this set."""
        return cls(**{each.name: values.get(each.name) for each in cls.options()})

    @classmethod
    def refuse_unknown(cls, names: Iterable[str], known: Iterable[str] = ()) -> None:
        """Raise as a function does for a keyword that is not `known`, or by default no option."""
        known = list(known) or [each.name for each in cls.options()]
        if strange := set(names).difference(known):
            raise TypeError(str(unknown("option", strange.pop(), known)))

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults, with lists as lists."""
        own = {each.name: getattr(self, each.name) for each in self.options()}
        kept = (each.name for each in self.options() if own[each.name] != each.default)
        return {k: list(own[k]) if isinstance(own[k], tuple) else own[k] for k in kept}

    def arguments(self) -> list[str]:
        """Those of the given options that bear on results, as the command line takes them."""
        given, words = self.given(), []
        for each in self.options():
            if each.recorded and (value := given.get(each.name)) is not None:
                values = value if isinstance(value, list) else [value]
                values = list(value.values()) if isinstance(value, dict) else values
                texts = values if each.kind.repeats else [",".join(map(str, values))]
                words += [each.flag if each.kind is FLAG else f"{each.flag}={t}" for t in texts]
        return words

    @classmethod
    def keywords_of[Function: Callable](cls, function: Function) -> Function:
        """Show the options in the signature and the docstring of a function with ``**options``."""
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
            for each in cls.options()
            if each.name not in signature.parameters
        ]
        entries = (
            f"{each.name}\n{textwrap.indent(textwrap.fill(each.help, 92), '    ')}"
            for each in cls.options()
        )
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), *entries])
        vars(function)["__signature__"] = signature.replace(parameters=named + keywords)
        return function


@dataclass(frozen=True, kw_only=True)
class Source(Options):
    """Where a cohort comes from."""

    cohort: tuple[str, ...] = option(
        Kind("NAME", read_names, is_list=True),
        "A cohort by name, in place of your files: simulated, paper-nt, paper-asd, abide or "
        "abide-cc200. The real ones are downloaded once. Name the last two for both atlases.",
        default=(),
    )
    connectomes: tuple[str, ...] = option(
        each_of("PATH"),
        "A folder or quoted glob with a file a scan, or one stack. Give it again, or a list, for "
        "other atlases, pipelines or tasks of the same people.",
        default=(),
    )
    table: str | None = option(text("FILE"), "The subject table: CSV, TSV or xlsx.")
    id_column: str | None = option(
        COLUMN, "The table's column of IDs, where its name does not give it away."
    )
    atlas: tuple[str, ...] = option(
        each_of("FILE"),
        "A table of the regions' names, MNI coordinates and networks, or aal116 or cc200. Give one "
        "for all the connectomes, or one (or none) for each.",
        default=(),
    )
    kind: tuple[str, ...] = option(
        each_of("WORDS"),
        "What the files hold, such as fisher-z. Give it only where an error asks for it: once for "
        "all the connectomes, or once (or none) for each.",
        default=(),
    )
