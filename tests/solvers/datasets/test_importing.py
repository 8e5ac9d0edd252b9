"""Labels computed elsewhere: how they are read, paired with their instances, and checked."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from solvers import (
    Dataset,
    Fermions,
    Heisenberg,
    Ising,
    QuenchedError,
    Speckle,
    import_dataset,
    solve,
)
from tests.support.commands import quenched
from tests.support.spins import brute_force

RING = Ising(sites=4, field=1.0)
COUPLINGS = np.array(
    [[0.637, 0.27, 0.041, 0.017], [0.813, 0.913, 0.607, 0.73], [0.9, 0.5, 0.3, 0.4]]
)
ENERGIES = [-4.12, -4.69, -4.34]


def imported(folder, text, inputs=COUPLINGS):
    (folder / "labels.csv").write_text(text.format(*ENERGIES))
    if isinstance(inputs, str):
        (folder / "rings.csv").write_text(
            inputs.format(*(str(it)[1:-1] for it in COUPLINGS.tolist()))
        )
        inputs = folder / "rings.csv"
    (folder / "data.h5").unlink(missing_ok=True)
    return import_dataset(RING, inputs, folder / "labels.csv", folder / "data.h5")


@pytest.mark.parametrize(
    "text",
    [
        "{}\n{}\n{}\n",
        "energy\n{}\n{}\n{}\n",
        "Ground states of run 3\nE0\n{}\n{}\n{}\n",
        ",0\n0,{}\n1,{}\n2,{}\n",
        "0\n{}\n{}\n{}\n",
        "0 {}\n1 {}\n2 {}\n",
        "Unnamed: 0,energy\n2,{2}\n0,{0}\n1,{1}\n",
        "-4,12\n-4,69\n-4,34\n",
        "Energy;Error\n-4,12;0,1\n-4,69;0,1\n-4,34;0,1\n",
        "index,energy_error,energy\n1,0.1,{}\n2,0.1,{}\n3,0.1,{}\n",
        "index,energy\n2,{2}\n0,{0}\n1,{1}\n",
        "energy,sample\n{2},3\n{0},1\n{1},2\n",
        ",sample,energy\n0,2,{2}\n1,0,{0}\n2,1,{1}\n",
        "name,energy\nrun10,{1}\nrun11,{2}\nrun9,{0}\n",
        '"energy"\n"3" {2}\n"1" {0}\n"2" {1}\n',
        "2 {2}\n0 {0}\n1 {1}\n",
    ],
)
def test_tables_of_energies(tmp_path, text):
    dataset = imported(tmp_path, text)
    dataset.require("energy")
    assert dataset["energy"].tolist() == ENERGIES
    assert np.isnan(dataset["energy_error"]).all() == ("rror" not in text)


@settings(max_examples=10)
@given(
    st.permutations([0, 1, 2]), st.permutations([0, 1, 2]), st.sampled_from(["123", "907", "xyz"])
)
def test_labels_follow_the_index_of_the_inputs(tmp_path, first, second, keys):
    rings = "id,J0,J1,J2,J3\n" + "".join(f"{keys[row]},{{{row}}}\n" for row in first)
    labels = "id,energy\n" + "".join(f"{keys[row]},{{{row}}}\n" for row in second)
    with imported(tmp_path, labels, rings) as dataset:
        assert np.array_equal(dataset["couplings"], COUPLINGS[first])
        assert dataset["energy"].tolist() == [ENERGIES[row] for row in first]


@pytest.mark.parametrize(
    ("text", "inputs", "message"),
    [
        ("index,energy\n0,{}\n1,{}\n5,{}\n", COUPLINGS, "does not match"),
        ("index,energy\n0,{}\n1,{}\n1,{}\n", COUPLINGS, "repeats a value"),
        ("name,energy\nx,{}\ny,{}\nz,{}\n", COUPLINGS, "does not match"),
        ("id,run,energy\n1,2,{}\n0,1,{}\n2,0,{}\n", COUPLINGS, "several ways"),
        ("{}\n{}\n{}\n", "id,J0,J1,J2,J3\n2,{}\n0,{}\n1,{}\n", "out of order"),
        ("id,energy\n1,{}\n2,{}\n3,{}\n", "id,J0,J1,J2,J3\n2,{}\n0,{}\n1,{}\n", "does not match"),
        ("{} .1\n{} .1\n{} .1\n", COUPLINGS, "has 2 columns"),
        ("energy,Gamma\n{},1\n{},2\n{},3\n", COUPLINGS, "'Gamma'"),
        ("E1\n{}\n{}\n{}\n", COUPLINGS, "'E1' is not a label"),
        ("E0,dE\n{},1\n{},1\n{},1\n", COUPLINGS, "'dE' is not a label"),
        (",energy\n1,{0}\n0,{1}\n2,{2}\n", COUPLINGS, "nameless index"),
        (",energy\n0,{}\n1,{}\n2,{}\n", ",id,J0,J1,J2,J3\n0,2,{}\n1,0,{}\n2,1,{}\n", "several"),
        ("energy_per_site\n-1.03\n-1.17\n-1.08\n", COUPLINGS, "'energy_per_site'"),
        ("E/N\n-1.03\n-1.17\n-1.08\n", COUPLINGS, "'E/N'"),
        ("energy\n-1.03\n-1.17\n-1.08\n", COUPLINGS, "energies per site"),
        ("4.12\n4.69\n4.34\n", COUPLINGS, "sign looks reversed"),
        ("{1}\n{0}\n{2}\n", COUPLINGS, "instance 0 .* -4.69.* order of the rows"),
        ("energy,error\n{},.1\n{},-.1\n{},.1\n", COUPLINGS, "instance 1 .* energy_error has -0.1"),
        ("energy,error\n-3.9,1e-3\n{1},.1\n{2},.1\n", COUPLINGS, "instance 0"),
        ("NA\n{}\n{}\n{}\n", COUPLINGS, "row 1, column 1"),
    ],
)
def test_bad_tables(tmp_path, text, inputs, message):
    with pytest.raises(QuenchedError, match=message):
        imported(tmp_path, text, inputs)
    assert not (tmp_path / "data.h5").exists()


def test_a_stale_index_is_noticed_where_the_bounds_are_too_wide(tmp_path):
    ring, stale = Ising.setup(2, sites=400), [3, 0, 5, 1, 2, 4]
    rows = solve(ring, samples=6)
    with pytest.raises(QuenchedError, match="in the order of their rows"):
        labels = {"energy": rows["energy"], "index": stale}
        import_dataset(ring, rows["couplings"], labels, tmp_path / "a.h5")
    labels["energy"] = rows["energy"][stale]
    with import_dataset(ring, rows["couplings"], labels, tmp_path / "a.h5") as dataset:
        assert np.array_equal(dataset["energy"], rows["energy"])


def test_a_label_may_overstep_by_its_error(tmp_path):
    assert imported(tmp_path, "energy,error\n-3.9,.1\n{1},.1\n{2},.1\n")["energy"][0] == -3.9


@pytest.mark.parametrize(
    "system",
    [
        Ising.setup(5, 7),
        Speckle(length=5),
        Fermions(sites=7, interaction=0),
        Fermions(sites=6, interaction=9),
    ],
    ids=str,
)
def test_every_system_takes_its_own_results_and_refuses_them_per_site(tmp_path, system):
    rows = solve(system, samples=5)
    np.savez(path := tmp_path / "both.npz", **{**rows, "energy": rows["energy"].round(3)})
    with import_dataset(system, path, path, tmp_path / "a.h5") as dataset:
        assert np.array_equal(dataset["energy"], rows["energy"].round(3))
    import_dataset(system, dataset.path, dataset.path, tmp_path / "b.h5").close()
    with pytest.raises(QuenchedError, match="per site"):
        import_dataset(system, path, rows["energy"] / system.size, tmp_path / "c.h5")
    with pytest.raises(QuenchedError, match="order looks like the instances' numbers"):
        shuffled = {"energy": rows["energy"], "order": [1, 0, 2, 3, 4]}
        import_dataset(system, path, shuffled, tmp_path / "c.h5")
    others = {name: values[::-1] for name, values in rows.items()}
    with pytest.raises(QuenchedError, match="belong to other instances"):
        import_dataset(system, path, others, tmp_path / "c.h5")


def test_shapes_are_checked_and_nothing_is_overwritten(tmp_path):
    system, path = Fermions(sites=4, interaction=1), tmp_path / "data.h5"
    labels = {"energy": [-1.5, -1.6], "density": np.full((2, 4), 0.5)}
    for _ in range(2):
        assert import_dataset(system, np.eye(2, 4), labels, path)["density"].shape == (2, 4)
    for change, message in [
        ({"energy": [-1.5, -1.7]}, "holds other rows"),
        ({"energy": [1.0]}, r"2 instances need \(2,\)"),
        ({"energy": [1.0, np.nan]}, "row 1 .* is nan"),
        ({"density": np.full((2, 4), 0.25)}, "sum of density has 1, but must be 2"),
        ({"density": [[1.5, 0, 0, 0.5]] * 2}, "density has 1.5"),
        ({"densty": labels["density"]}, "did you mean 'density'"),
        ({"hoppings": np.ones((2, 4))}, "names an input"),
        ({"interaction": [1, 2]}, "a parameter that all rows share"),
        ({"status": [1, 3]}, "row 1 .* status"),
        ({"a/b": [1, 2]}, "cannot be the name"),
    ]:
        with pytest.raises(QuenchedError, match=message):
            import_dataset(system, np.eye(2, 4), {**labels, **change}, path)
    assert Dataset(path)["energy"].tolist() == [-1.5, -1.6]


def test_observables_and_own_labels_on_a_lattice(tmp_path):
    system = Ising(lattice="square:2x3:open", coupling="normal:0:1", field="uniform:0:2")
    inputs = system.draw(0, 0, 3)
    exact = [brute_force(system.bonds, *row) for row in zip(*inputs.values(), strict=True)]
    kept = "energy", "gap", "zz_correlations", "bond_correlations", "entanglement"
    labels = {name: np.array([row[name] for row in exact]) for name in kept}
    labels |= {"stiffness": np.arange(3.0), "profile": np.eye(3, 5)}
    savemat(tmp_path / "inputs.mat", inputs)
    order = [2, 0, 1]
    np.savez(tmp_path / "labels.npz", index=order, **{k: v[order] for k, v in labels.items()})
    files = "--input", tmp_path / "inputs.mat", "--labels", tmp_path / "labels.npz"
    quenched("import", "ising", "--lattice", "square:2x3:open", *files, "--out", tmp_path / "a.h5")
    with Dataset(tmp_path / "a.h5") as dataset:
        dataset.require(*labels)
        np.testing.assert_equal(
            {name: dataset[name] for name in (*inputs, *labels)}, inputs | labels
        )
    for change, message in [
        ({"gap": -labels["gap"]}, "gap has -"),
        (
            {"zz_correlations": labels["zz_correlations"] / 4},
            "diagonal of zz_correlations has 0.25",
        ),
        ({"bond_correlations": labels["bond_correlations"][:, :6]}, r"need \(3, 7\)"),
        ({"stiffness_error": -np.ones(3)}, "stiffness_error has -1"),
        ({"x_magnetization": np.ones((3, 6))}, "did you mean 'x_magnetisation'"),
    ]:
        with pytest.raises(QuenchedError, match=message):
            import_dataset(system, inputs, labels | change, tmp_path / "b.h5")


def test_one_table_can_hold_inputs_and_labels(tmp_path):
    path = tmp_path / "both.csv"
    np.savetxt(path, np.c_[COUPLINGS, ENERGIES], delimiter=",", header="J0,J1,J2,J3,energy")
    with import_dataset(RING, path, path, tmp_path / "a.h5") as dataset:
        assert np.array_equal(dataset["couplings"], COUPLINGS)
        assert dataset["energy"].tolist() == ENERGIES
    header = "J0,J1,J2,J3,energy,mu0,mu1"
    np.savetxt(path, np.c_[COUPLINGS, ENERGIES, np.ones((3, 2))], delimiter=",", header=header)
    with pytest.raises(QuenchedError, match="'mu' is not a label"):
        import_dataset(RING, path, path, tmp_path / "b.h5")


@pytest.mark.parametrize(
    ("system", "name", "factor", "cause"),
    [
        (Heisenberg(sites=6, coupling=1), "energy", 1 / 4, "S = σ/2"),
        (Heisenberg(sites=6, coupling=1), "bond_correlations", -1, "from -3 to 1"),
        (Heisenberg(sites=6, anisotropy=-4, magnetisation=0), "bond_correlations", 9, "-4 to 6"),
        (Heisenberg(sites=6, magnetisation=2), "z_magnetisation", -1, "sum of z_magnetisation"),
        (Fermions(sites=6, interaction=1), "bond_correlations", 2, "from -1 to 1"),
        (Ising(sites=6, coupling=2, field=1), "bond_correlations", 2, "from -1 to 1"),
    ],
)
def test_labels_in_another_convention_are_refused(tmp_path, system, name, factor, cause):
    rows = solve(system, samples=2, observe=name)
    import_dataset(system, rows, rows, tmp_path / "own.h5").close()
    rows[name] = factor * rows[name]
    with pytest.raises(QuenchedError, match=cause):
        import_dataset(system, rows, rows, tmp_path / "other.h5")
