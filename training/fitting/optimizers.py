"""Optimisers that act on all weights as one flat vector, the form in which gradients travel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from solvers.runtime.mpi import Comm, Serial

_MOMENTUM = 0.9
_LARGEST_FACTOR = 320
"""A longer side of a weight matrix gets a diagonal factor: a full one costs its cube."""
_WORTH_SHARING = 100
"""From this size on, ranks divide the layers' eigendecompositions among them."""


class Weights:
    """The trainable parameters of a network, re-seated as views of the one vector `flat`."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        self.flat = torch.cat([p.detach().flatten() for p in self.parameters])
        sizes = [p.numel() for p in self.parameters]
        places = torch.arange(len(self.flat), device=self.flat.device).split(sizes)
        self._places = dict(zip(self.parameters, places, strict=True))
        self.penalised = torch.zeros_like(self.flat)
        """One for weights and zero for biases, which the L2 penalty leaves out."""
        for parameter, piece in zip(self.parameters, self.flat.split(sizes), strict=True):
            parameter.data = piece.view(parameter.shape)
            self.penalised[self._places[parameter]] = float(parameter.ndim > 1)

    def gradient(self, loss: Tensor, out: Tensor) -> None:
        parts = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        torch.cat([part.reshape(-1) for part in parts], out=out)

    def matrices(self) -> Iterator[Tensor]:
        """Where each layer's matrix, with its bias as a last column, lies in `flat`."""
        left = dict(self._places)
        for module in self.network.modules():
            own = dict(module.named_parameters(recurse=False))
            weight, bias = own.get("weight"), own.get("bias")
            if weight in left and bias in left and weight.shape[:1] == bias.shape:
                columns = [left.pop(part).view(len(weight), -1) for part in (weight, bias)]
                yield torch.cat(columns, dim=1)
        for parameter, places in left.items():
            yield places.view(len(parameter) if parameter.ndim > 1 else 1, -1)


class Adam:
    """Kingma and Ba's method. `state` holds every tensor that a checkpoint needs."""

    def __init__(self, weights: Weights, comm: Comm) -> None:
        self._flat = weights.flat
        self.state = {name: torch.zeros_like(weights.flat) for name in ("mean", "square")}

    def step(self, gradient: Tensor, rate: float, count: int) -> None:
        """Take step number `count`, which starts from 1."""
        mean = self.state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        square = self.state["square"].lerp_(gradient.square(), 1 - 0.999)
        size = (square / (1 - 0.999**count)).sqrt_().add_(1e-8)
        self._flat.addcdiv_(mean, size, value=-rate / (1 - _MOMENTUM**count))


class Shampoo:
    """Momentum whitened by a Kronecker-factored covariance of each layer's gradient G.

    The step is L^(−1/2) G R^(−1/2), with L = ⟨G R⁻¹ Gᵀ⟩ and R = ⟨Gᵀ L⁻¹ G⟩ per column and row:
    the maximum-likelihood factors of a matrix normal distribution. This is close to a
    Gauss-Newton method, at little more than Adam's cost. Unlike methods that keep statistics
    in an eigenbasis it is continuous in G, so rounding does not set two runs apart at once.
    """

    _MEMORY = 0.95
    _DAMPING = 1e-6

    def __init__(self, weights: Weights, comm: Comm) -> None:
        self._flat = weights.flat
        alike = defaultdict(list)
        for places in weights.matrices():
            alike[places.shape].append(places)
        stacks = [torch.stack(group) for group in alike.values()]
        self._shapes = [stack.shape for stack in stacks]
        self._order = torch.cat([stack.flatten() for stack in stacks])
        self.state = {"mean": torch.zeros_like(weights.flat)}
        self._factors = []
        for index, (layers, rows, columns) in enumerate(self._shapes):
            pair = [_Factor(layers, size, weights.flat, comm) for size in (rows, columns)]
            self._factors.append(pair)
            for side, factor in zip(("left", "right"), pair, strict=True):
                self.state[f"{index}.{side}.covariance"] = factor.covariance
                self.state[f"{index}.{side}.whitener"] = factor.whitener

    def step(self, gradient: Tensor, rate: float, count: int) -> None:
        """Take step number `count`, which starts from 1."""
        gradient = gradient.index_select(0, self._order)
        mean = self.state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        # The factors change fast at first, and their eigendecompositions are the main cost.
        refresh = count < 10 or count % (5 if count < 100 else 20) == 0
        memory = min(self._MEMORY, count / (count + 3))  # the first guess is soon forgotten
        steps, start = [], 0
        for shape, (left, right) in zip(self._shapes, self._factors, strict=True):
            now, smooth = (x[start : start + shape.numel()].view(shape) for x in (gradient, mean))
            start += shape.numel()
            if count == 1:
                size = now.square().mean((1, 2), keepdim=True).sqrt().add(1e-12)
                left.start(size)
                right.start(size)
            by_right, by_left = right.whiten(now.mT).mT, left.whiten(now).mT
            left.observe(by_right, memory)
            right.observe(by_left, memory)
            if refresh:
                left.refresh(self._DAMPING)
                right.refresh(self._DAMPING)
            step = left.whiten(right.whiten(smooth.mT).mT)
            # Stale factors can blow up a gradient that points somewhere new.
            size = torch.linalg.vector_norm(step, dim=(1, 2), keepdim=True)
            steps.append(step.div_(size.div_(shape[1:].numel() ** 0.5).clamp_min_(1)).flatten())
        self._flat.index_add_(0, self._order, torch.cat(steps).mul_(-rate / (1 - _MOMENTUM**count)))


class _Factor:
    """The covariance of one side of some equally shaped matrices, and its inverse root."""

    def __init__(self, layers: int, size: int, like: Tensor, comm: Comm) -> None:
        self._comm = comm if size >= _WORTH_SHARING else Serial()
        self._full = 1 < size <= _LARGEST_FACTOR
        unit = torch.eye(size) if self._full else torch.ones(size, 1)
        self.covariance = unit.to(like).repeat(layers, 1, 1)
        self.whitener = self.covariance.clone()

    def start(self, size: Tensor) -> None:
        self.covariance *= size
        self.whitener /= size.sqrt()

    def whiten(self, matrices: Tensor) -> Tensor:
        return torch.bmm(self.whitener, matrices) if self._full else self.whitener * matrices

    def observe(self, matrices: Tensor, memory: float) -> None:
        if self._full:
            share = (1 - memory) / matrices.shape[2]
            self.covariance.baddbmm_(matrices, matrices.mT, beta=memory, alpha=share)
        else:
            self.covariance.lerp_(matrices.square().mean(2, keepdim=True), 1 - memory)

    def refresh(self, damping: float) -> None:
        covariance = self.covariance.double()
        if self._full:
            values, vectors = torch.linalg.eigh(covariance[self._comm.rank :: self._comm.size])
            values = values.clamp_min(0) + damping * values[:, -1:] + 1e-12
            roots = ((vectors * values.rsqrt()[:, None]) @ vectors.mT).to(self.whitener)
            for rank, part in enumerate(self._comm.allgather(roots.cpu().numpy())):
                self.whitener[rank :: self._comm.size] = torch.from_numpy(part)
        else:
            floor = damping * covariance.amax(1, keepdim=True) + 1e-12
            self.whitener.copy_((covariance + floor).rsqrt())


OPTIMIZERS: dict[str, type[Adam] | type[Shampoo]] = {"adam": Adam, "shampoo": Shampoo}
