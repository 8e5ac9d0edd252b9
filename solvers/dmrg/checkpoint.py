"""An unfinished descent as plain arrays. The bases determine the whole chain."""

import numpy as np

from solvers.dmrg.blocks import Basis
from solvers.dmrg.chain import Chain, Sweep
from solvers.dmrg.mpo import Mpo


def snapshot(chain: Chain, sweeps: list[Sweep]) -> dict[str, np.ndarray]:
    bases = chain.bases[1 - chain.end]
    arrays = {
        f"{name}{k}": x for k, basis in enumerate(bases) for name, x in basis._asdict().items()
    }
    arrays |= {f"energies{k}": sweep.energies for k, sweep in enumerate(sweeps)}
    arrays["sweeps"] = np.array(
        [(sweep.discarded_weight, sweep.bond_dimension) for sweep in sweeps]
    )
    return arrays


def restore(saved: dict[str, np.ndarray], mpo: Mpo) -> tuple[Chain, list[Sweep]]:
    sweeps = [
        Sweep(saved[f"energies{k}"], weight, int(states))
        for k, (weight, states) in enumerate(saved["sweeps"].tolist())
    ]
    bases = [Basis(*(saved[f"{name}{k}"] for name in Basis._fields)) for k in range(mpo.sites - 2)]
    return Chain(mpo, len(sweeps[-1].energies), bases, len(sweeps) % 2), sweeps
