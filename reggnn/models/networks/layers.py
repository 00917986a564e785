"""Layers for dense graphs, where PyTorch Geometric's own do not quite serve."""

import torch
from torch import Tensor, nn

from reggnn.models.networks.geometric import DenseGATConv, DenseGCNConv, DenseGINConv
from reggnn.models.networks.product import matmul, project


def _with_loops(adj: Tensor) -> Tensor:
    """Self-loops of weight 1. PyTorch Geometric sets them by an index, which stalls a GPU."""
    adj = adj.clone()
    adj.diagonal(dim1=1, dim2=2).fill_(1)
    return adj


def normalised(adj: Tensor) -> Tensor:
    """The weights (n, d, d) as `DenseGCNConv` normalises them, self-loops included."""
    adj = _with_loops(adj)
    root = adj.sum(dim=2, keepdim=True).clamp(min=1).rsqrt()
    return (adj * root).mul_(root.mT)


def _attention(layer: DenseGATConv, h: Tensor) -> Tensor:
    """One head's score (n, d, d) for each pair of nodes, before the softmax."""
    source, target = h @ layer.att_src.view(-1, 1), h @ layer.att_dst.view(-1, 1)
    return nn.functional.leaky_relu_(source.mT + target, layer.negative_slope)


class GCNConv(DenseGCNConv):
    """`DenseGCNConv`, for weights that are `normalised` already: once serves every layer."""

    def forward(self, x: Tensor, adj: Tensor) -> Tensor:
        h = project(x, self.lin.weight).expand(len(adj), -1, -1)
        return matmul(adj, h).add_(self.bias)


class GATConv(DenseGATConv):
    """`DenseGATConv` with one head, for (n, d, d) weights. It only asks whether a weight is 0."""

    def forward(self, x: Tensor, adj: Tensor) -> Tensor:
        h, unlinked = project(x, self.lin.weight), _with_loops(adj.detach()) == 0
        attention = _attention(self, h).masked_fill(unlinked, -torch.inf).softmax(-1)
        return matmul(attention, h).add_(self.bias)


class WeightedGATConv(DenseGATConv):
    """One head of graph attention in which a neighbour counts in proportion to its edge's weight.

    `DenseGATConv` only asks whether a weight is 0, so a soft mask would neither affect it nor get
    a gradient. On weights of 0 and 1 the two agree.
    """

    def reset_parameters(self) -> None:
        """Start as a weighted mean: among dozens of neighbours, random attention is only noise."""
        super().reset_parameters()
        nn.init.zeros_(self.att_src)
        nn.init.zeros_(self.att_dst)

    def forward(self, x: Tensor, adj: Tensor) -> Tensor:
        """Attend over (n, d, d) weights, none negative, with self-loops of weight 1."""
        h = self.lin(x)
        attention = _attention(self, h).softmax(-1)
        loops = torch.eye(adj.shape[-1], dtype=adj.dtype, device=adj.device)
        weights = attention * torch.addcmul(loops, adj, 1 - loops)
        return weights @ h / weights.sum(-1, keepdim=True).clamp(min=1e-18) + self.bias


class BoundedGINConv(DenseGINConv):
    """GIN's sum, on weights divided by the graph's largest degree.

    A plain sum multiplies features by about the degree in every layer, so a densely connected
    subject's can grow to a hundred times the others'. This one at most doubles them.
    """

    def forward(self, x: Tensor, adj: Tensor) -> Tensor:
        largest = adj.abs().sum(2, keepdim=True).amax(1, keepdim=True)
        return super().forward(x, adj / largest.clamp(min=1))


class Dropout(nn.Dropout):
    """`nn.Dropout` from uniform draws, which are quicker than Bernoulli's: a tenth of a step.

    With `always`, it drops in prediction too.
    """

    def __init__(self, p: float, always: bool = False) -> None:
        super().__init__(p)
        self.always = always

    def forward(self, x: Tensor) -> Tensor:
        drops = self.training or self.always
        return x * torch.rand_like(x).ge_(self.p).div_(1 - self.p) if drops else x
