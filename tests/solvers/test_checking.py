"""Finding and mending the wrong rows of datasets that 0.1.0 wrote."""

import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from campaign import Campaign
from campaign.store.directory import RunDirectory
from solvers import Dataset, Fermions, Ising, check, import_dataset, merge, solve
from solvers.datasets.suspects import suspect_rows
from solvers.datasets.writer import writing
from solvers.runtime.mpi import Serial
from tests.support.campaigns import ran, step
from tests.support.commands import quenched

FAULTY = Path(__file__).parents[1] / "data" / "dmrg-0.1.0.h5"
"""Two rings from the dmrg of 0.1.0. The second is diluted, and has the wrong energy."""
RIGHT = -11.43141740  # from ED of each of its clusters


@pytest.fixture
def faulty(tmp_path):
    return Path(shutil.copy(FAULTY, tmp_path / "old.h5"))


def tamper(path, row, **shifts):
    """Make a dataset look as if 0.1.0 had written it, with these errors in one row."""
    with Dataset(path) as dataset:
        rows = np.array([row])
        inputs, labels, status = dataset.inputs(rows), dataset.labels(rows), dataset.status(rows)
    with writing(path, Serial()) as writer:
        writer.write(rows, inputs, {k: v + shifts.get(k, 0) for k, v in labels.items()}, status)
    with h5py.File(path, "r+") as file:
        file.attrs.pop("revision", None)


def test_the_command_finds_and_mends_a_wrong_row(faulty):
    result = quenched("check", faulty, ranks=2, check=False)
    assert result.returncode == 3
    assert "2 rows solved again; 1 wrong" in result.stdout
    assert "row 1: the energy is stored as -11.404021" in result.stdout
    assert faulty.read_bytes() == FAULTY.read_bytes()
    assert "Mended" in quenched("check", faulty, "--mend", ranks=2).stdout
    with Dataset(faulty) as mended, Dataset(FAULTY) as old:
        mended.require("energy")
        assert mended["energy"][0] == old["energy"][0]
        assert mended["energy"][1] == pytest.approx(RIGHT, abs=3e-7)
        np.testing.assert_equal(mended.inputs(), old.inputs())
    kept = faulty.with_name("old.h5.before-mend")
    assert kept.read_bytes() == FAULTY.read_bytes()
    assert set(faulty.parent.iterdir()) == {faulty, kept}
    assert check(faulty).solved == 0


def test_going_on_with_a_suspect_dataset_says_so(faulty, capsys):
    with Dataset(faulty) as dataset:
        system, inputs = dataset.system, dataset.inputs()
    solve(system, inputs=inputs, method="dmrg", out=faulty).close()
    assert f"quenched check {faulty} --mend" in capsys.readouterr().err
    assert faulty.read_bytes() == FAULTY.read_bytes()
    more = {name: np.concatenate([values, values[:1] / 9]) for name, values in inputs.items()}
    solve(system, inputs=more, method="dmrg", out=faulty).close()
    assert "quenched check" in capsys.readouterr().err
    with merge([faulty], faulty.with_name("merged.h5")) as merged:
        assert "quenched check" in capsys.readouterr().err
        assert 1 in suspect_rows(merged)


def test_a_mend_that_is_cut_short_loses_nothing(tmp_path, monkeypatch):
    path = tmp_path / "data.h5"
    with solve(Fermions(sites=8, interaction=1), samples=3, method="dmrg", out=path) as dataset:
        right = dataset["density"]
    tamper(path, 2, density=0.01)
    before = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("solvers.datasets.writer.Writer.mark_revision", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            check(path, mend=True)
    assert path.read_bytes() == before
    found = check(path, mend=True)
    assert found.wrong == {2: "density differs by up to 0.01"}
    assert found.sound
    assert found.original.name == "data.h5.before-mend"
    np.testing.assert_allclose(Dataset(path)["density"], right, atol=1e-5)


def test_a_lower_dmrg_energy_is_never_replaced_by_a_higher(tmp_path):
    path = tmp_path / "data.h5"
    solve(Ising.setup(3, 8), samples=2, method="dmrg", out=path).close()
    tamper(path, 0, energy=-0.01)
    before = path.read_bytes()
    found = check(path, mend=True)
    assert (list(found.undecided), found.wrong, found.sound) == ([0], {}, False)
    assert path.read_bytes() == before


def test_qmc_is_suspect_where_the_field_is_small(tmp_path):
    path, signs = tmp_path / "data.h5", np.array([1, -1, 1, 1, 1, 1])
    couplings = np.array([signs * 0.3, signs])
    ring = Ising(sites=6, field=0.1)
    solve(ring, inputs=couplings, method="qmc", tolerance=1e-3, out=path).close()
    assert check(path).solved == 0
    tamper(path, 1, energy=0.3)
    found = check(path, mend=True)
    assert (found.solved, list(found.wrong)) == (1, [1])
    exact = solve(ring, inputs=couplings)["energy"]
    np.testing.assert_allclose(Dataset(path)["energy"], exact, rtol=4e-3)


def test_imported_labels_are_checked_and_never_replaced(tmp_path):
    path, ring = tmp_path / "data.h5", Ising.setup(2, 10)
    rows = solve(ring, samples=4)
    import_dataset(ring, rows, rows["energy"], path).close()
    assert check(path, every_row=True).sound
    tamper(path, 1, energy=-0.02)
    tamper(path, 3, energy=5)
    before = path.read_bytes()
    assert list(check(path, mend=True).wrong) == [3]
    found = check(path, mend=True, every_row=True)
    assert (sorted(found.wrong), found.sound) == ([1, 3], False)
    assert path.read_bytes() == before


def test_a_run_names_its_suspect_dataset_and_follows_a_mend(tmp_path, capsys):
    study, out = Campaign("old"), tmp_path / "run"
    data = study.dataset("data", Ising.setup(3, 8), 2, method="dmrg")
    step(study, "user", "echo used", data)
    study.run(out=out)
    path, directory = out / "datasets" / "data.h5", RunDirectory(out)
    tamper(path, 0, energy=0.01)
    record = directory.record("data")
    directory.save("data", replace(record, stamps=directory.stamps(data.outputs)))
    assert ran(out) == ["user"]
    study.run(out=out)
    assert f"quenched check {path} --mend" in "".join(capsys.readouterr())
    assert ran(out) == []
    assert list(check(path, mend=True).wrong) == [0]
    for expected in ["user"], []:
        study.run(out=out)
        assert ran(out) == expected
    assert "quenched check" not in "".join(capsys.readouterr())
