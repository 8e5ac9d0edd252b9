"""Users' own instances, as arrays and as text tables."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from solvers import Ising, QuenchedError, solve
from solvers.datasets import read_inputs
from solvers.datasets.instances import Instances, given_instances

NEAR, FAR = Ising.setup(1, sites=4), Ising.setup(3, sites=3)
CLEAN = np.array([[0.5, -1.25, 0.001, 2], [1.5, 0.25, -3, 0.75], [0.125, 1, 0.5, -0.5]])
PLAIN = "0.5,-1.25,0.001,2\n1.5,0.25,-3,0.75\n0.125,1,0.5,-0.5\n"
INDEXED = "".join(f"{row},{line}\n" for row, line in enumerate(PLAIN.split()))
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
        ",J0,J1,J2,J3\n" + "".join(f",{line}\n" for line in PLAIN.split()),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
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
        ("J0,J1,far0,far1\n" + PLAIN, "no far range"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    with pytest.raises(QuenchedError, match=f"table.csv.*{message}"):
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
    np.savez(tmp_path / "named.npz", Couplings=near, far_couplings=far, notes=np.array([{}]))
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
        ({"couplings": np.array([[1], None], object)}, NEAR, "plain numbers"),
    ],
)
def test_bad_arrays(tmp_path, content, system, message):
    np.savez(tmp_path / "inputs.npz", **content)
    with pytest.raises(QuenchedError, match=f"inputs.npz.*{message}"):
        read_inputs(tmp_path / "inputs.npz", system)


def test_rows_drawn_in_blocks_are_those_of_one_draw():
    ring = Ising.setup(3, 1000)
    found = Instances(ring, 700, seed=4).inputs(slice(50, 650))
    np.testing.assert_equal(found, ring.draw(4, 50, 650))
