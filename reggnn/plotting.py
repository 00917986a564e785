"""Figures in one style. Each ``plot_`` function draws on an Axes, or a new one, and returns it."""

import warnings
from html import escape
from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from reggnn.errors import InputError
from reggnn.study.statistics import wilson

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442")
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW = PALETTE
GREY = "#666666"  # baselines and chance
DIVERGING, SEQUENTIAL = "RdBu_r", "cividis"
PIXELS_PER_INCH = 96


def use_style() -> None:
    """Give later figures the book's look. They are opaque white, so a dark page can show them."""
    # Importing tqdm.auto, as dependencies do, asks notebooks for widgets that nothing here uses.
    warnings.filterwarnings("ignore", "IProgress not found")
    sns.set_theme(
        style="ticks",
        palette=list(PALETTE),
        font="DejaVu Sans",
        font_scale=0.88,
        rc={
            "figure.figsize": (7, 3.4),
            "figure.constrained_layout.use": True,
            "savefig.facecolor": "white",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "image.cmap": SEQUENTIAL,
        },
    )


def show(caption: str, *, alt: str) -> None:
    """In a notebook, display and close the current figure. The book numbers its plain-text caption.

    `alt` says what the figure looks like, for readers who cannot see it.
    """
    from IPython.display import HTML, Image, display

    figure, png = plt.gcf(), BytesIO()
    figure.savefig(png, format="png", dpi=2 * PIXELS_PER_INCH)
    plt.close(figure)
    display(Image(png.getvalue(), width=round(figure.get_figwidth() * PIXELS_PER_INCH), alt=alt))
    display(HTML(f'<p class="figure-caption">{escape(caption)}</p>'))


def _axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return plt.subplots(figsize=size)[1] if ax is None else ax


def plot_connectome(
    matrix: ArrayLike,
    *,
    limit: float | None = None,
    label: str | None = "Pearson r",
    ax: Axes | None = None,
) -> Axes:
    """A (d, d) matrix, blue below 0 and red above, to ± `limit` (its largest edge by default).

    `label` names the colour bar; None leaves it out.
    """
    ax, values = _axes(ax, (4.4, 3.6)), np.asarray(matrix, dtype=float)
    limit = limit or np.abs(np.triu(values, 1)).max() or 1
    image = ax.imshow(values, cmap=DIVERGING, vmin=-limit, vmax=limit, interpolation="nearest")
    ax.set(xlabel="Region", ylabel="Region")
    if label:
        ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.05, 1)), label=label)
    return ax


def _coordinates(regions: pd.DataFrame | None) -> np.ndarray:
    if regions is None or not {"x", "y", "z"} <= set(regions):
        raise InputError(
            "A brain figure needs the regions' MNI coordinates, and this cohort has none. "
            "Load it with an atlas that has the columns x, y and z."
        )
    return regions[["x", "y", "z"]].to_numpy(dtype=float)


def _strongest(values: np.ndarray, top: int | None) -> np.ndarray:
    order = np.argsort(-np.abs(values), kind="stable")
    return order[values[order] != 0][:top]


def _brain_axes(ax: Axes | None, limit: float, label: str | None) -> Axes:
    ax = _axes(ax, (7, 2.6))
    ax.set_axis_off()
    if label:
        scale = plt.cm.ScalarMappable(plt.Normalize(-limit, limit), DIVERGING)
        ax.figure.colorbar(scale, ax=ax, label=label, shrink=0.7, fraction=0.04, pad=0.02)
    return ax


def plot_regions(
    values: ArrayLike,
    regions: pd.DataFrame | None,
    *,
    top: int | None = None,
    label: str | None = "Weight",
    ax: Axes | None = None,
) -> Axes:
    """A value a region on a glass brain: the `top` largest in magnitude, or all but zeros.

    `regions` is `Cohort.regions`.
    """
    from nilearn.plotting import plot_markers

    where, weights = _coordinates(regions), np.asarray(values, dtype=float)
    shown, limit = _strongest(weights, top), np.abs(weights).max() or 1
    ax = _brain_axes(ax, limit, label)
    plot_markers(
        weights[shown],
        where[shown],
        node_size=12 + 70 * np.abs(weights[shown]) / limit,
        node_cmap=DIVERGING,
        node_vmin=-limit,
        node_vmax=limit,
        alpha=1,
        node_kwargs={"edgecolors": GREY, "linewidths": 0.5},
        colorbar=False,
        axes=ax,
    )
    return ax


