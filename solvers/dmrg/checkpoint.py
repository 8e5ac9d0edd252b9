"""Keeping an unfinished instance across the end of a job. The bases determine the whole chain."""

import zipfile
from pathlib import Path

import numpy as np

from solvers.dmrg.blocks import Basis
from solvers.dmrg.chain import Chain, Sweep
from solvers.dmrg.mpo import Mpo
from solvers.runtime.files import replacing


def save(path: Path, chain: Chain, sweeps: list[Sweep]) -> None:
    bases = chain.bases[1 - chain.end]
    arrays = {
        f"{name}{k}": x for k, basis in enumerate(bases) for name, x in basis._asdict().items()
    }
    arrays |= {f"energies{k}": sweep.energies for k, sweep in enumerate(sweeps)}
    arrays["sweeps"] = np.array(
        [(sweep.discarded_weight, sweep.bond_dimension) for sweep in sweeps]
    )
    with replacing(path) as temporary:
        np.savez(temporary, **arrays)


def load(path: Path | None, mpo: Mpo) -> tuple[Chain, list[Sweep]] | None:
    """The chain and its history. A missing or damaged file only costs a fresh start."""
    if path is None:
        return None
    try:
        with path.open("rb") as file, np.load(file) as saved:
            sweeps = [
                Sweep(saved[f"energies{k}"], weight, int(states))
                for k, (weight, states) in enumerate(saved["sweeps"].tolist())
            ]
            bases = [
                Basis(*(saved[f"{name}{k}"] for name in Basis._fields))
                for k in range(mpo.sites - 2)
            ]
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None
    return Chain(mpo, len(sweeps[-1].energies), bases, len(sweeps) % 2), sweeps
