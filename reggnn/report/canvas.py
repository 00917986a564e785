"""What the report's figures share: their look, and how they reach the page."""

import base64
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from reggnn import plotting
from reggnn.plotting import GREY, PIXELS_PER_INCH

WIDTH = 6.6  # inches


class Picture(NamedTuple):
    """An SVG as a data URL, the name of its file, and its width on the page."""

    url: str
    name: str
    width: int


@contextmanager
def report_style() -> Iterator[None]:
    """The book's look, with labels as plain text, leaving the caller's settings as they were."""
    with mpl.rc_context(), warnings.catch_warnings():
        plotting.use_style()
        mpl.rcParams.update({"text.parse_math": False, "text.usetex": False})
        mpl.rcParams.update({"svg.hashsalt": "reggnn", "svg.fonttype": "path"})
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the names in full
        yield


def short(name: object, most: int = 24) -> str:
    """A name on one line, cut in the middle to fit an axis."""
    text = "".join(filter(str.isprintable, " ".join(str(name).split())))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def legend(ax: Axes) -> None:
    """A legend in one row above the axes."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0.2)


def dot_plot(names: list[str], label: str) -> tuple[Figure, Axes]:
    """Empty axes with a line for each name, the first at the top."""
    figure = Figure((WIDTH, 1.3 + 0.24 * len(names)))
    ax = figure.subplots()
    ax.set_yticks(range(len(names)), [short(name, 30) for name in names])
    ax.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
    return figure, ax


@dataclass(frozen=True)
class Canvas:
    """Where one part of a report draws. The `prefix` sets its files and anchors apart."""

    simulated: bool
    prefix: str = ""
    draws: bool = True

    def picture(self, draw: Callable[[], Figure], suffix: str = "") -> Picture:
        """The figure that a function draws, named after it."""
        figure, svg = draw(), BytesIO()
        if self.simulated:
            figure.suptitle("Simulated data", x=0.99, ha="right", color=GREY, size="medium")
        # With a layout engine, saving would draw the whole figure twice.
        ConstrainedLayoutEngine().execute(figure)
        with mpl.rc_context({"figure.constrained_layout.use": False}):
            figure.set_layout_engine(None)
        figure.savefig(svg, format="svg", dpi=2 * PIXELS_PER_INCH, metadata={"Date": None})
        return Picture(
            url="data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode(),
            name=f"{self.prefix}{draw.__name__}{suffix}",
            width=round(figure.get_figwidth() * PIXELS_PER_INCH),
        )
