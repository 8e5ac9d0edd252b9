"""Our training loop against a plain PyTorch DataLoader loop, in processor time on one core.

    python -m benchmarks.training_loop

Both sides run Adam on the same rows and batch size, and validate after every epoch. Ours is a
whole call of `train`, with reading, checking and saving; the plain loop starts from tensors.
"""

import itertools
import tempfile
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import solvers
from benchmarks.timing import cpu_seconds, print_table
from solvers import Ising, Speckle
from training import Training, train
from training.model import build_network

CASES = [
    ("periodic", Ising.setup(2, 20), 2000, 30),
    ("dense", Ising.setup(2, 20), 2000, 30),
    ("global-average", Ising.setup(2, 20), 2000, 30),
    ("global-max", Speckle(length=20), 160, 30),
]


def plain_layers(name, system):
    """The paper's convolutional networks as one would write them from torch's own layers."""
    if name not in ("global-average", "global-max"):
        return None
    sizes, average = Training(network=name).sizes(system), name == "global-average"
    activation, pooling = (nn.ELU, nn.AvgPool1d) if average else (nn.ReLU, nn.MaxPool1d)
    layers = []
    for number in range(1, sizes.convolutions + 1):
        inputs = sizes.filters if layers else 1
        layers += [nn.Conv1d(inputs, sizes.filters, sizes.kernel, padding="same"), activation()]
        if number % sizes.pool_every == 0 and number < sizes.convolutions:
            layers.append(pooling(sizes.pool, ceil_mode=True))
    layers += [nn.AdaptiveAvgPool1d(1) if average else nn.AdaptiveMaxPool1d(1), nn.Flatten()]
    for pair in itertools.pairwise([sizes.filters, *sizes.hidden]):
        layers += [nn.Linear(*pair), activation()]
    return nn.Sequential(*layers, nn.Linear(sizes.hidden[-1], 1), nn.Flatten(0))


def plain_loop(network, forward, descriptors, targets, batch_size, epochs):
    held = len(targets) // 10
    rows = TensorDataset(descriptors[held:], targets[held:])
    loader = DataLoader(rows, batch_size=batch_size, shuffle=True)
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(epochs):
        for batch, wanted in loader:
            optimizer.zero_grad()
            nn.functional.mse_loss(forward(batch).float(), wanted).backward()
            optimizer.step()
        with torch.no_grad():
            nn.functional.mse_loss(forward(descriptors[:held]).float(), targets[:held]).item()


def measure(folder, name, system, rows, epochs):
    data = solvers.solve(system, samples=rows, out=folder / f"{system.kind}.h5")
    spec = Training(network=name)
    network, layers = build_network(spec, system), plain_layers(name, system)
    descriptors = network.tensor(network.describe(data.inputs(), system))
    targets = network.tensor(data["energy"])
    network.calibrate(descriptors, targets, system)
    shared = (descriptors, targets, spec.entry(system.kind).batch_size, epochs)

    def ours():
        train(data, folder / "model", network=name, epochs=epochs, optimizer="adam").unlink()

    adam = cpu_seconds(ours, 2)
    same = cpu_seconds(lambda: plain_loop(network, lambda x: network(x, system), *shared), 2)
    stock = layers and cpu_seconds(lambda: plain_loop(layers, layers, *shared), 2) / adam
    per_row = 1e6 / (rows * epochs)
    return name, system.kind, adam * per_row, same / adam, stock or ""


def main():
    torch.set_num_threads(1)
    heading = ["Network", "System", "Ours, µs per row and epoch", "Plain loop, our module / ours"]
    heading += ["Plain loop, stock layers / ours"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(heading, (measure(Path(folder), *case) for case in CASES))


if __name__ == "__main__":
    main()
