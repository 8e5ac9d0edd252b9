"""The second-order finish: one Gauss-Newton step on a network's output layers.

Gradient steps on batches leave a little noise in the last layers, and with it a bias per site
that a large system multiplies. The output is linear in these layers, or nearly so, and a
least-squares solve over all training rows removes both.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from solvers.runtime.mpi import Comm
from training.fitting.feed import Feed
from training.networks.base import Network

_ROWS_PER_WEIGHT = 10
_DAMPING = 1e-9


def solve_readout(network: Network, feeds: Sequence[Feed], comm: Comm) -> bool:
    """Collective. Returns False, and changes nothing, if there are too few rows for it."""
    layers = network.readout()
    weights = [part for layer in layers for part in layer.parameters()]
    sizes = [len(part[0]) if part.ndim > 1 else 1 for part in weights]
    if not 0 < _ROWS_PER_WEIGHT * sum(sizes) <= sum(feed.count for feed in feeds):
        return False
    moments = torch.zeros(sum(sizes) + 1, sum(sizes) + 1, dtype=torch.float64)
    for feed in feeds:
        for descriptors, targets in feed.visit(validation=False):
            output, jacobian = _linearise(network, layers, descriptors, feed)
            columns = torch.cat([jacobian.double(), (targets - output)[:, None]], dim=1).cpu()
            moments.addmm_(columns.T, columns, alpha=1 / feed.loss_unit)
    moments = torch.as_tensor(sum(comm.allgather(moments.numpy())))
    normal = moments[:-1, :-1]
    damping = _DAMPING * (normal.diag() + 1e-3 * normal.diag().mean()) + 1e-300
    step = torch.linalg.solve(normal + damping.diag(), moments[:-1, -1])
    with torch.no_grad():
        for part, change in zip(weights, step.split(sizes), strict=True):
            part[:1] += change.to(part)
    return True


def _linearise(
    network: Network, layers: list[nn.Linear], descriptors: Tensor, feed: Feed
) -> tuple[Tensor, Tensor]:
    """The outputs, and each one's derivatives by the first row of each of `layers`."""
    calls: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def record(layer: nn.Module, given: tuple[Tensor], result: Tensor) -> None:
        calls[layer] = given[0].detach(), result

    hooks = [layer.register_forward_hook(record) for layer in layers]
    try:
        output = network(descriptors, feed.system)
    finally:
        for hook in hooks:
            hook.remove()
    # Rows do not interact, so the gradient of their sum holds each row's own.
    slopes = torch.autograd.grad(output.sum(), [calls[layer][1] for layer in layers])
    columns = []
    for layer, slope in zip(layers, slopes, strict=True):
        slope = slope[..., 0].reshape(-1, len(output), 1)
        columns.append((slope * calls[layer][0].reshape(*slope.shape[:2], -1)).sum(0))
        if layer.bias is not None:
            columns.append(slope.sum(0))
    return output.detach(), torch.cat(columns, dim=1)
