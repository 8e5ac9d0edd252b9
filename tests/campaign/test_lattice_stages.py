import numpy as np
import pytest

from campaign import Campaign
from campaign.report.inspection import as_text, inspect
from solvers import Dataset, Ising, QuenchedError, solve
from tests.support.spins import brute_force
from training import train

KITE = [[0, 1], [2, 1], [0, 2], [2, 3]]


def test_a_campaign_solves_a_users_graph_with_observables(tmp_path):
    system, fields = Ising(lattice=KITE, sites=5, coupling=-1, field=1), [1, 2, 0.5, 1, 3]
    study = Campaign("kite")
    study.dataset("given", system, inputs={"fields": fields}, observe="gap")
    study.run(out=tmp_path)
    with Dataset(tmp_path / "datasets" / "given.h5") as data:
        assert data.system == system.taking(["fields"])
        assert data["gap"][0] == pytest.approx(brute_force(KITE, [-1] * 4, fields)["gap"])


def test_labels_and_bonds_are_part_of_a_stages_identity():
    def identity(lattice=KITE, **settings):
        system = Ising(lattice=lattice, field=1)
        return Campaign("test").dataset("data", system, 3, **settings).identity

    assert identity(observe="entanglement, gap") == identity(observe=["log_gap", "entanglement"])
    assert identity(observe=[]) == identity()
    others = [
        {},
        {"lattice": KITE[::-1]},
        {"observe": "gap"},
        {"observe": "even_gap"},
        {"observe": "gap", "observable_tolerance": 1e-4},
    ]
    assert len({identity(**settings) for settings in others}) == len(others)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"lattice": "chain:5", "field": 1}, "the lattice chain:5"),
        ({"sites": 5, "field": "uniform:0:1"}, "fields that are not uniform"),
        ({"sites": 5, "field": 1, "z_field": 0.5}, "a z field"),
    ],
)
def test_no_network_learns_more_than_rings(tmp_path, fields, cause):
    study, system = Campaign("test"), Ising(**fields)
    data = study.dataset("data", system, 20)
    model = study.train("rings", on=study.dataset("ring", Ising(sites=5, field=1), 20))
    stored = solve(system, samples=20, out=tmp_path / "data.h5").path
    for attempt in (
        lambda: study.train("model", on=data),
        lambda: study.extrapolate("beyond", model, on=data),
        lambda: train(stored, out=tmp_path / "model.safetensors"),
    ):
        with pytest.raises(QuenchedError, match=f"on plain rings, not with {cause}"):
            attempt()


@pytest.mark.parametrize("lattice", ["chain:5", "triangular:3x2", "cubic:2x2x2:open", KITE])
def test_inspect_draws_any_lattice(tmp_path, lattice):
    system = Ising(lattice=lattice, field="uniform:1:2")
    data = solve(system, samples=3, observe="gap,x_magnetisation", out=tmp_path / "data.h5")
    summary = inspect(data.path, plot=tmp_path / "data.png")
    assert (tmp_path / "data.png").stat().st_size > 10_000
    assert summary["labels"]["gap"]["mean"] == pytest.approx(np.mean(data["gap"]))
    assert f"lattice {system.lattice}" in as_text(summary)
