"""block2 and TeNPy on spin lattices, in the lattice's own order and stopped by an oracle.

Each raises its bond dimension until its energy is within the tolerance of a reference. It pays for
its operator and its sweeps, and never for finding out that it is done.
"""

import json
import sys
import tempfile
import time

import numpy as np

_RAMP = (24, 32, 48, 64, 100, 150, 220, 330, 500, 750)


def block2(sites, bonds, couplings, field, symmetry):
    """Yield the bond dimension and the energy after each sweep."""
    from pyblock2.driver.core import DMRGDriver, SymmetryTypes

    yield
    kinds = {"parity": SymmetryTypes.SAny, "u1": SymmetryTypes.SGB, "su2": SymmetryTypes.SU2}
    with tempfile.TemporaryDirectory() as scratch:
        memory = {"stack_mem": 1 << 31, "fp_codec_cutoff": 0.0}
        driver = DMRGDriver(scratch=scratch, symm_type=kinds[symmetry], n_threads=1, **memory)
        if symmetry == "parity":
            terms = _ising_terms(driver, sites, bonds, couplings, field)
        else:
            terms = _heisenberg_terms(driver, sites, bonds, couplings, symmetry == "su2")
        hamiltonian = driver.get_mpo(terms, iprint=0)
        state = driver.get_random_mps("state", bond_dim=16)

        def sweep(count, states, noises, residual):
            settings = {"bond_dims": [states], "noises": noises, "thrds": [residual]}
            return driver.dmrg(hamiltonian, state, count, tol=0, cutoff=1e-20, **settings)

        sweep(4, 16, [1e-4, 1e-5, 0], 1e-5)
        for states in _RAMP:
            residual = max(driver._dmrg.discarded_weights[-1] / 100, 1e-14)
            for _ in range(2):
                yield states, sweep(1, states, [0], residual)


def _ising_terms(driver, sites, bonds, couplings, field):
    """In the eigenbasis of X, with the flip parity conserved."""
    driver.set_symmetry_groups("Z2")
    even, odd = driver.bw.SX(0), driver.bw.SX(1)
    operators = {"": np.eye(2), "X": np.diag([1.0, -1.0]), "Z": np.eye(2)[::-1].copy()}
    driver.initialize_system(n_sites=sites, vacuum=even, target=even, hamil_init=False)
    driver.ghamil = driver.get_custom_hamiltonian(
        [[(even, 1), (odd, 1)]] * sites, [operators] * sites
    )
    terms = driver.expr_builder()
    terms.add_term("X", list(range(sites)), -field)
    terms.add_term("ZZ", bonds.ravel().tolist(), (-couplings).tolist())
    return terms.finalize(adjust_order=True, fermionic_ops="")


def _heisenberg_terms(driver, sites, bonds, couplings, su2):
    """block2's operators are spins, which are half the Pauli matrices."""
    sector = {"spin" if su2 else "heis_twosz": sites % 2}
    driver.initialize_system(n_sites=sites, heis_twos=1, **sector)
    terms = driver.expr_builder()
    for name, size in ({"(T+T)0": -2 * 3**0.5} if su2 else {"PM": 2, "MP": 2, "ZZ": 4}).items():
        terms.add_term(name, bonds.ravel().tolist(), (size * couplings).tolist())
    return terms.finalize(adjust_order=False)


def tenpy(sites, bonds, couplings, field, symmetry):
    """The same for the Ising model in TeNPy, whose sweep goes there and back."""
    from tenpy.algorithms.dmrg import TwoSiteDMRGEngine
    from tenpy.models.lattice import Chain
    from tenpy.models.model import CouplingModel, MPOModel
    from tenpy.networks.mps import MPS
    from tenpy.networks.site import SpinHalfSite
    from tenpy.tools.optimization import set_level

    set_level(3)
    yield
    chain = Chain(sites, SpinHalfSite(conserve=symmetry))
    terms = CouplingModel(chain)
    terms.add_onsite(-field, 0, "Sigmaz")
    for (i, j), coupling in zip(bonds.tolist(), couplings, strict=True):
        terms.add_coupling_term(-coupling, i, j, "Sigmax", "Sigmax")
    options = {
        "combine": True,
        "mixer": True,
        "mixer_params": {"amplitude": 1e-3, "disable_after": 2},
        "trunc_params": {"svd_min": 1e-8},
        "lanczos_params": {"N_max": 6, "P_tol": 1e-10},
    }
    state = MPS.from_lat_product_state(chain, [["up"]])
    engine = TwoSiteDMRGEngine(state, MPOModel(chain, terms.calc_H_MPO()), options)
    engine.mixer_activate()
    for states in (16, *_RAMP[1:]):
        engine.trunc_params["chi_max"] = states
        engine.sweep()
        yield states, engine.update_stats["E_total"][-1]


def main(tool, bonds, couplings, energy, tolerance, **problem):
    arrays = {"bonds": np.sort(bonds), "couplings": np.array(couplings)}
    sweeps = {"block2": block2, "tenpy": tenpy}[tool](**arrays, **problem)
    next(sweeps)  # the imports
    start = time.process_time()
    for states, reached in sweeps:
        if (error := 1 - reached / energy) <= tolerance:
            return {"seconds": time.process_time() - start, "error": error, "states": states}
    raise SystemExit(f"{tool} did not reach {tolerance:g}")


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
