import hashlib
import itertools
import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from solvers import Fermions, Ising, Lattice, QuenchedError, solve
from solvers.systems import Operator, system_from
from solvers.systems.survey import Survey
from tests.support.spins import random_graph

STEPS = {
    "square": [(1, 0), (0, 1)],
    "triangular": [(1, 0), (0, 1), (1, 1)],
    "cubic": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
}
KITE = [[0, 1], [2, 1], [0, 2], [2, 3]]


@pytest.mark.parametrize("boundary", ["", ":open", ":cylinder"])
@pytest.mark.parametrize("shape", STEPS)
def test_bonds_are_in_the_documented_order(shape, boundary):
    extent = (4, 3, 2)[: len(STEPS[shape][0])]
    open_axes = {"": (), ":open": range(len(extent)), ":cylinder": (0,)}[boundary]
    cells = list(itertools.product(*map(range, extent)))
    expected = [
        [cells.index(cell), cells.index(tuple(end % extent))]
        for cell in cells
        for end in np.add(cell, STEPS[shape])
        if all(end[axis] < extent[axis] for axis in open_axes)
    ]
    lattice = Lattice.of(f"{shape}:{'x'.join(map(str, extent))}{boundary}")
    assert lattice.bonds.tolist() == expected
    assert lattice.bond_count == len(expected)
    assert Lattice.of(str(lattice).upper()) == lattice
    assert all(sorted(order) == list(range(lattice.sites)) for order in lattice.orders())


def test_lattices_of_one_number():
    assert Lattice.of("ring:3").bonds.tolist() == [[0, 1], [1, 2], [2, 0]]
    assert Lattice.of("chain:3").bonds.tolist() == [[0, 1], [1, 2]]
    pairs = list(map(list, itertools.combinations(range(5), 2)))
    assert Lattice.of("complete:5").bonds.tolist() == pairs
    assert Ising(sites=4, far_range=6, field=1).bonds[4:].tolist() == [
        [0, 2],
        [1, 3],
        [2, 0],
        [3, 1],
    ]


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_neighbours_on_graphs_of_uneven_degree(seed, sites):
    bonds = random_graph(np.random.default_rng(seed), sites)
    neighbours, through = Lattice.of(bonds, sites).neighbours()
    for site in range(sites):
        found = [pair for pair in zip(through[site], neighbours[site], strict=True) if pair[0] >= 0]
        assert found == [(b, sum(ends) - site) for b, ends in enumerate(bonds) if site in ends]


def test_every_form_of_an_edge_list_is_one_system(tmp_path):
    np.save(tmp_path / "bonds.npy", KITE)
    np.savetxt(tmp_path / "floats.txt", KITE)
    sources = [np.array(KITE), map(tuple, KITE), tmp_path / "bonds.npy", f"{tmp_path}/floats.txt"]
    for source in sources:
        assert Ising(lattice=source, field=1) == Ising(lattice=KITE, field=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 {}\n1 2 {}\n", None),
        ("Bonds of the sample\nsource;target\r\n0;1\r\n\r\n1;2\r\n", None),
        ("3 2\n0 1\n1 2\n", "numbers of sites and bonds"),
        ("about 0,1\n0,2\n1,2\n", "neither a bond nor a header"),
        ("0 1 0.5\n1 2 0.7\n", "third column"),
        ("0,1\n1,2\n1,0\n", "pandas's header"),
        (",0,1\n0,0,1\n5,1,2\n", None),
        (",0,1\n1,0,1\n0,1,2\n", "nameless index"),
        ("0 1\n0 2\n1 0\n1 2\n2 0\n2 1\n", "both directions"),
    ],
)
def test_edge_lists_as_people_save_them(tmp_path, text, message):
    (tmp_path / "bonds.txt").write_text(text)
    if message:
        with pytest.raises(QuenchedError, match=message):
            Lattice.of(tmp_path / "bonds.txt")
    else:
        assert Lattice.of(tmp_path / "bonds.txt").bonds.tolist() == [[0, 1], [1, 2]]


def test_a_wrong_number_of_couplings():
    with pytest.raises(QuenchedError, match="needs 4 columns, one for each of its bonds"):
        solve(Ising(lattice=KITE, field=1), inputs=np.ones(3))


def test_networkx_graphs():
    graph = nx.path_graph(3)
    graph.add_node(3)
    assert Ising(lattice=graph, field=1) == Ising(lattice=[(0, 1), (1, 2)], sites=4, field=1)
    grid = Lattice.of(nx.grid_2d_graph(3, 4))
    assert grid.bonds.tolist() == Lattice.of("square:3x4:open").bonds.tolist()
    assert Lattice.of(nx.from_numpy_array(1 - np.eye(3))) == Lattice.of([(0, 1), (0, 2), (1, 2)])


