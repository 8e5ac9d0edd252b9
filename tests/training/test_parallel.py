import os
import signal
import subprocess
import time

import numpy as np
import pytest

from solvers import Dataset, Ising, QuenchedError
from solvers.runtime.mpi import Serial
from tests.support.commands import BIN, launcher, quenched
from tests.support.models import ring_data, weights
from training import predict, train
from training.fitting import feed, trainer


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize(
    "settings",
    [
        {"network": "global-average", "batch_size": 25},
        {"network": "global-average", "batch_size": 25, "optimizer": "adam", "cycle": 1},
        {"network": "periodic", "batch_size": 25, "ensemble": 2, "cache_bytes": 0},
        {"network": "periodic", "batch_size": 1, "rows": 7},  # most ranks have no row
    ],
    ids=["shampoo", "adam", "ensemble", "idle-ranks"],
)
def test_ranks_train_the_model_of_one_process(comm, shared_path, monkeypatch, settings):
    data = [ring_data(shared_path, 8, 301), ring_data(shared_path, 5, 53)]
    parallel = train(data, shared_path / "parallel", epochs=2, **settings)
    if comm.rank == 0:
        monkeypatch.setattr(trainer.parallel, "ranks", Serial)
        alone = train(data, shared_path / "alone", epochs=2, **settings)
        inputs = Ising.setup(2, 8).draw(9, 0, 50)
        ours, expected = (predict(model, inputs) for model in (parallel, alone))
        for name, values in expected.items():
            np.testing.assert_allclose(ours[name], values, atol=2e-4)
        if settings["network"] != "periodic":  # whose last layer comes from a near-singular solve
            np.testing.assert_allclose(weights(parallel), weights(alone), atol=2e-3)


@pytest.mark.ranks(2)
def test_each_rank_reads_its_own_rows(comm, shared_path, monkeypatch):
    data, rows, read = ring_data(shared_path, 8, 200), [], feed.Feed._read
    monkeypatch.setattr(feed.Feed, "_read", lambda f, some: rows.append(some) or read(f, some))
    train(data, shared_path / "model", epochs=2, batch_size=20)
    own = np.concatenate(rows[comm.rank == 0 :])  # rank 0 first reads a sample, for the scales
    assert len(own) == pytest.approx(100, abs=2)
    assert sorted(np.concatenate(comm.allgather(own))) == list(range(200))


@pytest.mark.ranks(2)
def test_bad_input_fails_on_every_rank(comm, shared_path):
    with Dataset(ring_data(shared_path)) as data, pytest.raises(QuenchedError, match="121 rows"):
        train(data, shared_path / "model", rows=121)


def test_signal_to_a_job_checkpoints_it_and_one_process_finishes(tmp_path):
    words = ["train", "--data", ring_data(tmp_path), "--out", tmp_path / "model"]
    words += ["--epochs", "150", "--patience", "150"]
    progress = tmp_path / "progress.json"
    job = subprocess.Popen(
        [*launcher(2), BIN / "quenched", *words],
        env={**os.environ, "QUENCHED_PROGRESS": str(progress)},
        stdin=subprocess.DEVNULL,
    )
    try:
        while job.poll() is None and not (progress.exists() and progress.read_text()):
            time.sleep(0.01)
        job.send_signal(signal.SIGUSR1)
        assert job.wait(timeout=300) == 75
    finally:
        job.terminate()
    assert (tmp_path / "model.checkpoint").exists()
    assert "validation loss" in quenched(*words).stdout
    assert not (tmp_path / "model.checkpoint").exists()
