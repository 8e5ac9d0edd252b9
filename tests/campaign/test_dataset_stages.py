"""Datasets made by campaigns hold what the solver gives, whatever happened on the way."""

import shutil

import numpy as np
import pytest

from campaign import Campaign, CampaignFailed
from campaign.stages import sharding
from solvers import Dataset, Ising, QuenchedError, solve
from solvers.datasets.writer import writing
from solvers.runtime.mpi import Serial
from tests.support.campaigns import start, still_running, wait_for, write_script
from tests.support.commands import quenched

RING = Ising.setup(1, sites=10)
MARK = 123.0


def rings(samples):
    study = Campaign("rings")
    study.dataset("rings", RING, samples, seed=7)
    return study


def mark(file, row):
    """Give a finished row a label that no solver would, so that solving it again would show."""
    rows = np.array([row])
    with Dataset(file) as data:
        inputs, labels, status = data.inputs(rows), data.labels(rows), data.status(rows)
    with writing(file, Serial()) as writer:
        writer.write(rows, inputs, {**labels, "energy": [MARK]}, status)


def assert_solved(file, samples, marked=()):
    expected = solve(RING, samples=samples, seed=7)
    expected["energy"][list(marked)] = MARK
    with Dataset(file) as data:
        assert np.array_equal(data["couplings"], expected["couplings"])
        np.testing.assert_allclose(data["energy"], expected["energy"], rtol=1e-12)


def test_shards_end_as_one_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "lay_out", lambda *_: sharding.Layout(1, 1, rows=8))
    run = rings(20).run(out=tmp_path)
    assert len(list(tmp_path.glob("logs/rings.shards/*.log"))) == 3
    assert list(tmp_path.rglob("*.h5")) == [run.path("rings")]
    assert_solved(run.path("rings"), 20)


def test_rows_are_never_solved_twice(tmp_path, capsys):
    file = rings(20).run(out=tmp_path).path("rings")
    mark(file, 3)
    rings(30).run(out=tmp_path)
    assert_solved(file, 30, marked=[3])
    assert not (tmp_path / "earlier").exists()

    mark(file, 25)
    rings(10).run(out=tmp_path)
    assert_solved(file, 10, marked=[3])
    rings(30).run(out=tmp_path)
    assert_solved(file, 30, marked=[3, 25])

    with Dataset(file) as data:
        label = data["energy"][5].tobytes()
    file.write_bytes(file.read_bytes().replace(label, bytes(8)))
    capsys.readouterr()
    rings(30).run(out=tmp_path)
    assert "datasets/rings.h5 is corrupt" in capsys.readouterr().err
    assert_solved(file, 30, marked=[3, 25])


def test_a_truncated_dataset_is_named_kept_and_made_again(tmp_path, capsys):
    file = rings(20).run(out=tmp_path).path("rings")
    file.write_bytes(file.read_bytes()[:3000])
    rings(20).run(out=tmp_path)
    assert "datasets/rings.h5 is truncated" in capsys.readouterr().err
    assert_solved(file, 20)
    assert [kept.stat().st_size for kept in tmp_path.glob("earlier/**/*.h5")] == [3000]


def test_a_killed_run_goes_on_from_its_finished_rows(tmp_path):
    body = 'study.dataset("rows", Ising.setup(3, 15), 1500, seed=7, method="ed")'
    script, out = write_script(tmp_path, body), tmp_path / "run"

    def begun():
        for file in out.glob("*/**/[0r]*.h5"):
            try:
                with Dataset(file) as data:
                    return data.status()[0]
            except QuenchedError:  # renamed under our eyes
                return False

    with start("run", script, "--out", out) as driver:
        try:
            wait_for(begun, driver)
        finally:
            driver.kill()
    wait_for(lambda: not still_running(out))
    (file,) = out.glob("*/**/[0r]*.h5")
    mark(file, 0)
    quenched("run", script, "--out", out)
    with Dataset(out / "datasets/rows.h5") as data:
        data.require("energy")
        assert list(np.flatnonzero(data["energy"] > 0)) == [0]


def test_instances_from_a_file_a_command_and_a_finished_dataset(tmp_path):
    couplings = RING.draw(7, 0, 4)["couplings"]
    np.savetxt(tmp_path / "mine.csv", couplings, delimiter=",")
    solve(RING, samples=4, seed=7, out=tmp_path / "mine.h5").close()
    study = Campaign("origins")
    copy = study.command("copy", ["cp", tmp_path / "mine.csv", "rows.csv"], outputs=["rows.csv"])
    study.dataset("file", RING, inputs=tmp_path / "mine.csv")
    study.dataset("made", RING, samples=4, inputs=copy["rows.csv"])
    study.dataset("miscounted", RING, samples=5, inputs=copy)
    study.existing("taken", tmp_path / "mine.h5")
    with pytest.raises(CampaignFailed, match=r"1 of 5 .*\n.*holds 4 instances, not 5"):
        study.run(out=tmp_path / "run")
    (tmp_path / "mine.h5").unlink()
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    for name in ("file", "made", "taken"):
        assert_solved(moved / f"datasets/{name}.h5", 4)

    circular = Campaign("origins")
    circular.existing("taken", moved / "datasets/taken.h5")
    with pytest.raises(QuenchedError, match="belongs to the stage 'taken'"):
        circular.run(out=moved)
