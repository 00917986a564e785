"""The networks that D-CoRP plugs into: the six of its Table 1, and RegGNN's."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from reggnn.errors import unknown
from reggnn.models.dcorp import DCoRP
from reggnn.models.networks.geometric import DenseGINConv, DenseSAGEConv, dense_diff_pool
from reggnn.models.networks.layers import (
    BoundedGINConv,
    Dropout,
    GATConv,
    GCNConv,
    WeightedGATConv,
    normalised,
)
from reggnn.models.networks.norm import RectifiedNorm

WIDTH = 64
POOL_RATIOS = {"diffpool": 0.25, "topk": 0.5}
RELEASED_RATIO, RELEASED_OUTPUTS = 0.25, 128  # the authors' pooling, and their last block's width

Convolution = Callable[[int, int], nn.Module]
CONVOLUTIONS: dict[str, Convolution] = {
    "gcn": GCNConv,
    "gat": WeightedGATConv,
    "gin": lambda inputs, outputs: DenseGINConv(nn.Linear(inputs, outputs)),
    "bounded-gin": lambda inputs, outputs: BoundedGINConv(nn.Linear(inputs, outputs)),
    "sage": DenseSAGEConv,
}
RELEASED_CONVOLUTIONS = CONVOLUTIONS | {"gat": GATConv}
BACKBONES = (*CONVOLUTIONS, *POOL_RATIOS, "reggnn")


class Block(nn.Module):
    """Convolution, ReLU and batch normalisation of each node, twice."""

    def __init__(self, convolution: Convolution, nodes: int, features: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList([convolution(features, WIDTH), convolution(WIDTH, outputs)])
        self.norms = nn.ModuleList([RectifiedNorm(nodes), RectifiedNorm(nodes)])

    def forward(self, x: Tensor, adj: Tensor) -> Tensor:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = norm(layer(x, adj))
        return x


class Graphs(NamedTuple):
    """What a stage hands on: features, weights, its own loss, and the nodes that it picked."""

    x: Tensor
    adj: Tensor
    penalty: Tensor | float = 0.0
    kept: Tensor | None = None


def top_k(x: Tensor, adj: Tensor, direction: Tensor, k: int) -> Graphs:
    """`TopKPooling` for dense graphs: the k nodes furthest along `direction`, gated by how far."""
    score, kept = (x @ direction / direction.norm()).topk(k)
    rows = kept[..., None]
    among = adj.take_along_dim(rows, 1).take_along_dim(rows.mT, 2)
    return Graphs(x.take_along_dim(rows, 1) * score.tanh()[..., None], among, kept=kept)


class Stage(nn.Module):
    """A block, and the pooling that leaves `nodes` nodes. Pooling backbones convolve as GCN."""

    def __init__(self, kind: str, nodes: int, features: int, outputs: int, released: bool) -> None:
        super().__init__()
        self.kind, self.released = kind, released
        self.nodes, self.outputs = nodes, outputs
        if kind in POOL_RATIOS:
            ratio = RELEASED_RATIO if released else POOL_RATIOS[kind]
            self.nodes = max(2, math.ceil(nodes * ratio))
        if released and kind == "diffpool":
            self.outputs = self.nodes
        convolution = (RELEASED_CONVOLUTIONS if released else CONVOLUTIONS).get(kind, GCNConv)
        self.block = Block(convolution, nodes, features, self.outputs)
        if kind == "diffpool":
            self.assign = Block(convolution, nodes, features, self.nodes)
        elif kind == "topk":
            self.direction = nn.Parameter(torch.empty(outputs).uniform_(-1, 1) / outputs**0.5)

    def forward(self, x: Tensor, adj: Tensor, convolved: Tensor) -> Graphs:
        """`convolved` is `adj` in the form that the convolutions take."""
        h = self.block(x, convolved)
        if self.kind == "diffpool":
            h, adj, link, entropy = dense_diff_pool(h, adj, self.assign(x, convolved))
            return Graphs(h, adj, link + entropy)
        if self.released:
            h = h.relu()
        if self.kind != "topk":
            return Graphs(h, adj)
        pooled = top_k(h, adj, self.direction, self.nodes)
        # The authors' pooling loses the edges of every subject but the first of a batch.
        return pooled._replace(adj=torch.zeros_like(pooled.adj)) if self.released else pooled


class RegGNNStage(nn.Module):
    """RegGNN's two convolutions. They start from identity features, so only edges inform them."""

    def __init__(self, nodes: int) -> None:
        super().__init__()
        self.first, self.second = GCNConv(nodes, WIDTH), GCNConv(WIDTH, 1)
        self.dropout = Dropout(0.1)

    def forward(self, x: Tensor, adj: Tensor, convolved: Tensor) -> Graphs:
        identity = torch.eye(adj.shape[-1], dtype=x.dtype, device=x.device)[None]
        hidden = self.dropout(self.first(identity, convolved).relu())
        return Graphs(self.second(hidden, convolved), adj)


