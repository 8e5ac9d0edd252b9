"""Users' own instances, as arrays and as text tables."""

import gzip

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.io import savemat

from solvers import Fermions, Ising, QuenchedError, solve
from solvers.datasets import read_inputs
from solvers.datasets.instances import Instances, given_instances

NEAR, FAR = Ising.setup(1, sites=4), Ising.setup(3, sites=3)
CLEAN = np.array([[0.5, -1.25, 0.001, 2], [1.5, 0.25, -3, 0.75], [0.125, 1, 0.5, -0.5]])
PLAIN = "0.5,-1.25,0.001,2\n1.5,0.25,-3,0.75\n0.125,1,0.5,-0.5\n"
INDEXED = "".join(f"{row},{line}\n" for row, line in enumerate(PLAIN.split()))
RAMP = ",".join(f"{x:.2f}" for x in np.arange(20) / 7)
GERMAN = str.maketrans(",.", ";,")


def read(tmp_path, text, system=NEAR):
    (tmp_path / "table.csv").write_bytes(text.encode())
    return read_inputs(tmp_path / "table.csv", system).inputs()


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", ", "),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", ";"),
        PLAIN.translate(GERMAN),
        PLAIN.translate(GERMAN).replace(";", "\t"),
        PLAIN.translate(GERMAN).replace(";", " "),
        '"' + PLAIN.translate(GERMAN).replace(";", '","').replace("\n", '"\n"')[:-1],
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", ",\n,,,,\n\n"),
        PLAIN.replace("0.001", "1.0D-3").replace("-1.25", "−1.25").replace("0.75", "0.75+000"),
        "# made with numpy\n# 3 rows\n" + PLAIN + "# the end\n",
        "Couplings of run 3\n\nJ1,J2,J3,J4\n" + PLAIN,
        "Run 3 of 4\n" + PLAIN.replace(",", " "),
        "Couplings,,,\n" + PLAIN,
        "a,b,c,d\n" + PLAIN,
        "sep=;\n" + PLAIN.replace(",", ";"),
        "0,1,2,3\n" + PLAIN,
        ",0,1,2,3\n" + INDEXED,
        ",a,b,c,d\n" + INDEXED,
        "realisation,J_0,J_1,J_2,J_3\n" + INDEXED.replace("\n1,", "\n7,"),
        "   0  1  2  3\n" + INDEXED.replace(",", "  "),
        "# id J0 J1 J2 J3\n" + INDEXED.replace(",", " "),
        '"","V1","V2","V3","V4"\n' + INDEXED.replace("\n1,", '\n"1",'),
        INDEXED,
        "name,J0,J1,J2,J3\n" + "".join(f"run{line}\n" for line in INDEXED.split()),
        "Ja,Jb,Jc,Jd\n" + PLAIN,
        "n,J0,J1,J2,J3\n" + INDEXED,
        ",J0,J1,J2,J3\n" + INDEXED.replace("\n2,", "\n0,"),
        "Random Ising ring couplings\n" + PLAIN.replace(",", " "),
        "# J1 J2 ... JN\n" + PLAIN.replace(",", " "),
        "# random Ising ring couplings\n" + PLAIN.replace(",", " "),
        "# N=4 Gamma=1 seed=3 rows=3\n" + PLAIN.replace(",", " "),
        "Gamma = 0.5\n2027-01-04\n" + PLAIN,
        "# name: J\n# type: matrix\n# rows: 3\n# columns: 4\n" + PLAIN.replace(",", " "),
        "J0 J1 J2 J3\n---- ---- ---- ----\n" + PLAIN.replace(",", " "),
        "".join(f"# ring {row}, field 1\n{it} # fine\n" for row, it in enumerate(PLAIN.split())),
        "Unnamed: 0,J0,J1,J2,J3,seed\n" + INDEXED.replace("\n", ",{}\n").format(17, 4, 99),
        "V1 V2 V3 V4\n" + INDEXED.replace(",", " "),
        ",J0,J1,J2,J3\n" + "".join(f",{line}\n" for line in PLAIN.split()),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert np.array_equal(read(tmp_path, text)["couplings"], CLEAN)


