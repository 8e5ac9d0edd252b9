"""The recipes demo and quickstart, and the examples."""

import csv
import sys

import numpy as np
import pytest

from campaign import Run, invocation, scripts
from campaign.engine import plan
from launch import machine
from solvers import Dataset
from tests.support.campaigns import site, start, still_running, wait_for
from tests.support.commands import ROOT, mpirun, quenched

EXAMPLES = ROOT / "examples"


@pytest.fixture
def two_cores(tmp_path):
    return site(tmp_path, cores_per_node=2)


def example(name, folder, *flags):
    quenched("run", EXAMPLES / name, "--out", folder / "run", *flags, cwd=folder)
    return Run(folder / "run")


def test_a_demo_killed_halfway_finishes_without_redoing_anything(tmp_path, two_cores):
    out = tmp_path / "run"
    words = ("run", "demo", "--scale", "smoke", "--site", two_cores, "--out", out)
    with start(*words) as driver:
        try:
            wait_for(lambda: len(list(out.glob("datasets/*.h5"))) >= 3, driver)
        finally:
            driver.kill()
    wait_for(lambda: not still_running(out))
    killed = Run(out)
    assert killed.status["state"] == "unfinished"
    files = [killed.path(stage["name"]) for stage in killed.finished("dataset")]
    before = [file.stat().st_mtime_ns for file in files]

    lines = quenched(*words).stdout.splitlines()
    assert len(files) >= 2
    assert [file.stat().st_mtime_ns for file in files] == before
    assert lines[-1] == f"Report: {out / 'report.html'}"
    assert "R²" in lines[1]
    run = Run(out)
    assert [run.stages[name]["ranks"] for name in ("small", "test-21", "test-50", "base")] == [
        2
    ] * 4
    with Dataset(run.path("test-50")) as largest:
        assert (largest.header.method, largest.system.sites) == ("qmc", 50)
    assert len(run.results(size=50)) == 2


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "size"), [("demo", 50), ("quickstart", 1000)])
def test_recipes_extrapolate(tmp_path, recipe, size):
    quenched("run", recipe, "--out", tmp_path, timeout=1800)
    (largest,) = Run(tmp_path).results(model="tuned", size=size)
    assert largest["r2"] >= 0.99


@pytest.mark.parametrize("scale", invocation.SCALES)
@pytest.mark.parametrize("recipe", ["demo", "quickstart"])
def test_without_mpi_every_job_has_one_rank(tmp_path, monkeypatch, recipe, scale):
    monkeypatch.setattr(machine, "installed", lambda name: False)
    study = scripts.load(recipe, scale)
    phases = plan.fit(study.stages, plan.setting_for(study, "local", tmp_path))
    assert {job.ranks for stage in phases.values() for phase in stage for job in phase} == {1}
    assert (study.scale, invocation.recipe_name(study)) == (scale, recipe)


def test_own_distribution_and_network_on_two_ranks(tmp_path, two_cores):
    run = example("own_network.py", tmp_path, "--site", two_cores)
    assert [run.stages[name]["ranks"] for name in ("small", "bond-sum")] == [2, 2]
    with Dataset(run.path("small")) as small:
        assert np.mean(small["couplings"] == 0) == pytest.approx(0.2, abs=0.02)
    (score,) = run.results()
    assert score["network"].endswith("BondSum")
    assert score["r2"] > 0.9


def test_own_instances_and_own_step(tmp_path):
    run = example("own_instances.py", tmp_path)
    with Dataset(run.path("quasi-periodic")) as quasi:
        np.testing.assert_allclose((quasi["wavefunction"] ** 2).sum(axis=1), np.ones(20))
    with run.path("order").open() as file:
        rows = [row for row in csv.DictReader(file) if row["dataset"] == "staggered"]
    order = [float(row["staggered_density"]) for row in rows]
    assert 0 > order[0] > order[1] > order[2] > -0.5


def test_learning_curve_with_a_claim(tmp_path):
    run = example("second_neighbours.py", tmp_path, "--scale", "smoke")
    curve = run.series("training_rows", "r2", curve="periodic")
    assert (curve.x, curve.count) == ([50, 200], [2, 2])
    assert run.card("periodic-50")["data"][0]["rows"] == 50
    report = run.directory.report.read_text()
    assert "Four times the data" in report
    assert "r2-against-rows" in report


def test_stages_as_parsl_apps(tmp_path):
    result = mpirun(0, sys.executable, EXAMPLES / "parsl_script.py", cwd=tmp_path)
    assert result.stdout.strip().endswith("at N = 60")
    with Dataset(tmp_path / "runs/apps/small.h5") as small:
        assert (small.samples, small.finished) == (500, True)
