import itertools

import numpy as np
import pytest

import solvers
from solvers import Dataset, Ising, QuenchedError, Speckle
from solvers.runtime.signals import Interrupted
from tests.support.models import energies, ring_data, weights
from training import Model, evaluate, train
from training.fitting import feed, loop
from training.model_file import read_arrays, read_card

OWN_NETWORK = """
from torch import nn

class Local(nn.Sequential):
    def __init__(self, system, width=4):
        super().__init__(
            nn.Conv1d(1, width, 3), nn.BatchNorm1d(width), nn.ELU(), nn.Dropout(0.1),
            nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(width, 1),
        )

class Broadcasts(nn.Conv1d):
    def __init__(self, system):
        super().__init__(1, 1, 1)
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return ring_data(tmp_path_factory.mktemp("data"))


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN_NETWORK)
    return f"{tmp_path}/own.py:Local"


def stop_after(monkeypatch, steps):
    calls = itertools.count(1)
    monkeypatch.setattr(loop, "stop_requested", lambda: next(calls) % steps == 0)


def test_periodic_learns_a_critical_ring_and_extrapolates(tmp_path):
    model = train(ring_data(tmp_path, 16, 800), tmp_path / "model", epochs=2)
    near, far = evaluate(model, [ring_data(tmp_path, n, 50, seed=2) for n in (16, 300)])
    assert near["r2"] > 0.99997
    assert far["r2"] > 0.999


def test_periodic_learns_speckle_and_extrapolates(tmp_path):
    files = [tmp_path / "short.h5", tmp_path / "long.h5"]
    for path, length, samples in zip(files, (10, 40), (1200, 60), strict=True):
        solvers.solve(Speckle(length=length), samples=samples, out=path).close()
    assert evaluate(train(files[0], tmp_path / "model", epochs=6), files[1])[0]["r2"] > 0.97


def test_thirty_instances_carry_the_papers_network_to_a_new_size(tmp_path):
    small, few, test = (
        ring_data(tmp_path, *sizes) for sizes in ((6, 1500, 1), (30, 30, 2), (30, 200, 3))
    )
    base = train(small, tmp_path / "base", network="global-average", epochs=8)
    before, after = evaluate([base, train(few, tmp_path / "tuned", init=base)], test)
    assert 1 - after["r2"] < min(0.03, (1 - before["r2"]) / 3)


@pytest.mark.parametrize("optimizer", ["shampoo", "adam"])
@pytest.mark.parametrize("users", [False, True], ids=["periodic", "with-dropout"])
def test_resumed_training_is_identical(data, own, tmp_path, monkeypatch, optimizer, users):
    both = [data, ring_data(tmp_path, 6, 50)]
    settings = {"epochs": 3, "batch_size": 32, "ensemble": 2, "optimizer": optimizer}
    settings["network"] = own if users else None
    whole = train(both, tmp_path / "whole", **settings)
    stop_after(monkeypatch, 9)  # within epochs, at the end of one, and at the end of a member
    for _ in range(4):
        with pytest.raises(Interrupted):
            train(both, tmp_path / "pieces", **settings)
        assert not (tmp_path / "pieces").exists()
    pieces = train(both, tmp_path / "pieces", **settings)
    assert np.array_equal(weights(pieces), weights(whole))
    losses = [[e["train_loss"] for e in read_card(m)["history"][1]] for m in (whole, pieces)]
    assert losses[0] == losses[1]
    assert not list(tmp_path.glob("*.checkpoint"))


def test_streaming_reads_block_by_block_and_changes_nothing(data, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "BLOCK_BYTES", 1)
    reads, inputs = [], Dataset.inputs
    monkeypatch.setattr(Dataset, "inputs", lambda d, rows: reads.append(rows) or inputs(d, rows))
    kept = train(data, tmp_path / "kept", epochs=3, batch_size=8)
    once = len(reads)
    streamed = train(data, tmp_path / "streamed", epochs=3, batch_size=8, cache_bytes=0)
    assert np.array_equal(weights(kept), weights(streamed))
    assert len(reads) - once > 2 * once
    # The first three are the checksums, the range of the couplings and the sample for scaling.
    assert max(rows.stop - rows.start for rows in reads[once + 3 :]) <= 32


def test_stops_early_and_keeps_the_best_weights(tmp_path):
    system, noise = Ising.setup(2, 8), np.random.default_rng(0).normal(size=60)
    inputs = system.draw(0, 0, 60)
    labels = {"energy": noise, "energy_error": np.full(60, 9.0)}
    solvers.import_dataset(system, inputs, labels, tmp_path / "noise.h5").close()
    settings = {"network": "dense", "epochs": 200, "patience": 12, "validation": 0.5}
    model = train(tmp_path / "noise.h5", tmp_path / "model", **settings)
    card = read_card(model)
    assert len(card["history"][0]) == card["best_epochs"][0] + 12
    found = energies(Model.load(model).members[0].eval(), inputs, system)
    held_out = np.mean((found - noise)[1::2] ** 2) / noise[::2].var()
    assert held_out == pytest.approx(card["best_losses"][0], rel=1e-5)
    assert held_out < card["history"][0][-1]["validation_loss"]


@pytest.mark.parametrize(
    ("network", "frozen"),
    [("global-max", ("stack",)), ("periodic", ("embed", "gate", "drive", "relay"))],
)
def test_frozen_convolutions_stay_and_the_rest_moves(data, tmp_path, network, frozen):
    base = train(data, tmp_path / "base", network=network, epochs=1)
    other = ring_data(tmp_path, 12, 60, setup=1)  # a transfer may change the physics
    tuned = train(other, tmp_path / "tuned", init=base, freeze_convolutions=True, epochs=5)
    before, after = read_arrays(base), read_arrays(tuned)
    for name in (name for name in before if name.endswith("weight")):
        assert np.array_equal(before[name], after[name]) == any(word in name for word in frozen)
    assert read_card(tuned)["parent"]["sizes"] == [8]


def test_sizes_take_turns(data, tmp_path, monkeypatch):
    sizes, step = [], loop.Fit._step
    monkeypatch.setattr(
        loop.Fit, "_step", lambda fit, b: sizes.append(b.feed.system.size) or step(fit, b)
    )
    train([data, ring_data(tmp_path, 5, 20)], tmp_path / "model", rows=20, cycle=5, epochs=12)
    assert sizes == [8] * 5 + [5] * 5 + [8] * 2


def test_l2_penalty_shrinks_the_weights(data, tmp_path):
    free, held = (
        np.linalg.norm(read_arrays(model)["members.0.head.layers.1.weight"])
        for l2 in (0, 0.1)
        for model in [train(data, tmp_path / f"{l2}", network="dense", l2=l2, epochs=30)]
    )
    assert held < 0.95 * free


def test_finished_model_is_reused_and_never_replaced(data, tmp_path):
    model = train(data, tmp_path / "model", epochs=1)
    written = model.stat().st_mtime_ns
    train(data, model, epochs=1)
    with pytest.raises(QuenchedError, match="epochs: 1, not 2"):
        train(data, model, epochs=2)
    with Dataset(data) as dataset:
        shifted = {"energy": dataset["energy"] + 1e-3}
        relabelled = solvers.import_dataset(dataset.system, data, shifted, tmp_path / "new.h5")
    with pytest.raises(QuenchedError, match="data: "):
        train(relabelled, model, epochs=1)
    with pytest.raises(QuenchedError, match="not a quenched model"):
        train(data, data, epochs=1)
    assert model.stat().st_mtime_ns == written


def test_checkpoint_of_another_training_is_not_continued(data, tmp_path, monkeypatch):
    stop_after(monkeypatch, 1)
    with pytest.raises(Interrupted):
        train(data, tmp_path / "model")
    with pytest.raises(QuenchedError, match=r"checkpoint made with other .*seed: 0, not 1"):
        train(data, tmp_path / "model", seed=1)


def test_unlabelled_rows_are_refused(data, tmp_path):
    import h5py

    partial = ring_data(tmp_path, seed=5)
    with h5py.File(partial, "r+") as file:
        file["status"][7] = 0
    with pytest.raises(QuenchedError, match="1 of 120 rows are not solved"):
        train(partial, tmp_path / "other")
    with pytest.raises(QuenchedError, match="1 of 120 rows are not solved"):
        evaluate(train(data, tmp_path / "model", epochs=1), partial)


def test_divergence_leaves_no_model(data, tmp_path):
    with pytest.raises(QuenchedError, match="learning-rate"):
        train(data, tmp_path / "model", network="dense", learning_rate=1e12, optimizer="adam")
    assert not (tmp_path / "model").exists()


def test_users_network_is_bound_to_its_source(data, own, tmp_path):
    settings = {"options": {"width": 6}, "epochs": 40, "learning_rate": 0.05}
    model, test = train(data, tmp_path / "model", network=own, **settings), ring_data(tmp_path, 30)
    assert evaluate(model, test)[0]["r2"] > 0.5
    with pytest.raises(QuenchedError, match="one number per row"):
        train(data, tmp_path / "other", network=own.replace("Local", "Broadcasts"))
    (tmp_path / "own.py").write_text(OWN_NETWORK.replace("ELU", "ReLU"))
    with pytest.raises(QuenchedError, match="has changed since"):
        evaluate(model, test)
