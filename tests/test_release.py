"""What release 0.1.0 stored opens whole, extends with the same instances, and is not redone."""

import json
import runpy
import tarfile

import h5py
import numpy as np
import pytest

from campaign import Run
from solvers import Dataset, solve
from solvers.systems.bounds import energy_bounds
from tests.support.commands import ROOT
from training import evaluate

STORED = ROOT / "tests" / "data" / "release-0.1.0"


@pytest.fixture
def run(tmp_path):
    with tarfile.open(STORED / "run.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "run"


def test_a_finished_run_redoes_nothing(run):
    results = [
        path
        for folder in ("datasets", "models", "evaluations")
        for path in (run / folder).iterdir()
    ]
    before = [(path.stat().st_mtime_ns, path.read_bytes()) for path in results]
    assert Run(run).manifest["name"] == "stored"
    runpy.run_path(str(STORED / "study.py"))["study"].run(out=run)
    assert [(path.stat().st_mtime_ns, path.read_bytes()) for path in results] == before
    assert not (run / "earlier").exists()
    assert (run / "report.html").exists()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("rings", {}),
        ("far", {}),
        ("qmc", {"method": "qmc", "tolerance": 1e-3}),
        ("dmrg", {"method": "dmrg"}),
        ("speckle", {"wavefunction": True}),
        ("fermions", {"wavefunction": True}),
        ("fermion-dmrg", {"method": "dmrg"}),
    ],
)
def test_datasets_extend(run, name, settings):
    path = run / "datasets" / f"{name}.h5"
    with h5py.File(path) as file:
        rows = {key: data[:] for group in ("inputs", "labels") for key, data in file[group].items()}
        record = json.loads(file.attrs["system"])
    with Dataset(path) as stored:
        stored.require(*stored.header.columns)
        system, samples, seed = stored.system, stored.samples, stored.header.seed
    assert system.record() == record
    for key, drawn in system.draw(seed, 0, samples).items():
        np.testing.assert_allclose(drawn, rows[key], rtol=1e-12 if name == "speckle" else 0)
    with solve(system, samples=samples + 1, seed=seed, out=path, **settings) as longer:
        longer.require("energy")
        for key, values in rows.items():
            np.testing.assert_array_equal(longer[key][:samples], values)


def test_a_model_predicts_as_it_did_within_the_exact_bounds(run):
    (then,) = json.loads((run / "evaluations" / "to-9.json").read_text())
    with Dataset(run / "datasets" / "larger.h5") as data:
        (now,) = evaluate(run / "models" / "model.safetensors", data.path, points=4)
        expected = np.clip(then["points"]["predicted"], *energy_bounds(data.system, data.inputs()))
    assert now["points"]["predicted"] == pytest.approx(expected, rel=1e-6)


def test_a_run_that_was_killed_halfway_finishes(tmp_path):
    """It has a finished, a partial and a failed stage, a checkpoint, and stages not yet begun."""
    with tarfile.open(STORED / "unfinished.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    out = tmp_path / "run"
    with h5py.File(out / "work/larger/0-100.h5") as shard:
        done = np.flatnonzero(shard["status"][:].view(np.uint8))
        energies = shard["labels/energy"][:]
    finished = (out / "datasets/rings.h5").stat().st_mtime_ns
    (out / "go").touch()
    run = runpy.run_path(str(STORED / "unfinished.py"))["study"].run(out=out)
    assert run.status["counts"] == {"finished": 6} and not (out / "earlier").exists()
    assert run.path("rings").stat().st_mtime_ns == finished
    with Dataset(run.path("larger")) as larger:
        assert 0 < len(done) < larger.samples
        np.testing.assert_array_equal(larger.label("energy")[done], energies[done])
    assert run.results()[0]["r2"] > 0.9