@pytest.mark.parametrize("kind", [int, float, str, np.int64])
def test_numbered_nodes_keep_their_numbers(kind):
    graph = nx.parse_edgelist(["2 0", "0 1"], nodetype=kind)
    assert Lattice.of(graph).bonds.tolist() == [[2, 0], [0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,neighbour,J\n0,1,2\n1,2,1\n2,3,0\n", "third column"),
        ("bond,site,coupling\n0,1,2\n1,0,1\n", "third column"),
    ],
)
def test_no_other_numbers_are_taken_for_a_bond(tmp_path, text, message):
    (tmp_path / "bonds.csv").write_text(text)
    with pytest.raises(QuenchedError, match=message):
        Lattice.of(tmp_path / "bonds.csv")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"lattice": [(0, 1), (1, 1)]}, r"bond 2 of 2, \(1, 1\), joins a site to itself"),
        ({"lattice": [(0, 1), (1, 3)]}, "gap in its numbering: no bond names site 2"),
        ({"lattice": [(1, 2), (2, 3)]}, "from 1, and they must count from 0"),
        ({"lattice": [(1, 2), (2, 3)], "sites": 3}, "from 1, and they must count from 0"),
        ({"lattice": [(0, 1), (1, 5)], "sites": 3}, "names site 5, but there are only 3"),
        ({"lattice": [(0, 1), (1, -2)]}, "not two whole numbers"),
        ({"lattice": [(0, 1), (1, 2.5)]}, "not two whole numbers"),
        ({"lattice": [(0, 1), (1, 1e12)]}, "not two whole numbers"),
        ({"lattice": [(0, 1), (1,)]}, "one bond per row"),
        ({"lattice": 5}, "one bond per row"),
        ({"lattice": []}, "has no bonds"),
        ({"lattice": [(0, 1, 0.5)]}, "third column"),
        ({"lattice": np.transpose(KITE)}, "Transpose"),
        ({"lattice": nx.DiGraph(KITE)}, "directed"),
        ({"lattice": nx.Graph([(1, 2)])}, "numbered from 1 to 2"),
        ({"lattice": nx.Graph([(0, 1, {"weight": 2})])}, "has weights"),
        ({"lattice": nx.Graph([(0, 1, {"J": -1})])}, "has weights"),
        ({"lattice": nx.Graph([("1", "2")])}, "numbered from 1 to 2"),
        ({"lattice": {(0, 1): -1.0}}, "would be lost"),
        ({"lattice": 1 - np.eye(3)}, "adjacency matrix"),
        ({"lattice": "missing.txt"}, "missing.txt"),
        ({"lattice": "sqare:4x4"}, "did you mean 'square'"),
        ({"lattice": "square:4"}, "square:AxB"),
        ({"lattice": "chain:4:open"}, "chain:N"),
        ({"lattice": "square:4x4:torus"}, "unknown boundary"),
        ({"lattice": "square:4x1"}, "axis of one site"),
        ({"lattice": "square:0x4"}, "0 sites"),
        ({"lattice": "square:9999x9999"}, "10000000"),
        ({"lattice": "complete:100000"}, "bonds, more than"),
        ({"lattice": "square:4x4", "sites": 15}, "16 sites, not 15"),
        ({"lattice": "chain:8", "far_range": 2}, "belongs to rings"),
        ({}, "sites or a lattice"),
        ({"sites": 4, "coupling": "gaussian:0:1"}, "unknown distribution"),
        ({"sites": 4, "coupling": "normal:0"}, "normal:MEAN:SD"),
        ({"sites": 4, "coupling": "normal:0:-1"}, "SD of at least 0"),
        ({"sites": 4, "coupling": "log-uniform:0:1"}, "above 0"),
        ({"sites": 4, "coupling": "binary:0:1:2"}, "P from 0 to 1"),
        ({"sites": 4, "z_field": "binary:nan:1"}, "finite"),
        ({"sites": 4, "z_field": np.ones(4)}, "arrays belong in the inputs"),
        ({"sites": 4, "coupling": 1, "coupling_range": (0, 2)}, "not both"),
    ],
)
def test_bad_lattices_and_distributions(fields, message):
    with pytest.raises(QuenchedError, match=message):
        Ising(field=1, **fields)