@pytest.mark.parametrize("header", ["", "J0,J1,J2,J3\n", "# J0,J1,J2,J3\n"])
@pytest.mark.parametrize("separator", ", ")
@pytest.mark.parametrize(
    "title",
    [
        "My first test run",
        "one row per instance",
        "Ising ring, N=4, seed 3, run 2",
        "Gamma=1, N=4, seed=3, run=2",
        "Couplings, uniform, periodic, final",
        "Created 2026-03-01 12:00:00",
        "1D Ising chain",
        "# J ~ U(0,1)",
    ],
)
def test_a_title_with_as_many_words_as_columns(tmp_path, title, separator, header):
    text = f"{title}\n" + (header + PLAIN).replace(",", separator)
    assert np.array_equal(read(tmp_path, text)["couplings"], CLEAN)


@given(
    arrays(float, st.tuples(st.integers(1, 4), st.integers(3, 6)), elements=st.floats(-0.9, 0.9)),
    st.sampled_from([",", " ", "\t", ";"]),
    st.sampled_from(["", "a comment, of sorts"]),
)
def test_whatever_numpy_writes_is_read_exactly(tmp_path, values, delimiter, header):
    np.savetxt(tmp_path / "table.txt", values, delimiter=delimiter, header=header)
    assert np.array_equal(read_inputs(tmp_path / "table.txt", NEAR).inputs()["couplings"], values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no numbers"),
        ("J0,J1,J2\n", "holds no row of numbers"),
        (PLAIN.replace(",0.75", ""), "row 2, column 4: this row has 3 columns"),
        (PLAIN.replace("-3", "NaN"), "row 2, column 3: 'NaN'"),
        (PLAIN.replace("-3", "-inf"), "row 2, column 3: '-inf'"),
        (PLAIN.replace("-3", ""), "row 2, column 3: ''"),
        (PLAIN.replace("0.5,-1.25", "O.5,-1.25"), "row 1, column 1: 'O.5'"),
        (PLAIN.replace("1.5,0.25", "#N/A,0.25"), "row 2, column 1: '#N/A'"),
        ("1.000,5;2;3\n", "row 1, column 1"),
        ("1;1,000;3\n1;2.5;3\n", "one decimal mark"),
        ("J0,J1,J2,energy\n" + PLAIN, "'energy' is not one of the numbered inputs"),
        ("J0,J1,J3,J4\n" + PLAIN, "skip or repeat"),
        ("J0,J1,J2,J3,J4\n" + PLAIN, "4 columns under a header of 5"),
        ("0,1,-1,1\n1,1,1,-1\n2,-1,1,1\n", "could be row numbers"),
        ("0.0,0.5,0.2,0.1\n1.0,0.3,0.2,0.7\n", "could be row numbers"),
        ("0,1,2,3\n1,1,1,1\n", "could be column numbers"),
        ("J0,J1,J2,far0,far1,far2\n.1,.2,.3,.4,.5,.6\n", "no far range"),
        # A first row without values is no title.
        *[
            (f"{row}\n{PLAIN}", "row 1, column 1|columns named|row 1 has")
            for row in ("NA,NA,NA,NA", "NA,,,", "-,-,-,-", "#N/A,#N/A", "?,?,?,?", "x,x,x,x")
        ],
        *[
            (f"{row}\n{PLAIN.replace(',', ' ')}", "row 1, column 1|columns named|row 1 has")
            for row in ("****** ****** ****** ******", "*" * 24, "None None 1 None", "failed")
        ],
        ("Error: no convergence\n" + PLAIN, "row 1 has 1"),
        ("J0,J1,J2,J3\nlost\n" + PLAIN, "row 2: 'lost' stands below the header"),
        # Every name is understood or refused.
        ("Gamma,J1,J2,J3\n" + PLAIN, "column 'Gamma'"),
        ("L,J1,J2,J3,J4\n" + INDEXED, "column 'L'"),
        ("Ja,Jb,Jc,energy\n" + PLAIN, "column 'energy'"),
        ("sample couplings fields hz energy\n" + INDEXED.replace(",", " "), "column 'couplings'"),
        ("left,middle,right,energy per site\n" + PLAIN, "column 'left'"),
        ("# J1 [K] J2 [K] J3 [K] E [K]\n" + PLAIN.replace(",", " "), "column 'E'"),
        ("a,b,c,E\n" + PLAIN, "column 'E'"),
        ("first,second,third,temperature\n" + PLAIN, "column 'first'"),
        ("# Ja Jb Jc energy\n" + PLAIN.replace(",", " "), "column 'energy'"),
        ("# columns: E J1 J2 J3\n" + PLAIN.replace(",", " "), "column 'E'"),
        ("Ja Jb Jc total energy\n" + PLAIN.replace(",", " "), "under a header of 5"),
        ("0,1,2,energy\n" + PLAIN, "column 'energy'"),
        ("J1,J2,J3,E0\n" + PLAIN, "column 'E0'"),
        ("B,J1,J2,J3,J4\n" + INDEXED, "column 'B'"),
        ("n,J1,J2,J3,J4\n" + INDEXED.replace("0,0.5,-", "7,0.5,-"), "column 'n'"),
        ("4711,.6,.2,.1\n815,.8,.9,.6\n", "could be row numbers"),
        (f"{RAMP}\n{RAMP[::-1]}\n", "could be positions"),
        ("J1,J2,J3,K1\n" + PLAIN, "two series"),
        ("h0,h1,h2,h3\n" + PLAIN, "could be fields or z_fields"),
        ("potential_0,potential_1,potential_2,potential_3\n" + PLAIN, "columns 'potential'"),
        ("# fields\n" + PLAIN, "fields"),
        ("J0,J1,J2,J3\nh0,h1,h2,h3\n" + PLAIN, "both be the header"),
        ("id,J1,J2,J3\n" + PLAIN, "'id'.* holds fractions"),
        ("J1,J2,J3\n" + PLAIN, "has no name, holds fractions"),
        # Other layouts than one instance per row.
        ("sample,site,J\n0,0,.6\n0,1,.2\n0,2,.1\n", "'site'.* one instance per row"),
        ("sample,x0,x1,x2\n0,1,.6,.5\n0,2,.2,.5\n", "repeats a value"),
        ("0 0 .6\n0 1 .2\n1 0 .1\n1 1 .3\n", "could be row numbers"),
        ("site,sample0,sample1,sample2,sample3\n" + INDEXED, "one instance per row"),
        ("run1,run2,run3,run4\n" + PLAIN, "one instance per row"),
        (",0,1,2,3\n" + "".join(f"J{it}\n" for it in INDEXED.split()), "one instance per row"),
        (".6,.2,.1,0\n.8,.9,.6,1\n.5,.9,.8,2\n", "column 4 could be row numbers"),
        ("0.0,.6,.2,.1\n4.0,.8,.9,.6\n9.0,.5,.9,.8\n", "could be row numbers"),
        (PLAIN.replace("1.5,0.25", "#NV,0.25"), "row 2, column 1: '#NV'"),
        ("1,.6,.2,.1\n1,.8,.9,.6\n2,.5,.9,.8\n", "could be row numbers"),
        *[
            (f"# name: J\n{PLAIN}# {name}\n{PLAIN}", "row 5.* second array")
            for name in ("name: B", "B", "J2", "Gamma = 2", "Jp", "far couplings", "h0,h1,h2,h3")
        ],
    ],
)
def test_bad_tables(tmp_path, text, message):
    with pytest.raises(QuenchedError, match=f"table.csv.*({message})"):
        read(tmp_path, text)


