"""PyTorch Geometric's dense layers, imported without a warning that our users cannot act on."""

import warnings

with warnings.catch_warnings():
    # Its import scripts a few classes, none of which we use.
    warnings.filterwarnings("ignore", "`torch.jit.script`")
    from torch_geometric.nn import (
        DenseGATConv,
        DenseGCNConv,
        DenseGINConv,
        DenseSAGEConv,
        dense_diff_pool,
    )

__all__ = ["DenseGATConv", "DenseGCNConv", "DenseGINConv", "DenseSAGEConv", "dense_diff_pool"]
