"""Zero-padded 1-D convolutions on maps of shape (instances, sites, channels)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_CACHED_NUMBERS = 2**19
_VECTOR_WIDTH = 4
"""BLAS multiplies 32 channels in half the time of 30."""


def convolve(maps: Tensor, layer: nn.Conv1d) -> Tensor:
    """`layer` with ``padding="same"``, as matrix products, which beat torch's CPU convolutions.

    The result is widened with channels of zeros, which the next such layer ignores.
    """
    assert layer.bias is not None
    extra = -layer.out_channels % _VECTOR_WIDTH
    weight = functional.pad(layer.weight, (0, 0, 0, maps.shape[2] - layer.in_channels, 0, extra))
    return _Convolution.apply(maps, weight, functional.pad(layer.bias, (0, extra)))


class _Convolution(torch.autograd.Function):
    """y[i] = bias + Σ_k x[i + k − left] W[k]. Both gradients come from the windows of ∂L/∂y."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(maps, weight)
        filters, _, kernel = weight.shape
        matrix = weight.permute(2, 1, 0).reshape(-1, filters)
        result = maps.new_empty(*maps.shape[:2], filters)
        rows = result.view(-1, filters)
        for place, windows in _windows(maps, (kernel - 1) // 2, kernel):
            torch.addmm(bias, windows, matrix, out=rows[place])
        return result

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        maps, weight = context.saved_tensors
        filters, channels, kernel = weight.shape
        rows = slope.reshape(-1, filters)
        if not context.needs_input_grad[0]:
            by_weight = weight.new_zeros(kernel * channels, filters)
            for place, windows in _windows(maps, (kernel - 1) // 2, kernel):
                by_weight.addmm_(windows.T, rows[place])
            return None, by_weight.view(kernel, channels, filters).permute(2, 1, 0), rows.sum(0)
        matrix = weight.flip(2).permute(2, 0, 1).reshape(-1, channels)
        inputs = maps.reshape(-1, channels)
        by_input, by_weight = torch.empty_like(inputs), torch.zeros_like(matrix)
        for place, windows in _windows(slope, kernel // 2, kernel):
            torch.mm(windows, matrix, out=by_input[place])
            by_weight.addmm_(windows.T, inputs[place])
        by_weight = by_weight.view(kernel, filters, channels).permute(1, 2, 0).flip(2)
        return by_input.view(maps.shape), by_weight, rows.sum(0)


def _windows(maps: Tensor, left: int, kernel: int) -> Iterator[tuple[slice, Tensor]]:
    """A row of `kernel` sites for each site, a few instances at a time to stay in cache."""
    count, sites, channels = maps.shape
    step = max(1, _CACHED_NUMBERS // (sites * kernel * channels))
    for start in range(0, count, step):
        padded = functional.pad(maps[start : start + step], (0, 0, left, kernel - 1 - left))
        windows = (
            padded.flatten(1).unfold(1, kernel * channels, channels).flatten(0, 1).contiguous()
        )
        yield slice(start * sites, start * sites + len(windows)), windows