def test_the_size_settles_an_ambiguous_first_column(tmp_path):
    (tmp_path / "table.csv").write_text("0,1,-1,1\n1,1,1,-1\n")
    for sites, first in (3, [1, -1, 1]), (4, [0, 1, -1, 1]):
        found = given_instances(tmp_path / "table.csv", NEAR.resized(sites)).inputs()
        assert found["couplings"][0].tolist() == first


@pytest.mark.parametrize(
    "text",
    [
        "J0,J1,J2,far0,far1,far2\n.1,.2,.3,.4,.5,.6\n",
        "# J1 J'1 J2 J'2 J3 J'3\n.1 .4 .2 .5 .3 .6\n",
        "far_couplings_2,far_couplings_1,far_couplings_0,couplings_0,couplings_1,couplings_2\n"
        ".6,.5,.4,.1,.2,.3\n",
    ],
)
def test_far_couplings_go_by_the_header(tmp_path, text):
    found = read(tmp_path, text, FAR)
    assert found["couplings"].tolist() == [[0.1, 0.2, 0.3]]
    assert found["far_couplings"].tolist() == [[0.4, 0.5, 0.6]]
    with pytest.raises(QuenchedError, match="needs a header"):
        read(tmp_path, text.partition("\n")[2], FAR)


def test_array_files(tmp_path):
    near, far = CLEAN, CLEAN[::-1]
    np.savez(tmp_path / "named.npz", Couplings=near, far_couplings=far, energy=[1, 2, 3])
    np.save(tmp_path / "stacked.npy", np.stack([near, far], axis=1))
    with h5py.File(tmp_path / "flat.h5", "w") as file:
        file.update(couplings=near, far_couplings=far)
    solve(FAR.resized(4), inputs=tmp_path / "named.npz", out=tmp_path / "dataset.h5")
    for name in "named.npz", "stacked.npy", "flat.h5", "dataset.h5":
        found = read_inputs(tmp_path / name, FAR).inputs()
        assert np.array_equal(found["couplings"], near)
        assert np.array_equal(found["far_couplings"], far)
    with pytest.raises(QuenchedError, match="another system: it has far_range: 2, not 10"):
        read_inputs(tmp_path / "dataset.h5", Ising.setup(4, sites=4))


