"""The filter that says who takes part. It is parsed, and never run as code."""

import ast
import operator
import re
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from reggnn.cohort import Cohort
from reggnn.errors import InputError, listing, unknown
from reggnn.study.design.columns import SITE_WORDS, labels, named_like
from reggnn.study.design.values import screen

# Quoted text and names, bare names (R's have dots), and the ways that people write logic.
TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|(?<![\w.])[^\W\d][\w.]*|[<>=!]=|&&?|\|\|?|[=~!]""")
SPELLINGS = {"&": "and", "&&": "and", "|": "or", "||": "or", "~": "not", "!": "not", "=": "=="}
WORDS = ("and", "or", "not", "in")
ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
EXAMPLE = """as in "DX == 0 and fd < 0.2" or "site not in ['NYU', 'UM'] and `scan age` >= 18\""""


def _parse(text: str) -> tuple[ast.expr, list[str]]:
    """The filter's tree, in which ``_0`` stands for the first of the names, and so on."""
    names: list[str] = []

    def rewrite(found: re.Match) -> str:
        token = found[0]
        if token[0] in "'\"":
            return repr(token[1:-1])
        if token.lower() in WORDS or not (token[0] in "`_" or token[0].isalpha()):
            return f" {SPELLINGS.get(token, token.lower())} "
        names.append(token.strip("`"))
        return f" _{len(names) - 1} "

    straight = text.translate(str.maketrans("\u2018\u2019\u201c\u201d\n#", "''\"\" #"))
    if "#" in TOKEN.sub("", straight):  # Python would drop the rest as a comment
        raise SyntaxError
    return ast.parse(TOKEN.sub(rewrite, straight).strip(), mode="eval").body, names


@dataclass(frozen=True)
class _Reader:
    """Gives each part of a filter as true, false or, where a value is missing, neither."""

    cohort: Cohort
    names: list[str]
    missing: tuple[str, ...]
    guess: bool

    def truth(self, node: ast.expr) -> pd.Series:
        match node:
            case ast.BoolOp(op=op, values=values):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                return reduce(join, map(self.truth, values))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self.truth(operand)
            case ast.Compare(left=left, ops=ops, comparators=rest):
                links = map(self._compare, [left, *rest[:-1]], ops, rest, strict=True)
                return reduce(operator.and_, links)
        raise SyntaxError

    def _column(self, node: ast.expr) -> pd.Series | None:
        if not isinstance(node, ast.Name):
            return None
        name = self.names[int(node.id[1:])]
        if name.strip().casefold() not in (str(c).strip().casefold() for c in self.cohort.table):
            return None
        is_site = any(named_like(name, words) for words in SITE_WORDS)  # where 99 is a site too
        return screen(self.cohort.column(name), self.missing, self.guess and not is_site).values

    def _constant(self, node: ast.expr) -> Any:
        """A number or text. A bare word that names no column is text."""
        if isinstance(node, ast.Name):
            return self.names[int(node.id[1:])]
        value = ast.literal_eval(node)
        if not isinstance(value, str | int | float):
            raise SyntaxError
        return value

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> pd.Series:
        first, second = self._column(left), self._column(right)
        if first is None and second is None:
            named = [self._constant(each) for each in (left, right) if isinstance(each, ast.Name)]
            raise unknown("column", named[0], self.cohort.table) if named else SyntaxError
        if type(op) in ORDERS:
            return ORDERS[type(op)](self._numbers(first, left), self._numbers(second, right))
        if isinstance(op, ast.Is | ast.IsNot):
            raise SyntaxError
        if first is not None and second is not None:
            equal = labels(first).astype("string") == labels(second).astype("string")
        else:
            column, other = (second, left) if first is None else (first, right)
            listed = other.elts if isinstance(other, ast.List | ast.Tuple | ast.Set) else [other]
            equal = _among(column, [self._constant(each) for each in listed])
        return ~equal if isinstance(op, ast.NotEq | ast.NotIn) else equal

    def _numbers(self, column: pd.Series | None, node: ast.expr) -> Any:
        if column is None:
            if isinstance(value := self._constant(node), str):
                if isinstance(node, ast.Name):
                    raise unknown("column", value, self.cohort.table)
                raise InputError(f"The filter's < and > compare numbers; got {value!r}.")
            return value
        numbers = pd.to_numeric(column, errors="coerce").astype("Float64")
        if (words := column[column.notna() & numbers.isna()]).size:
            raise InputError(
                f"The filter's < and > compare numbers, but {column.name!r} holds "
                f"{listing(words.unique(), 3)}. Correct those cells, or name them in --missing."
            )
        return numbers


def _among(column: Any, wanted: list[Any]) -> pd.Series:
    """Whether each value is one of `wanted`. Text that nobody has is taken for a slip."""
    text, keys = labels(column), labels(pd.Series(wanted, dtype=object))
    for value, key in zip(wanted, keys, strict=True):
        if isinstance(value, str) and not text.eq(key).any():
            raise unknown(f"{column.name} called", value, column.dropna().unique())
    return text.isin(keys).astype("boolean").mask(text.isna())


def meets(cohort: Cohort, where: str, missing: tuple[str, ...], guess: bool) -> np.ndarray:
    """Who meets the filter. Whoever lacks a value that would decide it does not."""
    try:
        tree, names = _parse(where)
        chosen = _Reader(cohort, names, missing, guess).truth(tree)
    except InputError:
        raise
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        raise InputError(
            f"The filter {where!r} cannot be read. Compare columns with numbers or text, and join "
            f"the comparisons with and, or and not, {EXAMPLE}."
        ) from None
    if not chosen.any():
        raise InputError(f"None of the {len(cohort):,} subjects meets the filter {where!r}.")
    return chosen.fillna(False).to_numpy(bool)
