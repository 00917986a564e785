"""ReLU and batch normalisation of each node, compiled for training on a CPU.

torch's own pair takes a sixth of a GCN's step, since it sums a node's features one at a time.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from reggnn.compiled import kernel

ZERO = np.float32(0)


@kernel
def _moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's mean and variance of ReLU(x). Only sums over one subject are single precision."""
    n, d, width = x.shape
    mean, variance = np.empty(d, dtype=np.float32), np.empty(d, dtype=np.float32)
    for i in range(d):
        total, squares = 0.0, 0.0
        for s in range(n):
            part = ZERO
            for f in range(width):
                part += max(x[s, i, f], ZERO)
            total += float(part)
        centre = np.float32(total / (n * width))
        for s in range(n):
            part = ZERO
            for f in range(width):
                gap = max(x[s, i, f], ZERO) - centre
                part += gap * gap
            squares += float(part)
        mean[i], variance[i] = centre, squares / (n * width)
    return mean, variance


@kernel
def _forward(x: np.ndarray, mean: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
    out = np.empty_like(x)
    for s in range(len(x)):
        for i in range(x.shape[1]):
            centre, times, plus = mean[i], gain[i], bias[i]
            for f in range(x.shape[2]):
                out[s, i, f] = (max(x[s, i, f], ZERO) - centre) * times + plus
    return out


@kernel
def _backward(
    x: np.ndarray, mean: np.ndarray, scale: np.ndarray, gain: np.ndarray, grad: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of x, of the weight and of the bias."""
    n, d, width = x.shape
    of_x, of_weight, of_bias = np.empty_like(x), np.empty_like(mean), np.empty_like(mean)
    for i in range(d):
        centre, total, along = mean[i], ZERO, ZERO
        for s in range(n):
            for f in range(width):
                total += grad[s, i, f]
                along += grad[s, i, f] * (max(x[s, i, f], ZERO) - centre)
        of_weight[i], of_bias[i] = along * scale[i], total
        shift, times = np.float32(total / (n * width)), gain[i]
        tilt = np.float32(of_weight[i] * scale[i] / (n * width))
        for s in range(n):
            for f in range(width):
                passed = (grad[s, i, f] - shift - (x[s, i, f] - centre) * tilt) * times
                of_x[s, i, f] = passed if x[s, i, f] > 0 else ZERO
    return of_x, of_weight, of_bias


class _Normalise(torch.autograd.Function):
    """`scale` is 1 over each node's standard deviation, and `gain` that times its weight."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, mean: np.ndarray, scale: np.ndarray
    ) -> Tensor:
        values, gain = x.detach().numpy(), weight.detach().numpy() * scale
        ctx.arrays = values, mean, scale, gain
        return torch.from_numpy(_forward(values, mean, gain, bias.detach().numpy()))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        gradients = _backward(*ctx.arrays, grads[0].contiguous().numpy())
        return *map(torch.from_numpy, gradients), None, None


class RectifiedNorm(nn.BatchNorm1d):
    """`nn.BatchNorm1d` of ReLU(x), for x (n, nodes, features)."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and x.dtype == torch.float32):
            return super().forward(x.relu())
        x, count = x.contiguous(), x[:, 0].numel()
        mean, variance = _moments(x.detach().numpy())
        running: Any = self.running_mean, self.running_var
        running[0].lerp_(torch.from_numpy(mean), self.momentum)
        running[1].lerp_(torch.from_numpy(variance * (count / (count - 1))), self.momentum)
        return _Normalise.apply(x, self.weight, self.bias, mean, (variance + self.eps) ** -0.5)
