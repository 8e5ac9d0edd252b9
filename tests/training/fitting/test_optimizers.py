import copy

import pytest
import torch

from solvers.runtime.mpi import Serial
from training.fitting.optimizers import Adam, Shampoo, Weights


def descend(kind, network, loss, rates):
    weights = Weights(network)
    optimizer, gradient = kind(weights, Serial()), torch.zeros_like(weights.flat)
    for count, rate in enumerate(rates, start=1):
        weights.gradient(loss(network), out=gradient)
        optimizer.step(gradient, rate, count)
    return loss(network).item()


def test_adam_equals_the_update_that_torch_implements():
    torch.manual_seed(0)
    ours, inputs = torch.nn.Linear(4, 3), torch.randn(9, 4)
    theirs = copy.deepcopy(ours)
    descend(Adam, ours, lambda net: net(inputs).square().sum(), [0.01] * 20)
    reference = torch.optim.Adam(theirs.parameters(), lr=0.01)
    for _ in range(20):
        reference.zero_grad()
        theirs(inputs).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("outputs", [5, 400], ids=["full", "diagonal"])
def test_shampoo_beats_adam_on_correlated_inputs(outputs):
    torch.manual_seed(0)
    inputs = torch.randn(100, 12) * torch.logspace(0, -2, 12) @ torch.randn(12, 12) + 1
    targets, start = inputs @ torch.randn(12, outputs), torch.nn.Linear(12, outputs)
    rates = [0.1 * (1 - step / 300) ** 2 for step in range(300)]
    shampoo, adam = (
        descend(kind, copy.deepcopy(start), lambda f: (f(inputs) - targets).square().mean(), rates)
        for kind in (Shampoo, Adam)
    )
    assert shampoo < adam / 10


@pytest.mark.ranks(2, 3)
def test_ranks_that_share_the_decompositions_take_the_steps_of_one(comm):
    ends = []
    for ranks in (Serial(), comm):
        torch.manual_seed(0)
        sizes = [(110, 110), (110, 110), (110, 4)]
        weights = Weights(torch.nn.Sequential(*(torch.nn.Linear(*size) for size in sizes)))
        optimizer = Shampoo(weights, ranks)
        for count in range(1, 5):
            optimizer.step(torch.randn_like(weights.flat), 0.01, count)
        ends.append(weights.flat)
    torch.testing.assert_close(*ends)
