"""Fermion datasets and untrained networks for the tests of the density maps."""

import numpy as np
import torch
from hypothesis import strategies as st

from solvers import Fermions, solve
from training.model import build_network
from training.spec import Training

seeds = st.integers(0, 2**32 - 1)


def fermion_data(folder, sites, samples, seed=1, interaction=2.0, **settings):
    out = folder / f"fermions-{sites}-{samples}-{seed}.h5"
    ring = Fermions(sites=sites, interaction=interaction)
    solve(ring, samples=samples, seed=seed, out=out, **settings).close()
    return out


def scrambled(network, ring, **options):
    """A network whose every weight is random, so that no zero hides a broken symmetry."""
    torch.manual_seed(0)
    net = build_network(Training(network=network, options=options), ring).cpu()
    with torch.no_grad():
        for weights in net.parameters():
            weights += 0.03 * torch.randn_like(weights)
    return net.eval()


def answer(net, density, ring):
    with torch.no_grad():
        return net.infer({"density": np.array(density)[None]}, ring)[0].double().numpy()


def random_density(sites, particles, seed):
    """The density of a random Slater determinant."""
    orbitals, _ = np.linalg.qr(np.random.default_rng(seed).standard_normal((sites, particles)))
    return (orbitals**2).sum(1)


def free_correlations(potential, particles):
    """⟨n_i n_j⟩ of free fermions by Wick's theorem, and their density matrix."""
    hop = np.roll(np.eye(len(potential)), 1, 0)
    orbitals = np.linalg.eigh(np.diag(potential) - hop - hop.T)[1][:, :particles]
    matrix = orbitals @ orbitals.T
    density = matrix.diagonal()
    return np.outer(density, density) - matrix**2 + np.diag(density), matrix
