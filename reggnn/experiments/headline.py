"""Tables 2 and 3 at a glance: the figure of the README, the front page and the tables chapter."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from reggnn.experiments.printed import REGIONS, ROW, printed_table
from reggnn.plotting import BLUE, GREEN, GREY, ORANGE, SKY

MODELS = {"reggnn": "RegGNN", "cpm": "CPM", "pna-s": "PNA-S", "pna-v": "PNA-V"}
TICKS = (10, 12, 15, 20, 30, 50, 100)


def _draw_lane(ax: Axes, mae: pd.Series, shift: float, colour: str, label: str) -> None:
    """One source's errors in one task, by model and measure."""
    rows = mae[mae.index.isin(MODELS, level="model")].reset_index()
    x, y = rows["mae"], rows["model"].map(list(MODELS).index) + shift
    everyone = rows["measure"] == "none"
    ax.plot(x[~everyone], y[~everyone], "o", color=colour, ms=3.5, alpha=0.8, mew=0, label=label)
    ax.plot(x[everyone], y[everyone], "D", color=colour, ms=4, mec="black", mew=0.7)


def plot_reproduction(runs: pd.DataFrame, paper: pd.DataFrame) -> np.ndarray:
    """The printed MAEs above the first of the authors' `runs` and `paper`'s: an Axes a task.

    `paper` is that protocol's table from `printed.over_k`, baselines included.
    """
    first = runs.query("run == 1").set_index(["variant", *ROW])["mae"].sort_index()
    ours = paper["mae"].sort_index()
    lanes = {
        "printed": (printed_table()["mae"].sort_index(), ORANGE),
        "authors": (first["released"], BLUE),
        "authors, fitted to the print": (first["fitted"], SKY),
        "paper (the text)": (ours, GREEN),
    }
    figure, axes = plt.subplots(2, 2, figsize=(7, 5.4), sharey=True)
    for ax, task in zip(axes.flat, REGIONS, strict=True):
        for band in range(0, len(MODELS), 2):
            ax.axhspan(band - 0.5, band + 0.5, color="0.95", lw=0)
        for place, (label, (mae, colour)) in enumerate(lanes.items()):
            _draw_lane(ax, mae[task], 0.19 * (place - 1.5), colour, label)
        ax.plot([], [], "D", color="white", mec="black", ms=4, label="no selection")
        ax.axvline(ours[*task, "mean", "none"], color=GREY, ls="--", lw=1, label="training mean")
        ax.axvline(ours[*task, "site", "none"], color=GREY, ls=":", lw=1, label="site alone")
        ax.set_xscale("log")
        limits = ax.get_xlim()
        ax.set_xticks(TICKS, map(str, TICKS))
        ax.minorticks_off()
        ax.set_yticks(range(len(MODELS)), MODELS.values())
        ax.set(title=" ".join(task), xlim=limits, ylim=(len(MODELS) - 0.5, -0.5))
    legend = ax.get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=4, markerscale=1.5)
    figure.supxlabel("Mean absolute error (IQ points, logarithmic)", fontsize="medium")
    return axes