class NodeReadout(nn.Sequential):
    """One number for each node of the last stage, then a weighted sum of the nodes."""

    def __init__(self, nodes: int, *each_node: nn.Module) -> None:
        super().__init__(*each_node, nn.Flatten(), nn.Linear(nodes, 1))

    def forward(self, stages: list[Graphs]) -> Tensor:
        return super().forward(stages[-1].x)[:, 0]


class RegionReadout(nn.Module):
    """TopK's readout, after each pooling. Its nodes come by rank; weights follow the region."""

    def __init__(self, regions: int, stages: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(stages, regions, WIDTH) / (regions * WIDTH) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(1))
        self.dropout = Dropout(0.5)

    def forward(self, stages: list[Graphs]) -> Tensor:
        total: Tensor = self.bias
        regions = None
        for (x, _, _, kept), weights in zip(stages, self.weights, strict=True):
            assert kept is not None
            regions = kept if regions is None else regions.gather(1, kept)
            total = total + (self.dropout(x) * weights[regions]).mean(1).sum(1)
        return total


def _readout(backbone: str, regions: int, last: Stage) -> nn.Module:
    if last.released:
        dropout = [] if backbone in POOL_RATIOS else [Dropout(0.5, always=True)]
        readout = NodeReadout(last.nodes, *dropout, nn.Linear(last.outputs, 1), nn.ReLU())
        return readout.append(nn.ReLU())
    if backbone == "topk":
        return RegionReadout(regions, 2)
    return NodeReadout(last.nodes, Dropout(0.5), nn.Linear(last.outputs, 1))


class Network(nn.Module):
    """A backbone, with a plug-in from `plugin(features, nodes)` before its first `plugins` stages.

    With `released`, the six of Table 1 are laid out as in the authors' code.
    """

    def __init__(
        self,
        backbone: str,
        regions: int,
        plugin: Callable[[int, int], DCoRP],
        plugins: int,
        released: bool = False,
    ) -> None:
        super().__init__()
        if backbone not in BACKBONES:
            raise unknown("backbone", backbone, BACKBONES)
        self.normalises = CONVOLUTIONS.get(backbone, GCNConv) is GCNConv
        inputs = [(regions, regions)]
        if backbone == "reggnn":
            self.stages = nn.ModuleList([RegGNNStage(regions)])
            self.readout: nn.Module = NodeReadout(regions)
        else:
            widths = (regions, RELEASED_OUTPUTS) if released else (WIDTH, WIDTH)
            first = Stage(backbone, regions, regions, widths[0], released)
            second = Stage(backbone, first.nodes, first.outputs, widths[1], released)
            self.stages = nn.ModuleList([first, second])
            self.readout = _readout(backbone, regions, second)
            inputs.append((first.outputs, first.nodes))
        # Made last, so that a seed starts a backbone from the same weights with and without them.
        self.plugins = nn.ModuleList(plugin(*sizes) for sizes in inputs[:plugins])

    def forward(self, x: Tensor, adj: Tensor) -> tuple[Tensor, Tensor]:
        """Predictions (n,) and the penalty, from features and weights that are both (n, d, d)."""
        penalty, outputs, last_adj = x.new_zeros(()), [], None
        for i, stage in enumerate(self.stages):
            if i < len(self.plugins):
                adj, divergence = self.plugins[i](x, adj)
                penalty = penalty + divergence
            if adj is not last_adj:  # a plug-in or pooling has changed the graph
                last_adj, convolved = adj, normalised(adj) if self.normalises else adj
            outputs.append(stage(x, adj, convolved))
            x, adj, pooling, _ = outputs[-1]
            penalty = penalty + pooling
        return self.readout(outputs), penalty
