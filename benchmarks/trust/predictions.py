"""Does `predict` refuse the rows that it would get wrong, and only those?

Default networks are trained, and then shown the families of `unusual_inputs` at one to four times
their size, and ordinary rows at up to 16 times. A number is wrong if it is off by more than 4
uncertainties and 10 times the error on ordinary rows of that size.
"""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import solvers
import training
from benchmarks.timing import print_table
from benchmarks.trust import oracles
from benchmarks.trust.unusual_inputs import COUPLINGS, POTENTIALS, WELLS
from solvers import Fermions, Ising, Speckle

MOST_WRONG, MOST_REFUSED = 0.02, 0.001


def normal(generator, system):
    return generator.normal(0, 0.5, system.sites)


def diluted(generator, system):
    return generator.uniform(0.5, 1, system.sites) * (generator.random(system.sites) > 0.2)


@dataclass(frozen=True)
class Trial:
    """A model of `system`, tried on `families` at the first `sizes` and on ordinary rows at all."""

    system: object
    rows: int
    families: dict
    sizes: tuple
    larger: tuple
    settings: dict = field(default_factory=dict)


def _own(name):
    return Ising(sites=20, field=0.5, distribution=f"{__name__}:{name}")


TRIALS = {
    "chain in [0, 1]": Trial(Ising.setup(2, 20), 4000, COUPLINGS, (20, 80), (5, 320)),
    "chain in [−1, 1], ensemble": Trial(
        Ising.setup(1, 20), 2000, COUPLINGS, (20, 80), (5, 320), {"ensemble": 3}
    ),
    "chain, global-average": Trial(
        Ising.setup(2, 20), 4000, COUPLINGS, (20, 80), (), {"network": "global-average"}
    ),
    "chain, own normal": Trial(_own("normal"), 3000, COUPLINGS, (20, 80), (5, 320)),
    "chain, own diluted": Trial(_own("diluted"), 3000, COUPLINGS, (20, 80), (5, 320)),
    "second neighbours": Trial(Ising.setup(3, 12), 2000, COUPLINGS, (12, 15), (5, 48, 192)),
    "frustrated": Trial(
        Ising(sites=12, field=1.0, far_range=3, coupling_range=(-1, 1)),
        *(2000, COUPLINGS, (12,), (5, 48, 192)),
    ),
    "speckle": Trial(Speckle(length=20), 6000, POTENTIALS, (1024, 4096), (256, 16384)),
    "densities, U = 0": Trial(Fermions(sites=10, interaction=0.0), 200, WELLS, (10, 42), (6, 158)),
    "densities, U = 2": Trial(Fermions(sites=10, interaction=2.0), 200, WELLS, (10, 14), (6, 18)),
    "wave functions": Trial(
        Fermions(sites=10, interaction=2.0), 1000, WELLS, (10,), (), {"network": "wavefunction"}
    ),
}


def trained(trial, folder, seed, rows=None, **settings):
    data = Path(folder) / "data.h5"
    states = trial.settings.get("network") == "wavefunction"
    rows = rows or trial.rows
    solvers.solve(trial.system, samples=rows, seed=seed, wavefunction=states, out=data).close()
    model = training.train(data, Path(folder) / "model", **trial.settings, **settings)
    return training.Model.load(model)


def _solved(system, inputs):
    """What the model is shown, and the exact answer."""
    if not isinstance(system, Fermions):
        return inputs, solvers.solve(system, inputs=inputs)["energy"]
    if system.interaction:
        pairs = solvers.solve(system, inputs=inputs, method="ed")["density_correlations"]
    else:
        pairs = np.array([oracles.slater(row, system.sites // 2)[1] for row in inputs["potential"]])
    return {"density": pairs.diagonal(axis1=1, axis2=2).copy()}, pairs


def _errors(model, system, inputs):
    """Each row's r.m.s. error and uncertainty, and whether it gets a number."""
    shown, exact = _solved(system, inputs)
    found = training.predict(model, shown, anyway=True)
    if (state := found.get("wavefunction")) is None:
        error = found.get("energy", found.get("density_correlations")) - exact
    else:
        exact = solvers.solve(system, inputs=inputs, wavefunction=True)["wavefunction"]
        error = state - exact * np.sign(np.vecdot(state, exact))[:, None]
    error = np.sqrt(np.mean(error.reshape(len(error), -1) ** 2, 1))
    return error, found.get("energy_uncertainty", 0), found["status"] == 1


def unusual(model, trial, count, seed):
    """By family, the rows that were tried, that were refused, and that got a wrong number."""
    random, tally = np.random.default_rng(seed), {name: np.zeros(3, int) for name in trial.families}
    for size in trial.sizes:
        system = trial.system.resized(size)
        usual = np.sqrt(np.mean(_errors(model, system, system.draw(seed + 1, 0, 100))[0] ** 2))
        for name, change in trial.families.items():
            inputs = {k: change(random, v) for k, v in system.draw(seed + 2, 0, count).items()}
            changed = system.resized(next(iter(inputs.values())).shape[1])
            error, uncertainty, answered = _errors(model, changed, inputs)
            wrong = answered & (error > 4 * uncertainty) & (error > 10 * usual)
            tally[name] += count, np.sum(~answered), wrong.sum()
    return tally


def ordinary(model, trial, count, seed):
    """The rows of the training distribution that were tried, and that were refused."""
    tried = refused = 0
    for size in trial.sizes + trial.larger:
        system = trial.system.resized(size)
        rows = max(1, count // 5) if isinstance(system, Fermions | Speckle) else count
        for start in range(0, rows, 200):
            inputs = system.draw(seed + 3, start, min(rows, start + 200))
            shown = _solved(system, inputs)[0] if isinstance(system, Fermions) else inputs
            refused += np.count_nonzero(model.domain.judge(shown, system)[0])
        tried += rows
    return tried, refused


def run(scale, seed):
    table, totals = [], np.zeros(5, int)
    for name, trial in TRIALS.items():
        with tempfile.TemporaryDirectory() as folder:
            model = trained(trial, folder, seed)
        families = unusual(model, trial, max(1, round(40 * scale)), seed)
        counts = [*sum(families.values()), *ordinary(model, trial, round(10_000 * scale), seed)]
        wrong = ", ".join(f"{family} {found[2]}" for family, found in families.items() if found[2])
        table.append([name, *counts, wrong])
        totals += counts
    heading = ("model", "unusual", "refused", "wrong", "ordinary", "refused", "wrong, by family")
    print_table(heading, [*table, ["all", *totals, ""]])
    return totals[2] <= MOST_WRONG * totals[0] and totals[4] <= MOST_REFUSED * totals[3]
