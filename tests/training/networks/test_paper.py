from itertools import pairwise

import numpy as np
import pytest

from solvers import Ising, QuenchedError, Speckle
from tests.support.models import energies, random_network
from training.spec import Training

SPECKLE, CHAIN = Speckle(length=20), Ising.setup(1, 20)


def dense(*widths):
    return sum((a + 1) * b for a, b in pairwise(widths))


def convolutions(count, filters, kernel, channels=1):
    return (channels * kernel + 1) * filters + (count - 1) * (filters * kernel + 1) * filters


@pytest.mark.parametrize(
    ("name", "system", "count"),
    [
        ("dense", SPECKLE, dense(1024, *[100] * 5, 1)),
        ("global-max", SPECKLE, convolutions(6, 50, 5) + dense(50, 10, 10, 1)),
        ("dense", CHAIN, dense(20, *[100] * 4, 1)),
        ("global-max", CHAIN, convolutions(5, 30, 3) + dense(30, 10, 10, 1)),
        ("global-average", CHAIN, convolutions(6, 30, 3) + dense(30, 30, 20, 1)),
        ("global-average", Ising.setup(4, 21), convolutions(6, 30, 3) + dense(30, 30, 20, 1)),
        ("global-average", Ising.setup(5, 21), convolutions(6, 20, 4, 2) + dense(20, 20, 20, 1)),
        ("extensive", CHAIN, convolutions(4, 30, 3) + dense(60, 10, 10, 1)),
    ],
)
def test_sizes_are_those_of_the_appendix(name, system, count):
    assert sum(p.numel() for p in random_network(name, system).parameters()) == count


def plain(network, maps, activate, pools, reduce, flatten):
    """The layers of one instance, (channels, width), written out with loops."""
    for number, layer in enumerate(network.stack.layers, start=1):
        weight, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
        kernel, width = weight.shape[-1], maps.shape[1]
        padded = np.pad(maps, [(0, 0), ((kernel - 1) // 2, kernel // 2)])
        columns = [np.tensordot(weight, padded[:, j : j + kernel], 2) for j in range(width)]
        maps = activate(np.array(columns) + bias).T
        if tile := pools.get(number):
            maps = np.array([reduce(maps[:, j : j + tile], 1) for j in range(0, width, tile)]).T
    values = maps.ravel() if flatten else reduce(maps, 1)
    for layer in [*network.head.layers, network.head.last]:
        linear = layer.weight.detach().numpy() @ values + layer.bias.detach().numpy()
        values = activate(linear)
    return linear[0]


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def relu(x):
    return np.maximum(x, 0)


@pytest.mark.parametrize("sites", [3, 7, 12])
@pytest.mark.parametrize(
    ("name", "setup", "activate", "pools", "reduce"),
    [
        ("global-max", 1, relu, dict.fromkeys(range(1, 5), 2), np.max),
        ("global-average", 3, elu, {3: 2}, np.mean),
        ("global-average", 5, elu, {}, np.mean),
    ],
)
def test_global_networks_follow_their_definition(name, setup, activate, pools, reduce, sites):
    network, system = random_network(name, Ising.setup(setup, 21)), Ising.setup(setup, sites)
    inputs = system.draw(0, 0, 2)
    maps = np.array([values[1] for values in inputs.values()])
    maps = maps.T.reshape(1, -1) if setup == 3 else maps  # J1, J'1, J2, ...
    expected = sites * plain(network, maps, activate, pools, reduce, flatten=False)
    assert energies(network, inputs, system)[1] == pytest.approx(expected, rel=1e-10)


def test_speckle_network_pools_by_three_and_ends_in_a_rectifier():
    system = Speckle(length=2)
    network, inputs = random_network("global-max", system), system.draw(0, 0, 1)
    raw = plain(network, inputs["potential"], relu, dict.fromkeys(range(1, 6), 3), np.max, False)
    network.energy.mean.fill_(1 - raw)
    assert energies(network, inputs, system)[0] == pytest.approx(1)
    network.energy.mean.fill_(-1 - raw)
    assert energies(network, inputs, system)[0] == 0


@pytest.mark.parametrize(("focus", "context", "sites"), [(1, 1, 9), (3, 0, 9), (2, 4, 5)])
def test_extensive_network_sums_periodic_tiles(focus, context, sites):
    system = Ising.setup(1, sites)
    network = random_network("extensive", system, focus=focus, context=context)
    inputs = system.draw(0, 0, 2)
    expected = 0
    for start in range(0, sites, focus):
        tile = inputs["couplings"][1].take(
            range(start - context, start + focus + context), mode="wrap"
        )
        share = min(focus, sites - start) / focus
        expected += share * plain(network, tile[None], elu, {4: 2}, np.max, flatten=True)
    assert energies(network, inputs, system)[1] == pytest.approx(expected, rel=1e-6)


def test_dense_network_takes_one_size():
    with pytest.raises(QuenchedError, match="one size only: 20, not 21"):
        Training(network="dense").check_use([CHAIN], Ising.setup(1, 21))
