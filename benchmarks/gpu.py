"""Every network on CUDA against the CPU: the same answers and gradients, and the time of both.

    python -m benchmarks.gpu [--quick] [--cpu-only]

It needs no MPI, and exits with 1 if a check fails. ``--cpu-only`` puts the CPU on both sides.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.linalg import norm

from benchmarks.timing import print_table
from solvers import Dataset, Fermions, Ising, Speckle, solve
from training import parallel, train
from training.catalog import NETWORKS
from training.model import Model

# Without PETSc, ED goes up to 128 states.
SYSTEMS = {
    "Ising chain, N = 100": Ising.setup(2, 100),
    "Ising with far bonds, N = 7": Ising.setup(3, 7),
    "speckle, L = 20": Speckle(length=20),
    "fermions, N = 8": Fermions(sites=8, interaction=2.0),
}
CHECKED_ROWS = 32
TOLERANCE = 3e-5
"""Of the answers' spread. Single precision errs by up to 4e-6, and TF32 weights by 4e-5 or more."""
GRADIENT_TOLERANCE = 1e-2
"""Rounding can flip a ReLU or a maximum, which changes a gradient by a step."""
LOSS_RATIO = 1.2
"""Training amplifies rounding, so two devices reach similar losses but not the same weights."""


class Side(NamedTuple):
    """What one device makes of one network."""

    answers: np.ndarray
    gradient: np.ndarray
    loss: float
    repeats: bool
    training_seconds: float
    prediction_seconds: float


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu().numpy()


def timed(action):
    """The result and the wall seconds of `action`, which must wait for the device."""
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def answers_and_gradient(model, data):
    rows, network = slice(0, min(CHECKED_ROWS, data.samples)), model.members[0].eval()
    inputs = model.task.inputs(data, rows)
    targets = torch.from_numpy(model.task.targets(data, rows)).to(network.device)
    with parallel.reproducible():
        answers = network(network.tensor(network.describe(inputs, data.system)), data.system)
        loss = model.task.loss(answers, targets, data.system).mean()
        gradient = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
    return answers.detach().double().cpu().numpy(), flat(gradient)


def measure(network, path, folder, side, epochs):
    """Train twice on this process's device, then try the CPU's model, so the weights are equal."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*deterministic")
        settings = {"network": network, "epochs": epochs}
        first = Model.load(train(path, folder / f"{side}-warm-up", **settings))
        out, training_seconds = timed(lambda: train(path, folder / side, **settings))
    second, model = Model.load(out), Model.load(folder / "cpu")
    repeats = np.array_equal(*(flat(m.members[0].parameters()) for m in (first, second)))
    with Dataset(path) as data:
        answers, gradient = answers_and_gradient(model, data)
        inputs = model.task.inputs(data, slice(0, data.samples))
        _, prediction_seconds = timed(lambda: model.predict(inputs, data.system))
    loss = second.card["history"][0][-1]["train_loss"]
    return Side(answers, gradient, loss, repeats, training_seconds, prediction_seconds)


def compare(cpu, other):
    """The differences between two sides, and the names of the checks that they fail."""
    answers = norm(other.answers - cpu.answers) / norm(cpu.answers - cpu.answers.mean(0))
    gradient = float(norm(other.gradient - cpu.gradient) / norm(cpu.gradient))
    ratio = other.loss / cpu.loss
    passed = {
        "answers": answers <= TOLERANCE,
        "gradient": gradient <= GRADIENT_TOLERANCE,
        "loss": 1 / LOSS_RATIO <= ratio <= LOSS_RATIO,
        "repeat": cpu.repeats and other.repeats,
    }
    return (answers, gradient, ratio), [name for name, held in passed.items() if not held]


def hide_gpus():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def cases(folder, samples):
    for index, (name, system) in enumerate(SYSTEMS.items()):
        path = folder / f"{index}.h5"
        solve(system, samples=samples, wavefunction=system.kind == "fermions", out=path).close()
        for network, kinds in NETWORKS.items():
            if system.kind in kinds:
                yield network, name, path, folder / f"{index}-{network}"


def rows(folder, samples, epochs, failures):
    # A process keeps the device that it starts with, so the CPU's side gets its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), hide_gpus) as without_gpu:
        for network, name, path, models in cases(folder, samples):
            cpu = without_gpu.submit(measure, network, path, models, "cpu", epochs).result()
            try:
                other = measure(network, path, models, "other", epochs)
            except Exception as error:  # the other networks are still worth checking
                failures.append(f"{network} on {name}: {error!r}")
                continue
            differences, failed = compare(cpu, other)
            failures += [f"{network} on {name}: {check}" for check in failed]
            times = (f"{a:.3g} / {b:.3g}" for a, b in zip(cpu[-2:], other[-2:], strict=True))
            yield network, name, *differences, *times, ", ".join(failed) or "none"


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a few rows: checks, but no timing")
    parser.add_argument("--cpu-only", action="store_true", help="compare the CPU with itself")
    options = parser.parse_args(argv)
    if options.cpu_only:
        hide_gpus()
    elif not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} sees no CUDA device")
    other = "CPU" if options.cpu_only else torch.cuda.get_device_name()
    print(f"torch {torch.__version__}: the CPU on {torch.get_num_threads()} threads / {other}\n")
    heading = ["Network", "System", "Answers differ", "Gradients differ", "Ratio of losses"]
    heading += ["Training, s", "Prediction, s", "Failed checks"]
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            heading, rows(Path(folder), *((8, 1) if options.quick else (1000, 3)), failures)
        )
    for failure in failures:
        print(f"FAILED {failure}", file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
