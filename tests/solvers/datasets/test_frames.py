"""Inputs and labels that are held by pandas and xarray, which the product does not need."""

import numpy as np
import pytest

from solvers import Ising, QuenchedError, import_dataset, solve
from solvers.datasets import read_inputs

pd = pytest.importorskip("pandas")

RING, NAMES = Ising.setup(2, sites=40), [f"J{bond}" for bond in range(40)]
ORDER = [3, 0, 5, 1, 2, 4]


@pytest.fixture(scope="module")
def frame():
    rows = solve(RING, samples=6)
    return pd.DataFrame(rows["couplings"], columns=NAMES).assign(energy=rows["energy"])


def test_columns_go_by_their_names(frame):
    wanted = frame[NAMES].to_numpy()
    for source in (
        frame[sorted(NAMES)],
        {"couplings": frame[sorted(NAMES)]},
        pd.DataFrame(wanted, columns=np.arange(40) / 10),
        pd.concat([pd.DataFrame(wanted[:3]), pd.DataFrame(wanted[3:])]),
    ):
        assert np.array_equal(read_inputs(source, RING).inputs()["couplings"], wanted)
    with pytest.raises(QuenchedError, match="one series of numbered columns"):
        read_inputs({"couplings": frame}, RING)


def test_labels_stay_with_their_instances(frame, tmp_path):
    shuffled, some = frame.iloc[ORDER], frame[::2]
    for place, (inputs, labels, wanted) in enumerate(
        [
            (shuffled, shuffled, shuffled),
            (frame[NAMES], shuffled.energy, frame),
            ({"couplings": frame[NAMES]}, {"energy": shuffled.energy}, frame),
            (some[NAMES].to_numpy(), some.energy, some),
        ]
    ):
        with import_dataset(RING, inputs, labels, tmp_path / f"{place}.h5") as dataset:
            assert np.array_equal(dataset["couplings"], wanted[NAMES])
            assert np.array_equal(dataset["energy"], wanted.energy)
    with pytest.raises(QuenchedError, match="in the order of their rows"):
        import_dataset(RING, shuffled[NAMES].to_numpy(), shuffled.energy, tmp_path / "a.h5")


def test_xarray(frame, tmp_path):
    xr = pytest.importorskip("xarray")
    couplings = xr.DataArray(frame[NAMES].to_numpy(), dims=("sample", "bond"))
    energy = xr.DataArray(frame.energy.to_numpy()[ORDER], coords={"sample": ORDER})
    with import_dataset(RING, couplings, energy, tmp_path / "a.h5") as dataset:
        assert np.array_equal(dataset["energy"], frame.energy)
    with pytest.raises(QuenchedError, match="axes bond, sample"):
        read_inputs(xr.Dataset({"couplings": couplings.T}), RING)
