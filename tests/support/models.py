"""Small datasets and networks for the tests of training."""

import numpy as np
import torch

import solvers
from solvers import Ising
from training import model_file
from training.model import build_network
from training.model_file import read_arrays
from training.spec import Training


def ring_data(folder, sites=8, samples=120, seed=1, setup=2):
    path = folder / f"setup{setup}-{sites}-{samples}-{seed}.h5"
    solvers.solve(Ising.setup(setup, sites), samples=samples, seed=seed, out=path).close()
    return path


def as_released(model, path):
    """A copy of `model` as version 0.1.0 wrote it, with no domain in its card."""
    card = level = model_file.read_card(model)
    while level:
        del level["domain"]
        level = level["parent"]
    model_file.write(path, card, read_arrays(model))
    return path


def random_network(name, system, **options):
    """A network in double precision with no weight at zero, so that every part of it counts."""
    torch.manual_seed(0)
    network = build_network(Training(network=name, options=options), system).double()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return network


@torch.no_grad()
def energies(network, inputs, system):
    return network.infer(inputs, system).numpy()


def weights(path):
    arrays = read_arrays(path)
    return np.concatenate([arrays[name].ravel() for name in sorted(arrays) if name != "seen"])
