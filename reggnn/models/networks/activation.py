"""Bias, ReLU and dropout between a stacked network's layers, in one pass over memory.

torch's own operations make three passes each way, which adds a tenth to a stacked RegGNN's step.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from reggnn.compiled import kernel

ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B))  # the shift and multiplier of each round of the hash


class Dropout(NamedTuple):
    """Which units to drop: a hash of each network's seed, the step and the unit's place.

    No generator is shared, so a network drops the same units in any company and on any device.
    """

    seeds: np.ndarray
    step: int
    rate: float


@kernel
def _scramble(x: Any) -> Any:
    x = np.uint32(x)
    for shift, multiplier in ROUNDS:
        x = np.uint32(np.uint32(x ^ np.uint32(x >> shift)) * np.uint32(multiplier))
    return np.uint32(x ^ np.uint32(x >> 16))


@kernel
def _keys(seeds: np.ndarray, step: int) -> np.ndarray:
    return np.array([_scramble(seed + _scramble(step)) for seed in seeds], dtype=np.uint32)


@kernel
def _forward(Z: np.ndarray, bias: np.ndarray, seeds: np.ndarray, step: int, rate: float) -> None:
    cutoff, gain, zero = np.uint32(rate * 2**32), np.float32(1 / (1 - rate)), np.float32(0)
    for s, key in enumerate(_keys(seeds, step)):
        for i in range(Z.shape[1]):
            for j in range(Z.shape[2]):
                kept = _scramble(key + i * Z.shape[2] + j) >= cutoff
                Z[s, i, j] = max(Z[s, i, j] + bias[s, 0, j], zero) * (gain if kept else zero)


@kernel
def _backward(H: np.ndarray, grad: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    gain, zero = np.float32(1 / (1 - rate)), np.float32(0)
    passed, bias = np.empty_like(H), np.zeros((len(H), 1, H.shape[2]), dtype=np.float32)
    for s in range(len(H)):
        for i in range(H.shape[1]):
            for j in range(H.shape[2]):
                passed[s, i, j] = grad[s, i, j] * (gain if H[s, i, j] > 0 else zero)
                bias[s, 0, j] += passed[s, i, j]
    return passed, bias


def before_activation(H: Tensor, grad: Tensor, rate: float) -> tuple[Tensor, Tensor]:
    """The gradients of Z and of the bias, from that of H = `activate(Z, bias, dropout)`."""
    if H.is_cpu:
        passed, bias = _backward(H.numpy(), grad.contiguous().numpy(), rate)
        return torch.from_numpy(passed), torch.from_numpy(bias)
    passed = grad * (H > 0) / (1 - rate)
    return passed, passed.sum(dim=1, keepdim=True)


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, Z: Tensor, bias: Tensor, dropout: Dropout) -> Tensor:
        ctx.mark_dirty(Z)
        ctx.H, ctx.rate = Z.detach(), dropout.rate
        activate(ctx.H, bias.detach(), dropout)
        return Z

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None]:
        return *before_activation(ctx.H, grads[0], ctx.rate), None


def _signed(bits: int) -> int:
    return (bits + 2**31) % 2**32 - 2**31


def _kept(Z: Tensor, dropout: Dropout) -> Tensor:
    """The mask of `_forward`, made on Z's device. torch computes with signed integers only."""
    keys = torch.from_numpy(_keys(dropout.seeds, dropout.step).view(np.int32))
    places = torch.arange(Z[0].numel(), dtype=torch.int32, device=Z.device)
    x = keys.to(Z.device, non_blocking=True)[:, None] + places
    for shift, multiplier in (*ROUNDS, (16, 1)):
        x ^= (x >> shift) & (2 ** (32 - shift) - 1)
        x *= _signed(multiplier)
    return ((x ^ -(2**31)) >= int(dropout.rate * 2**32) - 2**31).view(Z.shape)


def plain_activate(Z: Tensor, bias: Tensor, dropout: Dropout | None) -> Tensor:
    """`activate` in torch's own operations, for a GPU and for prediction."""
    if dropout is None:
        return (Z + bias).relu()
    return (Z + bias).relu() * (_kept(Z, dropout) / (1 - dropout.rate))


def activate(Z: Tensor, bias: Tensor, dropout: Dropout | None) -> Tensor:
    """dropout(ReLU(Z + bias)) for Z (stack, d, width), which may be overwritten."""
    if dropout is None or not Z.is_cpu:
        return plain_activate(Z, bias, dropout)
    Z = Z.contiguous()
    if Z.requires_grad:
        return _Activate.apply(Z, bias, dropout)
    _forward(Z.numpy(), bias.contiguous().numpy(), *dropout)
    return Z
