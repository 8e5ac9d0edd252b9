"""Merging, importing and reading datasets."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from solvers import Dataset, Ising, QuenchedError, merge, solve

RING = Ising.setup(1, sites=6)


def shard(folder, start, stop, **settings):
    path = folder / f"{start}-{stop}.h5"
    return solve(RING, samples=100, rows=range(start, stop), out=path, **settings).path


def test_shards_merge_into_the_dataset_of_one_job(tmp_path):
    shards = [shard(tmp_path, *rows) for rows in [(7, 20), (0, 7), (15, 30)]]
    whole = solve(RING, samples=30, out=tmp_path / "whole.h5")
    for _ in range(2):
        merged = merge(shards, tmp_path / "merged.h5")
        assert merged.header == whole.header
        assert np.array_equal(merged["checksum"], whole["checksum"])
    assert np.array_equal(merge(shards, tmp_path / "cut.h5", 9)["energy"], whole["energy"][:9])
    with pytest.raises(QuenchedError, match="holds more than 9 rows"):
        merge(shards, merged.path, 9)


def test_a_gap_or_a_foreign_shard_is_refused(tmp_path):
    with pytest.raises(QuenchedError, match=r"2 rows are in no shard.* row 3"):
        merge([shard(tmp_path, 0, 3), shard(tmp_path, 5, 8)], tmp_path / "out.h5")
    with pytest.raises(QuenchedError, match="seed: 1, not 0"):
        merge([shard(tmp_path, 0, 3), shard(tmp_path, 3, 5, seed=1)], tmp_path / "out.h5")
    given = [solve(RING, inputs=np.full(6, j), out=tmp_path / f"{j}.h5").path for j in (1, 2)]
    with pytest.raises(QuenchedError, match="other instances"):
        merge(given, tmp_path / "out.h5")
    assert not (tmp_path / "out.h5").exists()


def test_rows_are_read_in_any_order(tmp_path):
    dataset = solve(RING, samples=100, out=tmp_path / "data.h5")
    for rows in np.array([99, 3, 3, 50]), np.array([5, 4, 6]), np.array([], int):
        assert np.array_equal(dataset.inputs(rows)["couplings"], dataset["couplings"][rows])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[: len(content) // 2], "is truncated"),
        (lambda content: b"1,2,3\n" * 999, "not an HDF5 file"),
    ],
)
def test_a_spoilt_file_is_named_and_kept(tmp_path, spoil, message):
    path = solve(RING, samples=500, out=tmp_path / "data.h5").path
    path.write_bytes(content := spoil(path.read_bytes()))
    with pytest.raises(QuenchedError, match=f"data.h5 .*{message}"):
        solve(RING, samples=500, out=path)
    assert path.read_bytes() == content


def test_a_later_format_is_refused(tmp_path):
    path = solve(RING, samples=1, out=tmp_path / "data.h5").path
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(QuenchedError, match="upgrade quenched"):
        Dataset(path)


def test_a_stored_file_of_format_1_opens_and_extends(tmp_path):
    stored = Dataset(Path(__file__).parents[2] / "data" / "dataset-format-1.h5")
    stored.require("energy")
    fresh = solve(stored.system, samples=stored.samples + 1, seed=stored.header.seed)
    assert np.array_equal(stored["couplings"], fresh["couplings"][:-1])
    (tmp_path / "copy.h5").write_bytes(stored.path.read_bytes())
    longer = solve(stored.system, samples=stored.samples + 1, seed=5, out=tmp_path / "copy.h5")
    assert longer["energy"] == pytest.approx(fresh["energy"], rel=1e-10)
