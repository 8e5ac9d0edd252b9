import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from solvers import Dataset, Ising, QuenchedError
from solvers.runtime.mpi import Serial
from solvers.runtime.signals import Interrupted
from tests.support.commands import BIN, launcher, mpirun, quenched
from tests.support.models import ring_data, weights
from training import parallel, predict, train
from training.fitting import feed, loop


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
    shared = train(data, shared_path / "parallel", epochs=2, **settings)
    if comm.rank == 0:
        monkeypatch.setattr(parallel, "ranks", Serial)
        alone = train(data, shared_path / "alone", epochs=2, **settings)
        inputs = Ising.setup(2, 8).draw(9, 0, 50)
        ours, expected = (predict(model, inputs) for model in (shared, alone))
        for name, values in expected.items():
            np.testing.assert_allclose(ours[name], values, atol=2e-4)
        if settings["network"] != "periodic":  # whose last layer comes from a near-singular solve
            np.testing.assert_allclose(weights(shared), weights(alone), atol=2e-3)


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


def test_a_horovod_with_other_ranks_than_mpi_is_refused(tmp_path):
    program = """
import horovod.torch as hvd
from mpi4py import MPI
from quenched.cli import main
hvd.init(MPI.COMM_SELF)
main()
"""
    words = ["train", "--data", ring_data(tmp_path), "--out", tmp_path / "model"]
    done = mpirun(2, sys.executable, "-c", program, *words, check=False)
    assert done.returncode == 2
    assert "MPI joined 2 ranks but Horovod joined 1" in done.stderr
    assert not (tmp_path / "model").exists()


@pytest.mark.ranks(2)
def test_ranks_on_different_kinds_of_device_are_refused(comm, monkeypatch):
    monkeypatch.setattr(parallel, "device", lambda: torch.device(["cpu", "cuda"][comm.rank]))
    with pytest.raises(QuenchedError, match="only some of the 2 ranks see a GPU"):
        parallel.join(comm)


@pytest.mark.ranks(2)
def test_a_rank_that_cannot_see_the_checkpoint_yet_resumes_too(comm, shared_path, monkeypatch):
    data, out = ring_data(shared_path), shared_path / "resumed"
    whole = train(data, shared_path / "whole", epochs=2)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(loop, "stop_requested", lambda: True)
        train(data, out, epochs=2)
    if comm.rank == 1:  # as an NFS client that remembers the file as missing
        exists = Path.exists
        monkeypatch.setattr(Path, "exists", lambda p: p.suffix != ".checkpoint" and exists(p))
    assert np.array_equal(weights(train(data, out, epochs=2)), weights(whole))


def test_a_callers_reduced_precision_changes_no_result(tmp_path, monkeypatch):
    data, inputs = ring_data(tmp_path), Ising.setup(2, 8).draw(9, 0, 50)
    expected = predict(train(data, tmp_path / "plain", epochs=1), inputs)["energy"]
    monkeypatch.setattr(torch.backends.mkldnn.matmul, "fp32_precision", "bf16")
    with torch.autocast("cpu"):
        found = predict(train(data, tmp_path / "reduced", epochs=1), inputs)["energy"]
        assert torch.is_autocast_enabled("cpu")
    assert np.array_equal(found, expected)
    assert torch.backends.mkldnn.matmul.fp32_precision == "bf16"


def test_a_gpu_would_use_neither_tf32_nor_atomic_sums(monkeypatch):
    def settings():
        products = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)
        return [p.fp32_precision for p in products], torch.are_deterministic_algorithms_enabled()

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(parallel, "device", lambda: torch.device("cpu"))
    monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32")
    with parallel.reproducible():
        assert settings() == (["ieee", "ieee"], True)
    assert settings() == (["tf32", "tf32"], False)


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