@pytest.mark.parametrize(
    ("content", "system", "message"),
    [
        ({"J": CLEAN}, NEAR, "no array named couplings; it holds J"),
        ({"couplings": CLEAN}, FAR, "no array named far_couplings"),
        ({"couplings": CLEAN, "far_couplings": CLEAN}, NEAR, "no far range"),
        ({"couplings": CLEAN, "far_couplings": CLEAN[:2]}, FAR, r"\(2, 4\), not \(3, 4\)"),
        ({"couplings": np.where(CLEAN == -3, np.inf, CLEAN)}, NEAR, "row 1, column 2 .* is inf"),
        ({"couplings": CLEAN * 1j}, NEAR, "real numbers"),
        ({"couplings": CLEAN[:0]}, NEAR, "holds no rows"),
        ({"couplings": CLEAN[None]}, NEAR, r"has shape \(1, 3, 4\)"),
        ({"couplings": np.array([[1], None], object)}, NEAR, "real numbers"),
        ({"couplings": CLEAN, "weights": CLEAN}, NEAR, "the array 'weights'"),
        ({"couplings": CLEAN, "Gamma": 2.0}, NEAR, "the array 'Gamma'"),
        ({"couplings": CLEAN, "samples": CLEAN}, NEAR, "the array 'samples'"),
        ({"couplings": CLEAN, "potential": CLEAN}, NEAR, "the array 'potential'"),
        ({"couplings": CLEAN, "notes": np.array([{}])}, NEAR, "the array 'notes'"),
        ({"couplings": CLEAN, "Couplings": CLEAN}, NEAR, "couplings twice"),
        ({"couplings": CLEAN, "arr_0": CLEAN}, NEAR, "arr_0 is nameless"),
        ({"couplings": CLEAN, "fields": CLEAN}, NEAR, "has fields, but they are fixed"),
        ({"couplings": CLEAN, "bonds": [[0, 2], [2, 1], [1, 3], [3, 0]]}, NEAR, "other bonds"),
    ],
)
def test_bad_arrays(tmp_path, content, system, message):
    np.savez(tmp_path / "inputs.npz", **content)
    with pytest.raises(QuenchedError, match=f"inputs.npz.*{message}"):
        read_inputs(tmp_path / "inputs.npz", system)


def test_compressed_tables(tmp_path):
    packed = gzip.compress(("J0;J1;J2;J3\r\n" + PLAIN.translate(GERMAN)).encode())
    (path := tmp_path / "table.csv.gz").write_bytes(packed)
    assert np.array_equal(read_inputs(path, NEAR).inputs()["couplings"], CLEAN)
    for broken in packed[:-9], PLAIN.encode():
        path.write_bytes(broken)
        with pytest.raises(QuenchedError, match=r"cannot read .*table\.csv\.gz"):
            read_inputs(path, NEAR)