@pytest.mark.parametrize(
    ("spelling", "law"),
    [
        ("uniform:-1:3", stats.uniform(-1, 4)),
        ("box:2", stats.uniform(-2, 4)),
        ("normal:1:2", stats.norm(1, 2)),
        ("log-uniform:0.001:10", stats.loguniform(0.001, 10)),
    ],
)
def test_distributions(spelling, law):
    system = Ising(lattice="square:5x4", coupling=spelling, field=spelling, z_field=spelling)
    drawn = system.draw(0, 0, 200)
    assert all(stats.kstest(rows.ravel(), law.cdf).pvalue > 1e-3 for rows in drawn.values())
    assert not np.isin(drawn["fields"], drawn["z_fields"]).any()
    assert np.array_equal(system.draw(0, 7, 9)["couplings"], drawn["couplings"][7:9])


def test_dilution():
    drawn = Ising(sites=100, field=1, coupling="binary:0:2:0.1").draw(0, 0, 200)["couplings"]
    assert set(drawn.ravel()) == {0, 2}
    assert (drawn == 0).mean() == pytest.approx(0.1, abs=0.01)


def test_each_lattice_has_its_own_stream():
    lattices = ["ring:16", "chain:16", "square:4x4", "square:2x8", "square:4x4:open", KITE]
    first = [Ising(lattice=it, field=1).draw(7, 0, 1)["couplings"][0, 0] for it in lattices]
    assert len(set(first)) == len(lattices)
    key = int.from_bytes(hashlib.sha256(b"7 ising square:4x4 couplings").digest()[:16], "little")
    assert first[2] == (np.random.Philox(key=key).random_raw() >> 11) * 2.0**-53


def test_a_ring_has_one_record_however_it_is_spelled():
    system = Ising(lattice="ring:6", field="0.5", coupling="uniform:-1:1", z_field=0)
    assert system == Ising.setup(1, sites=6)
    assert system.record() == {
        "kind": "ising",
        "distribution": None,
        "sites": 6,
        "field": 0.5,
        "far_range": None,
        "coupling_range": [-1, 1],
    }


@pytest.mark.parametrize(
    "system",
    [
        Ising(lattice=KITE, sites=6, field="log-uniform:0.1:2", coupling=1, z_field=-0.25),
        Ising(lattice="cubic:2x3x4:cylinder", field=1, coupling="binary:-1:1"),
        Fermions(lattice="chain:6", interaction=1, hopping="normal:1:0.1"),
    ],
)
def test_records_bring_a_system_back(system):
    assert system_from(json.loads(json.dumps(system.record()))) == system


def test_a_copy_at_another_size_has_its_own_bonds():
    assert Ising.setup(3, sites=6).model_copy(update={"sites": 9}) == Ising.setup(3, sites=9)


def test_the_hamiltonian_holds_constants_and_inputs_alike():
    system = Ising(sites=5, far_range=2, field=0.7, z_field="normal:0:1")
    inputs = system.draw(0, 0, 3)
    one = system.hamiltonian(inputs)[2]
    assert one.couplings.tolist() == [*inputs["couplings"][2], *inputs["far_couplings"][2]]
    assert one.fields.tolist() == [0.7] * 5
    assert one.z_fields.tolist() == inputs["z_fields"][2].tolist()
    assert (one.constant(Operator.X), one.constant(Operator.Z)) == (0.7, None)


@given(st.integers(0, 10**6), st.integers(3, 8))
def test_frustration_is_judged_by_the_instances(seed, sites):
    random = np.random.default_rng(seed)
    system = Ising(lattice=random_graph(random, sites, 0.6), sites=sites, field=1)
    couplings = random.choice([-1.0, 0, 1], (2, len(system.bonds)))
    spins = np.array(list(itertools.product([-1, 1], repeat=sites)))
    best = (spins[:, system.bonds].prod(axis=2) @ couplings.T).max(axis=0)
    survey = Survey(system, lambda: ({"couplings": row[None]} for row in couplings))
    assert survey.frustrated == (best < abs(couplings).sum(axis=1)).any()
    assert survey.bonds.tolist() == system.bonds[couplings.any(axis=0)].tolist()


@pytest.mark.parametrize(
    ("lattice", "coupling", "frustrated"),
    [
        ("square:4x4", -1, False),
        ("square:3x4", -1, True),
        ("square:4x4:open", "uniform:-0.0001:1", True),
        ("chain:9", "normal:0:1", False),
        ("triangular:3x3", "uniform:0:1", False),
    ],
)
def test_frustration_of_drawn_instances(lattice, coupling, frustrated):
    assert Survey(Ising(lattice=lattice, coupling=coupling, field=1)).frustrated == frustrated
