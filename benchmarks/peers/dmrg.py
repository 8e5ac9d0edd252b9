"""block2 and TeNPy on the folded fermion ring, stopped by an oracle.

Each raises its bond dimension until the correlations are within the tolerance of a reference. It
pays for its operator, its sweeps and one measurement, and never for finding out that it is done.
"""

import json
import sys
import tempfile
import time

import numpy as np


def chain_positions(sites):
    site = np.arange(sites)
    return np.where(2 * site < sites, 2 * site, 2 * (sites - site) - 1).tolist()


def block2(potential, interaction):
    """Yield the bond dimension, the energy and a measuring function after each sweep."""
    from pyblock2.driver.core import DMRGDriver, SymmetryTypes

    yield
    sites, at = len(potential), chain_positions(len(potential))
    with tempfile.TemporaryDirectory() as scratch:
        driver = DMRGDriver(
            scratch=scratch,
            symm_type=SymmetryTypes.SGF,
            n_threads=1,
            stack_mem=1 << 31,
            fp_codec_cutoff=0.0,
        )
        driver.initialize_system(n_sites=sites, n_elec=sites // 2)
        terms = driver.expr_builder()
        for here, there, field in zip(at, at[1:] + at[:1], potential, strict=True):
            terms.add_term("CD", [here, there, there, here, here, here], [-1.0, -1.0, field])
            terms.add_term("CDCD", [here, here, there, there], interaction)
        hamiltonian = driver.get_mpo(terms.finalize(), iprint=0)
        state = driver.get_random_mps("state", bond_dim=32, occs=[0.5] * sites)

        def sweep(count, states, noises, residual):
            settings = {"bond_dims": [states], "noises": noises, "thrds": [residual]}
            return driver.dmrg(hamiltonian, state, count, tol=0, cutoff=1e-22, **settings)

        def measure():
            pairs = driver.get_npdm(state, pdm_type=2, npdm_expr="CDCD", mask=[0, 0, 1, 1])
            return np.reshape(pairs, (sites, sites))[np.ix_(at, at)]

        sweep(8, 32, [1e-4, 1e-5, 0], 1e-6)
        for states in (64, 128, 200, 280, 400):
            residual = max(driver._dmrg.discarded_weights[-1] / 100, 1e-15)
            for _ in range(2):
                yield states, sweep(1, states, [0], residual), measure


def tenpy(potential, interaction):
    """The same for TeNPy, whose sweep goes there and back."""
    from tenpy.algorithms.dmrg import TwoSiteDMRGEngine
    from tenpy.models.fermions_spinless import FermionModel
    from tenpy.networks.mps import MPS
    from tenpy.tools.optimization import set_level

    set_level(3)
    yield
    sites, at = len(potential), chain_positions(len(potential))
    ring = {"lattice": "Chain", "L": sites, "bc_x": "periodic", "order": "folded"}
    model = FermionModel({**ring, "conserve": "N", "J": 1.0, "V": interaction, "mu": -potential})
    favoured = int(potential[::2].sum() > potential[1::2].sum())
    pattern = [["full" if site % 2 == favoured else "empty"] for site in range(sites)]
    state = MPS.from_lat_product_state(model.lat, pattern)
    options = {
        "combine": True,
        "mixer": True,
        "mixer_params": {"amplitude": 1e-3, "disable_after": 3},
        "trunc_params": {"svd_min": 1e-10},
        "lanczos_params": {"N_max": 8, "P_tol": 1e-10},
    }
    engine = TwoSiteDMRGEngine(state, model, options)
    engine.mixer_activate()

    def measure():
        copy = state.copy()
        copy.canonical_form()
        return copy.correlation_function("N", "N", hermitian=True)[np.ix_(at, at)]

    for states in (32, 32, 32, 64, 128, 200, 280, 400):
        engine.trunc_params["chi_max"] = states
        discarded = engine.sweep()
        if states > 32:
            engine.lanczos_params["P_tol"] = max(discarded / 20, 1e-16)
            yield states, engine.update_stats["E_total"][-1], measure


def main(tool, potential, interaction, energy, correlations, tolerance):
    sweeps = {"block2": block2, "tenpy": tenpy}[tool](np.array(potential), interaction)
    next(sweeps)  # the imports
    start = time.process_time()
    for states, reached, measure in sweeps:
        if reached - energy > 5 * tolerance:  # far too early to measure
            continue
        before = time.process_time()
        error = np.abs(measure() - correlations).max()
        if error <= tolerance:
            return {"seconds": time.process_time() - start, "error": error, "states": states}
        start += time.process_time() - before
    raise SystemExit(f"{tool} did not reach {tolerance:g}")


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
