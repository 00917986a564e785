"""Imports flow one way, in the package and within a study."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import reggnn

# Each module, or package, may import itself and those on earlier lines. "" is the package's root.
PACKAGE_LAYERS = [
    {""},
    {"compiled", "errors", "home", "threads"},
    {"memory", "options", "prose"},
    {"cohort"},
    {"geometry", "centrality"},
    {"measures"},
    {"gaps"},
    {"selection"},
    {"features"},
    {"models"},
    {"io"},
    {"datasets"},
    {"study"},
    {"plotting"},
    {"report", "experiments", "book"},
    {"reporter"},
    {"cli"},
    {"__main__"},
]
STUDY_LAYERS = [
    {""},
    {"settings", "statistics", "files"},
    {"protocols", "rows"},
    {"models"},
    {"design"},
    {"scoring", "calibration"},
    {"saved"},
    {"fitting", "curve"},
    {"inference"},
    {"storage"},
    {"results", "check"},
    {"stored"},
    {"conduct", "validation", "newcomers"},
    {"survey"},
    {"evaluate"},
]
PACKAGE = Path(reggnn.__file__).parent


def name_of(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


SOURCES = {name_of(path): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


def imports(tree):
    """Every module imported, inside functions too. A public name stands for its home."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                assert alias.name != "reggnn", "its attributes would import modules unseen"
                yield alias.name
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            for alias in node.names:
                public = node.module == "reggnn" and reggnn._HOMES.get(alias.name)
                full = f"{node.module}.{public or alias.name}"
                yield full if full in SOURCES else node.module


GRAPH = {name: set(imports(tree)) for name, tree in SOURCES.items()}


@pytest.mark.parametrize(
    ("package", "layers"), [("reggnn", PACKAGE_LAYERS), ("reggnn.study", STUDY_LAYERS)]
)
def test_nothing_imports_from_below(package, layers):
    rank = {name: number for number, layer in enumerate(layers) for name in layer}
    inside = (name for name in SOURCES if f"{name}.".startswith(f"{package}."))
    part = {name: name[len(package) + 1 :].partition(".")[0] for name in inside}
    assert set(part.values()) == rank.keys()
    for module, here in part.items():
        for other in GRAPH[module] & part.keys():
            allowed = part[other] == here or rank[part[other]] < rank[here]
            assert allowed, f"{module} imports {other}"


def test_there_is_no_cycle():
    assert SOURCES.keys() <= set(TopologicalSorter(GRAPH).static_order())


def test_the_library_imports_no_oracle():
    used = {name.split(".")[0] for imported in GRAPH.values() for name in imported}
    assert "torch" in used and not used & {"morphomatics", "jax", "networkx", "tests"}


def test_every_public_name_loads():
    assert [getattr(reggnn, name).__name__ for name in reggnn.__all__] == reggnn.__all__
