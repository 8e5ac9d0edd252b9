"""Ising `ed` beside QuSpin on rings and spin glasses, and one large instance on 1 and 2 ranks."""

from __future__ import annotations

import argparse

import numpy as np

from benchmarks.ed_timing import per_instance, print_large
from benchmarks.timing import print_table, run_peer
from solvers import Ising

_LANCZOS_SETTLED = 1e-11
_ARPACK_TOLERANCE = 1e-8
"""Relative to the energy. It leaves correlations off by about the default tolerance of 1e-7."""
_OBSERVED = ("gap", "zz_correlations")


def compare(name: str, system: Ising, observe: tuple[str, ...] = ()) -> tuple[object, ...]:
    """The last figure is the largest difference: relative for the energy alone, else absolute."""
    inputs = system.draw(0, 0, max(3, min(100, 2 ** ((21 if observe else 23) - system.sites))))
    terms = system.hamiltonian(inputs)
    arrays = {key: getattr(terms, key) for key in ("bonds", "couplings", "fields", "z_fields")}
    request = {
        **{key: values.tolist() for key, values in arrays.items()},
        "sites": system.sites,
        "observe": bool(observe),
        "tolerance": _ARPACK_TOLERANCE if observe else _LANCZOS_SETTLED,
    }
    peer = run_peer("ising_ed", request)
    seconds, labels = per_instance(system, inputs, observe)
    differences = [np.abs(peer["labels"][key] - labels[key]).max() for key in observe]
    differences.append(np.abs(peer["labels"]["energy"] / labels["energy"] - 1).max())
    times = (1e3 * seconds, 1e3 * peer["seconds"], peer["seconds"] / seconds)
    return name, ", ".join(observe) or "energy", *times, max(differences)


def glass(shape: str, field: str, **more: str) -> Ising:
    return Ising(lattice=f"square:{shape}", coupling="normal:0:1", field=field, **more)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="*", default=[16, 20, 22], help="of rings")
    parser.add_argument("--glasses", nargs="*", default=["4x4", "4x5"])
    parser.add_argument("--biased", nargs="*", default=["4x4"], help="glasses with z fields")
    parser.add_argument("--field", default="uniform:0:2", help="of the glasses")
    parser.add_argument("--large", type=int, default=25, help="0 leaves it out")
    arguments = parser.parse_args()
    jobs = [(f"ring, N = {sites}", Ising.setup(4, sites), ()) for sites in arguments.sites]
    for observe in ((), _OBSERVED):
        jobs += [(shape, glass(shape, arguments.field), observe) for shape in arguments.glasses]
        jobs += [
            (f"{shape}, z fields", glass(shape, arguments.field, z_field="normal:0:0.5"), observe)
            for shape in arguments.biased
        ]
    heading = ("Lattice", "Labels", "ed, ms", "QuSpin, ms", "Ratio", "Difference")
    print_table(heading, (compare(*job) for job in jobs))
    if arguments.large:
        print_large(Ising.setup(4, arguments.large), repeats=3)