def plot_edges(
    matrix: ArrayLike,
    regions: pd.DataFrame | None,
    *,
    top: int | None = 50,
    label: str | None = "Weight",
    ax: Axes | None = None,
) -> Axes:
    """The `top` strongest edges of a symmetric (d, d) matrix on a glass brain.

    `regions` is `Cohort.regions`. For a boolean matrix, leave out the colour bar with label=None.
    """
    from nilearn.plotting import plot_connectome as draw

    where, upper = _coordinates(regions), np.triu(np.asarray(matrix, dtype=float), 1)
    kept, shown = np.zeros_like(upper), _strongest(upper.ravel(), top)
    kept.flat[shown] = upper.flat[shown]
    kept, limit = kept + kept.T, np.abs(upper).max() or 1
    ax = _brain_axes(ax, limit, label)
    draw(
        kept,
        where,
        node_color=GREY,
        node_size=np.where(kept.any(axis=0), 12, 0),
        edge_cmap=DIVERGING,
        edge_vmin=-limit,
        edge_vmax=limit,
        edge_kwargs={"linewidth": 1.3},
        colorbar=False,
        axes=ax,
    )
    return ax


def plot_errors(
    errors: pd.Series,
    baseline: float,
    *,
    unit: str,
    site: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each model's mean absolute error, against the training mean's as a dashed line.

    `site`, the error of site alone, gets a dotted one.
    """
    ax = _axes(ax, (7, 1.2 + 0.32 * len(errors)))
    rows = np.arange(len(errors))
    ax.axvline(baseline, color=GREY, linestyle="--", label="training mean")
    if site is not None:
        ax.axvline(site, color=GREY, linestyle=":", label="site alone")
    ax.hlines(rows, baseline, errors, color=SKY)
    ax.plot(errors, rows, "o", color=BLUE)
    ax.set_yticks(rows, errors.index.astype(str))
    ax.set(xlabel=f"Mean absolute error ({unit})", ylim=(len(errors) - 0.4, -0.6))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, ncols=2)
    return ax


def plot_predictions(
    observed: ArrayLike, predicted: ArrayLike, *, unit: str, ax: Axes | None = None
) -> Axes:
    """Predicted against observed scores, with the diagonal on which a perfect model would lie."""
    ax = _axes(ax, (3.8, 3.6))
    ax.scatter(observed, predicted, s=14, color=BLUE, alpha=0.7, linewidths=0)
    ends = min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim())
    ax.plot(ends, ends, color=GREY, linewidth=1)
    ax.set(xlabel=f"Observed ({unit})", ylabel=f"Predicted ({unit})", xlim=ends, ylim=ends)
    return ax


def _unit_square(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    ax = _axes(ax, (3.8, 3.6))
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle=":")
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax


def plot_roc(
    observed: ArrayLike,
    predicted: ArrayLike,
    *,
    label: str,
    colour: str = BLUE,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve of probabilities, for subjects who are cases (1) or controls (0)."""
    from sklearn.metrics import roc_curve

    ax = _unit_square(ax, "Controls called cases", "Cases found")
    ax.plot(*roc_curve(observed, predicted)[:2], color=colour, label=label)
    ax.legend(loc="lower right")
    return ax


def plot_calibration(observed: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The share of cases against their probability, in up to ten groups of like size.

    Each has its 95% Wilson interval. Calibrated probabilities lie on the diagonal.
    """
    ax = _unit_square(ax, "Predicted probability", "Share of cases")
    # Ties are broken at random, since a table is often sorted by class.
    pairs = np.random.default_rng(0).permutation(np.c_[predicted, observed])
    pairs = pairs[np.argsort(pairs[:, 0], stable=True)]
    groups = np.array_split(pairs, np.clip(len(pairs) // 20, 2, 10))
    x, share = np.transpose([group.mean(axis=0) for group in groups])
    ax.vlines(x, *wilson(share, 1.96**2 / len(groups[0])), color=SKY)
    ax.plot(x, share, "o", color=BLUE)
    return ax
