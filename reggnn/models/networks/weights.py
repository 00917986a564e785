"""The weights of several networks, with a row of each tensor a network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

Weights = dict[str, Tensor]
REGISTER = 16  # float32 numbers in the widest vector register
SMALL = 1024  # numbers in a weight that is quicker to copy than to step on its own


class StackedWeights:
    """Adam changes the `tensors`, and the networks read the same memory through `by_name`.

    Adam's fused step rounds the end of an array differently unless it fills a vector register, so
    a network's result would depend on its place in the stack. The weights whose size is no multiple
    of a register therefore share one padded tensor, as do the small ones.
    """

    def __init__(self, networks: Sequence[dict[str, np.ndarray]], device: torch.device) -> None:
        first = networks[0]
        stacked = {
            name: torch.tensor(np.array([own[name] for own in networks]), device=device)
            for name in first
        }
        self.shared = [name for name, w in first.items() if w.size % REGISTER or w.size < SMALL]
        self.whole = [name for name in first if name not in self.shared]
        sizes = [first[name].size for name in self.shared]
        self.padding = torch.zeros(len(networks), -sum(sizes) % REGISTER, device=device)
        self.tensors = self.arrange(stacked)
        parts = zip(self.shared, self.tensors[0][:, : sum(sizes)].split(sizes, 1), strict=True)
        self.by_name = stacked | {name: w.unflatten(1, first[name].shape) for name, w in parts}

    def arrange(self, values: Weights) -> list[Tensor]:
        """The weights or their gradients, laid out like `tensors`."""
        rows = [values[name].flatten(1) for name in self.shared]
        return [torch.cat([*rows, self.padding], dim=1), *(values[name] for name in self.whole)]

    def read(self) -> dict[str, np.ndarray]:
        """The weights, a row a network. On a CPU they are views, which the next step changes."""
        return {name: w.cpu().numpy() for name, w in self.by_name.items()}
