"""Every command and function on bad input: one clear message, and no file touched."""

import math
import shlex
import shutil
import sys

import numpy as np
import pytest

import solvers
import training
from campaign import Campaign, Run
from quenched import cli
from solvers import Fermions, Ising, QuenchedError, Speckle
from solvers.runtime import signals
from tests.support.commands import quenched

RING = "ising --sites 8 --field 1"
SOLVE, NEW = f"solve {RING} --samples 4", "--out new.h5"
IMPORT = "import ising --field 1 --input rings.npy"
TRAIN, MODEL = "train --data data.h5", "--out new.model"
PREDICT = "predict ring.model --input"
UNUSABLE = ("missing", "empty", "garbage", "folder", "cut")

COMMANDS = {
    f"solve ising --sites 0 --field 1 --samples 1 {NEW}": "sites = 0",
    f"solve ising --sites 2 --field 1 --samples 1 {NEW}": "sites = 2",
    f"solve ising --sites {10**30} --field 1 --samples 1 {NEW}": "10000000",
    f"solve ising --sites 8 --field 0 --samples 1 {NEW}": "field = 0",
    f"solve ising --sites 8 --field -1 --samples 1 {NEW}": "field = -1",
    f"solve ising --sites 8 --field nan --samples 1 {NEW}": "finite",
    f"solve ising --sites 8 --samples 1 {NEW}": "field",
    f"solve isnig --sites 8 --samples 1 {NEW}": "did you mean 'ising'",
    f"solve speckle --length 0 --samples 1 {NEW}": "length",
    f"solve speckle --length 1e9 --samples 1 {NEW}": "length",
    f"solve speckle --length 20 --intensity inf --samples 1 {NEW}": "finite",
    f"solve fermions --sites 2 --interaction 1 --samples 1 {NEW}": "sites = 2",
    f"solve fermions --sites 6 --interaction nan --samples 1 {NEW}": "finite",
    f"solve fermions --sites 6 --interaction 1 --particles 7 --samples 1 {NEW}": "do not fit",
    f"solve fermions --sites 9000 --interaction 1 --samples 1 {NEW}": "500",
    f"solve fermions --sites 60 --interaction 1 --method ed --samples 1 {NEW}": "is available",
    f"solve fermions --sites 6 --interaction 1 --potential wel {NEW}": "did you mean 'well'",
    f"solve fermions --sites 6 --interaction 1 --potential well --amplitude nan {NEW}": "nan",
    f"solve ising --sites 9000 --field 1 --method qmc --samples 1 {NEW}": "512",
    f"solve {RING} --samples 0 {NEW}": "samples",
    f"solve {RING} --samples {10**30} {NEW}": "samples",
    f"{SOLVE} --seed -1 {NEW}": "seed",
    f"{SOLVE} --tolerance 0 {NEW}": "tolerance",
    f"{SOLVE} --tolerance nan {NEW}": "tolerance",
    f"{SOLVE} --far-range 8 {NEW}": "couple to itself",
    f"{SOLVE} --far-range 2 --method free-fermion {NEW}": "far",
    f"{SOLVE} --coupling-range 1 0 {NEW}": "low to high",
    f"{SOLVE} --coupling-range -1e308 1e308 {NEW}": "coupling",
    f"{SOLVE} --ranks-per-instance 0 {NEW}": "ranks per instance",
    f"{SOLVE} --rows 3:9 {NEW}": "3:9",
    f"{SOLVE} --method qmc --option guide=best {NEW}": "guide",
    f"{SOLVE} --distribution missing.py:draw {NEW}": "missing.py",
    f"{SOLVE} --out data.h5": "left as it is",
    f"{SOLVE} --out ring.model": "ring.model",
    f"{SOLVE} --out garbage.h5/new.h5": "garbage.h5",
    f"solve ising --field 1 --input nan.npy {NEW}": "nan.npy",
    f"solve ising --field 1 --input ring.model {NEW}": "ring.model",
    f"solve {RING} --far-range 2 --input rings.npy {NEW}": "rings.npy",
    f"{IMPORT} --labels rings.npy {NEW}": "rings.npy",
    f"{IMPORT} --labels energies.npy --out data.h5": "data.h5",
    f"{IMPORT} --labels energies.npy --out /proc/new.h5": "/proc/new.h5",
    f"merge data.h5 other.h5 {NEW}": "other parameters",
    f"merge data.h5 --samples -1 {NEW}": "-1",
    "inspect data.h5 --plot new.png --row 99": "99",
    "inspect data.h5 --plot new.png --row -1": "-1",
    "inspect data.h5 --plot new.xyz": "xyz",
    "inspect data.h5 --plot data.h5": "h5",
    "inspect data.h5 --plot /proc/new.png": "/proc/new.png",
    "inspect cut.model": "cut.model",
    f"{TRAIN} --epochs 0 {MODEL}": "epochs",
    f"{TRAIN} --epochs {10**12} {MODEL}": "epochs",
    f"{TRAIN} --rows 999 {MODEL}": "999",
    f"{TRAIN} --learning-rate nan {MODEL}": "learning_rate",
    f"{TRAIN} --network periodc {MODEL}": "did you mean 'periodic'",
    f"{TRAIN} --network correlator {MODEL}": "not for ising",
    f"{TRAIN} --network missing.py:Net {MODEL}": "missing.py",
    f"{TRAIN} --option channels=0 {MODEL}": "channels",
    f"{TRAIN} --data other.h5 {MODEL}": "field",
    f"{TRAIN} --init data.h5 {MODEL}": "data.h5",
    f"train --data speckle.h5 --init ring.model {MODEL}": "cannot be transferred",
    f"train --data ring.model {MODEL}": "ring.model",
    f"{TRAIN} --out data.h5": "data.h5",
    f"{TRAIN} --out ring.model": "other parameters",
    f"{TRAIN} --out folder.h5": "folder.h5",
    f"{TRAIN} --out /proc/new.model": "/proc/new.model",
    "evaluate ring.model other.h5": "another system",
    "evaluate ring.model speckle.h5": "another system",
    "evaluate ring.model data.h5": "was trained on",
    "evaluate test.h5 ring.model": "test.h5",
    "evaluate cut.model test.h5": "cut.model",
    "evaluate ring.model test.h5 --out test.h5": "test.h5",
    "evaluate ring.model test.h5 --out /proc/new.json": "/proc/new.json",
    f"{PREDICT} nan.npy --out new.npz": "nan.npy",
    f"{PREDICT} other.h5 --out new.npz": "another system",
    f"{PREDICT} rings.npy --out new.xyz": "new.xyz",
    f"{PREDICT} rings.npy --out test.h5": "test.h5",
    f"{PREDICT} rings.npy --out folder.h5": "folder.h5",
    f"{PREDICT} rings.npy --out /proc/new.npz": "/proc/",
    f"{PREDICT} rings.npy --out new.npz --full": "wave function",
    "run quickstrt": "did you mean 'quickstart'",
    "run missing.py": "missing.py",
    "run empty.h5": "Campaign",
    "run data.h5": "data.h5",
    "run quickstart --scale huge": "huge",
    "run quickstart --site locl": "did you mean 'local'",
    "run quickstart --site garbage.h5": "garbage.h5",
    "run quickstart --only nothing": "nothing",
    "run quickstart --out data.h5": "data.h5",
    "run quickstart --out /proc/run": "/proc/run",
    "doctor --site locl": "did you mean 'local'",
    "doctor --scratch /proc/scratch": "/proc/scratch",
    **{f"{verb} {name}.h5": f"{name}.h5" for verb in ("status", "report") for name in UNUSABLE},
    **{
        template.format(f"{name}.h5"): f"{name}.h5"
        for name in UNUSABLE
        for template in (
            f"solve ising --field 1 --input {{}} {NEW}",
            f"{IMPORT} --labels {{}} {NEW}",
            f"merge {{}} {NEW}",
            "inspect {}",
            "check {} --mend",
            f"train --data {{}} {MODEL}",
            "evaluate ring.model {}",
            "predict {} --input rings.npy --out new.npz",
            f"{PREDICT} {{}} --out new.npz",
        )
    },
    **{f"{SOLVE} --out {name}.h5": f"{name}.h5" for name in UNUSABLE[1:]},
}

