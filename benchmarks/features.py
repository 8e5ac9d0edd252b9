"""Each feature as the same job in three forms: Python, a command and a campaign script."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from solvers import Fermions, Ising, Speckle, solve
from solvers.systems import System
from training import Training


@dataclass(frozen=True)
class Forms:
    python: str
    command: list[object]
    campaign: str | None = None


@dataclass(frozen=True)
class Feature:
    """`forms(count, seed)` prepares its inputs in the working directory and describes the job."""

    name: str
    small: int
    usual: int
    forms: Callable[[int, int], Forms]


def solver(system: System, method: str, usual: int) -> Feature:
    def forms(count: int, seed: int) -> Forms:
        settings = f"{system!r}, samples={count}, seed={seed}, method={method!r}"
        words = ["--samples", count, "--seed", seed, "--method", method, "--out", "command.h5"]
        return Forms(
            f"solvers.solve({settings})",
            ["solve", *system.flags(), *words],
            f"study.dataset('data', {settings})",
        )

    return Feature(f"{system.kind} {method}, size {system.size}", 1, usual, forms)


def table(count: int, seed: int) -> Forms:
    ring = Ising.setup(2, sites=20)
    np.savetxt("rings.csv", ring.draw(seed, 0, count)["couplings"], delimiter=",")
    return Forms(
        f"solvers.solve({ring!r}, inputs='rings.csv')",
        ["solve", *ring.flags(), "--input", "rings.csv", "--out", "command.h5"],
        f"study.dataset('data', {ring!r}, inputs='rings.csv')",
    )


def writing(count: int, seed: int) -> Forms:
    ring = Ising.setup(2, sites=100)
    np.savez("own.npz", **solve(ring, samples=count, seed=seed))
    return Forms(
        f"solvers.import_dataset({ring!r}, 'own.npz', 'own.npz', 'python.h5')",
        [
            "import",
            *ring.flags(),
            "--input",
            "own.npz",
            "--labels",
            "own.npz",
            "--out",
            "command.h5",
        ],
    )


def reading(count: int, seed: int) -> Forms:
    solve(Ising.setup(2, sites=100), samples=count, seed=seed, out="data.h5")
    return Forms(
        "data = solvers.Dataset('data.h5'); data.require('energy'); data.inputs()",
        ["inspect", "data.h5"],
        "study.existing('data', 'data.h5')",
    )


def merging(count: int, seed: int) -> Forms:
    halves = {"a.h5": range(count // 2), "b.h5": range(count // 2, count)}
    for name, rows in halves.items():
        solve(Ising.setup(2, sites=100), samples=count, seed=seed, rows=rows, out=name)
    return Forms(f"solvers.merge({[*halves]}, 'python.h5')", ["merge", *halves, "--out", "all.h5"])


def network(name: str, system: System, usual: int) -> list[Feature]:
    """Two epochs of training, and the prediction of ten times as many rows."""
    state = "wavefunction" in Training(network=name).labels(system.kind)

    def training(count: int, seed: int) -> Forms:
        solve(system, samples=count, seed=seed, wavefunction=state, out="data.h5")
        words = ["--data", "data.h5", "--network", name, "--epochs", 2]
        return Forms(
            f"training.train('data.h5', 'python.safetensors', network={name!r}, epochs=2)",
            ["train", *words, "--out", "command.safetensors"],
            f"study.train('model', {name!r}, on=study.existing('data', 'data.h5'), epochs=2)",
        )

    def prediction(count: int, seed: int) -> Forms:
        from training import train

        data = solve(system, samples=20, seed=seed, wavefunction=state, out="data.h5")
        train(data.path, "model.safetensors", network=name, epochs=1)
        inputs = system.draw(seed + 1, 0, count)
        if isinstance(system, Fermions):
            inputs = {"density": data["density"][np.arange(count) % data.samples]}
        np.savez("inputs.npz", **inputs)
        return Forms(
            "training.predict('model.safetensors', 'inputs.npz')",
            ["predict", "model.safetensors", "--input", "inputs.npz", "--out", "command.npz"],
        )

    title = f"{name}, {system.kind} size {system.size}"
    return [
        Feature(f"train {title}", 20, usual, training),
        Feature(f"predict {title}", 1, 10 * usual, prediction),
    ]


def report(count: int, seed: int) -> Forms:
    from campaign import Campaign

    study = Campaign("report", seed=seed)
    tests = [study.dataset(f"test-{n}", Ising.setup(2, 10 + n), 200) for n in range(count)]
    model = study.train("model", on=study.dataset("rows", Ising.setup(2, 10), 100), epochs=1)
    study.extrapolate("sizes", model, on=tests)
    study.run(out="finished")
    return Forms(
        "campaign.report.write_report(campaign.Run('finished'), None)", ["report", "finished"]
    )


FEATURES = [
    solver(Ising.setup(1, 100), "free-fermion", 100_000),
    solver(Ising.setup(3, 16), "ed", 100),
    solver(Ising.setup(3, 50), "qmc", 1),
    solver(Ising.setup(3, 24), "dmrg", 2),
    solver(Speckle(length=20), "finite-difference", 2_000),
    solver(Fermions(sites=14, interaction=2), "ed", 200),
    solver(Fermions(sites=22, interaction=2), "dmrg", 2),
    Feature("read a text table, 20 columns", 1, 10_000, table),
    Feature("write a dataset, N = 100", 1, 20_000, writing),
    Feature("read and check a dataset, N = 100", 1, 20_000, reading),
    Feature("merge two shards, N = 100", 2, 20_000, merging),
    *network("periodic", Ising.setup(2, 20), 2_000),
    *network("periodic", Speckle(length=20), 500),
    *network("dense", Ising.setup(2, 20), 2_000),
    *network("global-max", Speckle(length=20), 100),
    *network("global-average", Ising.setup(2, 20), 1_000),
    *network("extensive", Ising.setup(2, 20), 500),
    *network("wavefunction", Fermions(sites=10, interaction=2), 200),
    *network("correlator", Fermions(sites=10, interaction=2), 500),
    *network("periodic-correlator", Fermions(sites=10, interaction=2), 100),
    Feature("report, per test set", 1, 3, report),
]