def save_as_matlab_73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file[name] = np.atleast_2d(values).T
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize(
    ("name", "save"),
    [("a.mat", savemat), ("a.mat", save_as_matlab_73), ("a.h5", save_as_matlab_73)],
)
@pytest.mark.parametrize("values", [CLEAN, CLEAN[:, :3], CLEAN[:1], CLEAN[:1].T])
def test_matlab_files(tmp_path, name, save, values):
    save(path := tmp_path / name, {"couplings": values})
    wanted = values.T if values.shape[1] == 1 else values
    assert np.array_equal(read_inputs(path, NEAR).inputs(slice(0, 2))["couplings"], wanted[:2])
    save(path, {"couplings": values, "Gamma": 2.0})
    with pytest.raises(QuenchedError, match="the array 'Gamma'"):
        read_inputs(path, NEAR)
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(QuenchedError, match=name):
        read_inputs(path, NEAR)


def test_an_hdf5_group_is_refused_by_name(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"couplings": CLEAN, "extra/fields": CLEAN})
    with pytest.raises(QuenchedError, match="'extra'"):
        read_inputs(tmp_path / "a.h5", NEAR)


def test_axes_that_are_named_the_wrong_way_round(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        axes = file.create_dataset("couplings", data=CLEAN.T).dims
        axes[0].label, axes[1].label = "site", "sample"
    with pytest.raises(QuenchedError, match=r"axes site, sample.* transpose"):
        read_inputs(tmp_path / "a.h5", NEAR)


def test_arrays_take_the_place_of_constants(tmp_path):
    chain = Ising(lattice="chain:3", coupling=2.0, field=1.0)
    (tmp_path / "a.csv").write_text("hz0,hz1,hz2,J0,J1,Gamma0,Gamma1,Gamma2\n1,2,3,4,5,6,7,8\n")
    found = given_instances(tmp_path / "a.csv", chain).inputs()
    np.testing.assert_equal(
        found, {"couplings": [[4, 5]], "fields": [[6, 7, 8]], "z_fields": [[1, 2, 3]]}
    )
    found = given_instances({"fields": [6, 7, 8]}, chain).inputs()
    np.testing.assert_equal(found, {"couplings": [[2, 2]], "fields": [[6, 7, 8]]})
    assert read_inputs(CLEAN, chain).system.sites == 5
    with pytest.raises(QuenchedError, match="needs 2 columns"):
        given_instances(CLEAN[:, :3], chain)
    with pytest.raises(QuenchedError, match="no array named fields"):
        given_instances(CLEAN, Ising(sites=4, field="uniform:0:1"))
    (tmp_path / "a.csv").write_text("t0,t1,t2,v0,v1,v2\n1,2,3,4,5,6\n")
    found = given_instances(tmp_path / "a.csv", Fermions(sites=3, interaction=1)).inputs()
    np.testing.assert_equal(found, {"potential": [[4, 5, 6]], "hoppings": [[1, 2, 3]]})


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n1 2\n2 3\n1 3\n",
        "Bonds of a kite\ni;j\n0;1\n1;2\n2;3\n1;3\n",
        "source,target\n0,1\n1,2\n2,3\n1,3\n",
        ",0,1\n0,0,1\n1,1,2\n2,2,3\n3,1,3\n",
        "bond i j\n2 1 2\n1 0 1\n3 2 3\n4 1 3\n",
    ],
)
def test_edge_lists(tmp_path, text):
    (tmp_path / "edges.txt").write_text(text)
    bonds = Ising(lattice=tmp_path / "edges.txt", field=1.0).bonds
    assert bonds.tolist() == [[0, 1], [1, 2], [2, 3], [1, 3]]


def test_rows_drawn_in_blocks_are_those_of_one_draw():
    ring = Ising.setup(3, 1000)
    found = Instances(ring, 700, seed=4).inputs(slice(50, 650))
    np.testing.assert_equal(found, ring.draw(4, 50, 650))
