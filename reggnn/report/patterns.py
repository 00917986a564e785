"""What the report shows of one set's pattern: its networks, and the edges that hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reggnn import plotting
from reggnn.report.canvas import WIDTH, short
from reggnn.study.inference.verdict import LEVEL
from reggnn.study.results import Results

PATTERN = "Pattern (r per SD)"
STABLE = 0.5
MOST_NAMED = 30  # networks whose names fit on an axis


@dataclass(frozen=True)
class SetPattern:
    """The lines of the three tables that belong to one set of connectomes."""

    name: str | None  # None where the cohort has one set
    edges: pd.DataFrame
    regions: pd.DataFrame
    networks: pd.DataFrame
    most_edges = 50  # on the glass brain

    @classmethod
    def each_of(cls, study: Results) -> list[SetPattern]:
        """One for each set that the verdict's model uses."""
        tables = study.edges, study.regions, study.networks
        if "source" not in study.regions:
            return [cls(None, *tables)]
        return [
            cls(name, *(table[table["source"] == name] for table in tables))
            for name in study.regions["source"].unique()
        ]

    @property
    def evidence(self) -> str | None:
        """The column by which edges are judged. Formats 1 and 2 have neither."""
        known = self.edges.dropna(axis=1, how="all")
        return next((name for name in ("p_adjusted", "stability") if name in known), None)

    @cached_property
    def holding(self) -> pd.DataFrame:
        """The edges that survive or, without p, that are stable; the surest first."""
        if self.evidence == "p_adjusted":
            kept = self.edges[self.edges["p_adjusted"] < LEVEL]
            return kept.sort_values(["p_adjusted", "stability"], ascending=[True, False])
        if self.evidence == "stability":
            kept = self.edges[self.edges["stability"] >= STABLE]
            return kept.sort_values("stability", ascending=False, kind="stable")
        return self.edges

    @property
    def surviving_networks(self) -> pd.DataFrame:
        """The pairs of networks whose corrected p is under the level."""
        return self.networks[self.networks["p_adjusted"] < LEVEL].sort_values(
            "p_adjusted", kind="stable"
        )

    @property
    def has_places(self) -> bool:
        """Whether the regions have coordinates."""
        return "x" in self.regions and bool(self.regions["x"].notna().all())

    def _as_matrix(self, edges: pd.DataFrame) -> np.ndarray:
        matrix = np.zeros((len(self.regions), len(self.regions)))
        matrix[edges["i"], edges["j"]] = matrix[edges["j"], edges["i"]] = edges["pattern"]
        return matrix

    def network_matrix(self) -> Figure:
        """The mean pattern of each pair of networks, with a star on those that survive."""
        names = pd.Index(sorted({*self.networks["network"], *self.networks["partner"]}))

        def cells(pairs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
            return names.get_indexer(pairs["partner"]), names.get_indexer(pairs["network"])

        matrix, figure = np.full((len(names), len(names)), np.nan), Figure((WIDTH, 4.8))
        matrix[cells(self.networks)] = self.networks["pattern"]
        limit = self.networks["pattern"].abs().max()
        ax = plotting.plot_connectome(matrix, limit=limit, label=PATTERN, ax=figure.subplots())
        rows, columns = cells(self.surviving_networks)
        ax.plot(columns, rows, "*", color="white", mec="black", ms=min(13, 130 / len(names)))
        _name_networks(ax, np.arange(len(names)), list(names))
        if self.evidence == "p_adjusted":
            ax.set_title(f"★ corrected p < {LEVEL}" if len(rows) else "No pair survives correction")
        return figure

    def edge_matrix(self) -> Figure:
        """Every edge's pattern, by network if there are any. Those that hold are ringed."""
        figure, by_network = Figure((WIDTH, 5.2)), not self.networks.empty
        networks = (
            self.regions["network"].to_numpy(str) if by_network else np.arange(len(self.regions))
        )
        order = np.argsort(networks, stable=True)
        matrix = self._as_matrix(self.edges)[np.ix_(order, order)]
        ax = plotting.plot_connectome(matrix, label=PATTERN, ax=figure.subplots())
        ends = 0.5, len(matrix) + 0.5  # regions count from 1
        ax.images[0].set_extent((*ends, *ends[::-1]))
        ax.locator_params(integer=True)
        if by_network:
            names, starts, sizes = np.unique(networks[order], return_index=True, return_counts=True)
            _name_networks(ax, starts + (sizes + 1) / 2, list(names))
            ax.hlines(starts[1:] + 0.5, *ends, color="black", linewidth=0.4)
            ax.vlines(starts[1:] + 0.5, *ends, color="black", linewidth=0.4)
        if self.evidence:
            places = np.sort(np.argsort(order)[self.holding[["i", "j"]].to_numpy(int)], axis=1) + 1
            size = np.clip(300 / len(matrix), 3.5, 8)
            ax.plot(*places.T, "o", mfc="none", mec="black", mew=0.6, ms=size, rasterized=True)
        ax.set(xlim=ends, ylim=ends[::-1])
        return figure

    def glass_brain(self) -> Figure:
        """The edges that hold, in their places."""
        figure, shown = Figure((7, 2.6)), self._as_matrix(self.holding.head(self.most_edges))
        plotting.plot_edges(shown, self.regions, top=None, label=PATTERN, ax=figure.subplots())
        return figure


def _name_networks(ax: Axes, places: np.ndarray, names: list[str]) -> None:
    if len(names) > MOST_NAMED:
        places, names = places[:0], []
    labels = [short(name, 20) for name in names]
    ax.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(places, labels)
    ax.set(xlabel="", ylabel="")
