"""The `gcn` network as PyTorch Geometric's users write it: sparse graphs from a data loader."""

import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv

from benchmarks.timing import timed
from reggnn.models.networks.backbones import WIDTH
from reggnn.models.networks.training import one_thread

SAMPLE = 64  # subjects that are timed


class SparseGCN(nn.Module):
    def __init__(self, regions):
        super().__init__()
        self.regions = regions
        self.layers = nn.ModuleList(GCNConv(inputs, WIDTH) for inputs in (regions, *[WIDTH] * 3))
        self.norms = nn.ModuleList(nn.BatchNorm1d(regions) for _ in self.layers)
        self.readout = nn.Sequential(
            nn.Dropout(0.5), nn.Linear(WIDTH, 1), nn.Flatten(), nn.Linear(regions, 1)
        )

    def forward(self, batch):
        x = batch.x
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = layer(x.flatten(0, -2), batch.edge_index, batch.edge_weight).relu()
            x = norm(x.view(-1, self.regions, WIDTH))
        return self.readout(x)[:, 0]


def _graph(C, score):
    x = torch.tensor(C, dtype=torch.float32)
    edges = (x.clone().fill_diagonal_(0) > 0).nonzero().T
    return Data(x, edges, edge_weight=x[*edges], y=torch.tensor([score], dtype=torch.float32))


def seconds_a_subject(X, y):
    """What one subject adds to an epoch on one core, at the best of three epochs."""
    graphs = [_graph(*each) for each in zip(X[:SAMPLE], y[:SAMPLE], strict=True)]
    network, loader = SparseGCN(X.shape[1]), DataLoader(graphs, batch_size=16, shuffle=True)
    optimiser = torch.optim.Adam(network.parameters(), 0.005, weight_decay=1e-4)

    def epoch():
        for batch in loader:
            optimiser.zero_grad()
            nn.functional.mse_loss(network(batch), batch.y).backward()
            optimiser.step()

    with one_thread():
        return min(timed(epoch)[0] for _ in range(3)) / len(graphs)