EIGHT = Ising(sites=8, field=1.0)
CALLS = {
    "Ising(sites=8.5, field=1)": "sites",
    "Ising.setup(6, 8)": "1 to 5",
    "Speckle(length=math.nan)": "finite",
    "Fermions(sites=6, interaction=1, hopping=0)": "hopping",
    "EIGHT.draw(0, 5, 2)": "5",
    "EIGHT.draw(0, -1, 2)": "-1",
    "solvers.structured_potential('well', 0)": "0",
    "solvers.solve('ising', samples=1)": "must be an Ising",
    "solvers.solve(EIGHT)": "samples",
    "solvers.solve(EIGHT, samples=2.5)": "samples",
    "solvers.solve(Ising.setup(1, 10**5), samples=10**8)": "memory",
    "solvers.solve(EIGHT, samples=1, seed=0.5)": "seed",
    "solvers.solve(EIGHT, inputs=np.ones((2, 7)))": "7",
    "solvers.solve(EIGHT, inputs=np.ones((0, 8)))": "no rows",
    "solvers.solve(EIGHT, inputs=np.ones((2, 8)) * 1j)": "real numbers",
    "solvers.solve(EIGHT, inputs={'coupling': np.ones(8)})": "couplings",
    "solvers.solve(EIGHT, inputs=[[1] * 8, [1] * 7])": "different lengths",
    "solvers.merge([], 'new.h5')": "no shards",
    "solvers.Dataset('data.h5')['density']": "no density",
    "solvers.import_dataset(EIGHT, np.ones((2, 8)), {'energy': [1, math.nan]}, 'new.h5')": "nan",
    "training.train([], 'new.model')": "at least one",
    "training.train('data.h5', 'new.model', epoch=1)": "did you mean 'epochs'",
    "training.evaluate([], 'test.h5')": "model",
    "training.evaluate('ring.model', [])": "dataset",
    "training.predict('ring.model', np.ones((1, 2)))": "2",
    "training.predict('ring.model', {'potential': np.ones(8)})": "couplings",
    "training.fit_luttinger(np.ones(8))": "matrix",
    "training.bethe_parameter(1, hopping=0)": "t = 0",
    "Campaign('')": "name",
    "Campaign('a', seed=-1)": "seed",
    "Campaign('a').dataset('../b', EIGHT, 1)": "name",
    "Campaign('a').dataset('b', EIGHT, -1)": "samples",
    "Campaign('a').dataset('b', EIGHT, 1, ranks=0)": "ranks",
    "Campaign('a').existing('b', 'cut.h5')": "cut.h5",
    "Campaign('a').train('b', on='data.h5')": "data.h5",
    "Campaign('a').train('b', on=[])": "dataset",
    "Campaign('a').command('b', [])": "empty",
    "Campaign('a').run(out='new')": "no stage",
    "Run('folder.h5')": "folder.h5",
}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for name, system, seed in [
        ("data", EIGHT, 0),
        ("test", EIGHT, 1),
        ("other", Ising(sites=8, field=2.0), 2),
        ("speckle", Speckle(length=2), 0),
    ]:
        solvers.solve(system, samples=20, seed=seed, out=folder / f"{name}.h5").close()
    training.train(folder / "data.h5", folder / "ring.model", epochs=1)
    for name in "data.h5", "ring.model":
        whole = (folder / name).read_bytes()
        (folder / name).with_stem("cut").write_bytes(whole[: len(whole) // 2])
    (folder / "empty.h5").touch()
    (folder / "garbage.h5").write_bytes(bytes(range(256)))
    (folder / "folder.h5").mkdir()
    np.save(folder / "rings.npy", np.ones((3, 8)))
    np.save(folder / "energies.npy", np.ones(3))
    np.save(folder / "nan.npy", np.full((3, 8), math.nan))
    return folder


@pytest.fixture
def untouched(samples, tmp_path, monkeypatch):
    """Work among copies of the sample files, all of which must stay as they are."""
    monkeypatch.chdir(shutil.copytree(samples, tmp_path, dirs_exist_ok=True))
    before = contents(tmp_path)
    yield
    assert contents(tmp_path) == before


def check_message(text, cause):
    (line,) = text.splitlines()
    assert line.startswith("error")
    assert cause.lower() in line.lower()


@pytest.mark.parametrize(("line", "cause"), COMMANDS.items())
def test_commands(untouched, monkeypatch, capsys, line, cause):
    monkeypatch.setattr(signals, "listen", lambda: None)
    monkeypatch.setattr(sys, "argv", ["quenched", *shlex.split(line)])
    with pytest.raises(SystemExit) as stop:
        cli.main()
    assert stop.value.code
    check_message(capsys.readouterr().err, cause)


@pytest.mark.parametrize(
    "line",
    [
        f"{IMPORT} --labels cut.h5 {NEW}",
        f"merge cut.h5 {NEW}",
        "inspect cut.h5",
        f"{TRAIN} --out /proc/new.model",
        "evaluate ring.model other.h5",
        f"{PREDICT} nan.npy --out new.npz",
        "run quickstrt",
    ],
)
def test_commands_under_mpi(untouched, line):
    result = quenched(*shlex.split(line), ranks=2, check=False, timeout=120)
    assert result.returncode
    check_message(result.stderr, COMMANDS[line])


@pytest.mark.parametrize(("call", "cause"), CALLS.items())
def test_functions(untouched, call, cause):
    names = {"Campaign": Campaign, "Run": Run, "Fermions": Fermions}
    with pytest.raises(QuenchedError) as error:
        eval(call, globals() | names)
    check_message(f"error: {error.value}", cause)
