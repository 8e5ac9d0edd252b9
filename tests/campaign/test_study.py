"""What a script's stages hash, and what is refused as they are added."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from campaign import Campaign, scripts
from solvers import Fermions, Ising, QuenchedError, Speckle

RING = Ising.setup(1, sites=8)


def identities(seed=1, system=RING, samples=100, data=None, training=None, rows=None):
    study = Campaign("hashes", seed=seed)
    small = study.dataset("small", system, samples, **(data or {}))
    test = study.dataset("test", system, 10, seed=5)
    model = study.train("model", on=small.first(rows) if rows else small, **(training or {}))
    study.evaluate("scores", model, on=test)
    return {stage.name: stage.identity for stage in study.stages}


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ({"seed": 2}, "small model scores"),
        ({"system": Ising.setup(2, sites=8)}, "small test model scores"),
        ({"samples": 101}, "small model scores"),
        ({"data": {"method": "ed"}}, "small model scores"),
        ({"data": {"tolerance": 1e-9}}, "small model scores"),
        ({"training": {"epochs": 7}}, "model scores"),
        ({"training": {"network": "global-average"}}, "model scores"),
        ({"training": {"repeats": 2}}, "scores"),
        ({"rows": 99}, "model scores"),
        ({"training": {"rows": 99}}, "model scores"),
        ({"samples": 200, "rows": 100}, "small"),
        ({"samples": 1e2}, ""),
        ({"data": {"method": "free-fermion", "tolerance": 1e-10, "ranks": 7}}, ""),
        ({"training": {"ranks": 4, "tags": {"figure": 5}}}, ""),
    ],
)
def test_an_edit_changes_exactly_the_stages_that_it_affects(edit, changed):
    before, after = identities(), identities(**edit)
    assert [name for name in before if before[name] != after[name]] == changed.split()


def test_limits_of_effort_are_no_part_of_a_result():
    def qmc(**options):
        return identities(data={"method": "qmc", "options": options})

    assert qmc(max_walkers=4096) == qmc() != qmc(guide="rbm")


def test_a_users_code_counts_by_its_source(tmp_path):
    def built(folder, scale):
        (tmp_path / folder).mkdir()
        file = tmp_path / folder / "own.py"
        file.write_text(f"def draw(rng, system): return {scale} * rng.random(system.sites)")
        return identities(system=Ising(sites=8, field=1, distribution=f"{file}:draw"))

    assert built("a", 1) == built("b", 1) != built("c", 2)


def test_given_instances_count_by_their_numbers(tmp_path):
    values = np.arange(16.0).reshape(2, 8)
    np.savetxt(tmp_path / "rows.csv", values, delimiter=",")
    study = Campaign("given")
    from_file = study.dataset("file", RING, inputs=tmp_path / "rows.csv", seed=0)
    before = study.dataset("before", RING, inputs=values, seed=0)
    values[1, 3] += 1e-9
    after = study.dataset("after", RING, inputs=values, seed=0)
    assert from_file.identity == before.identity != after.identity


@given(st.sets(st.text("abc-12", min_size=1), min_size=2, max_size=8))
def test_each_name_gets_its_own_seed(names):
    study = Campaign("seeds")
    assert len({study.dataset(name, RING, 1).details()["seed"] for name in names}) == len(names)


def test_repeats_differ_in_seed_and_transfers_pair_with_them():
    study = Campaign("repeats")
    data = study.dataset("data", RING, 100)
    base = study.train("base", on=data, repeats=3)
    tuned = study.transfer("tuned", base, on=data, freeze_convolutions=True)
    assert len({stage.spec.seed for stage in base.stages + tuned.stages}) == 6
    assert [stage.parent.name for stage in tuned.stages] == ["base", "base.2", "base.3"]


MISTAKES = {
    "is taken": lambda s, d, m: s.dataset("DATA", RING, 1),
    "slash": lambda s, d, m: s.dataset("../up", RING, 1),
    "either samples or inputs": lambda s, d, m: s.dataset("x", RING),
    "whole number": lambda s, d, m: s.dataset("x", RING, float("nan")),
    "does not exist": lambda s, d, m: s.dataset("x", RING, inputs="absent.npz"),
    r"shape \(2, 5\)": lambda s, d, m: s.dataset("x", RING, inputs=np.ones((2, 5))),
    "cannot share": lambda s, d, m: s.dataset("x", RING, 1, ranks_per_instance=2),
    "did you mean 'staggered'": lambda s, d, m: s.structured(
        "x", Fermions(sites=6, interaction=1), ["stagered"]
    ),
    "did you mean 'periodic'": lambda s, d, m: s.train("x", "periodc", on=d),
    "did you mean 'epochs'": lambda s, d, m: s.train("x", on=d, epoch=3),
    "cannot read the source": lambda s, d, m: s.train("x", "absent_module:Net", on=d),
    "has 100 rows, not 101": lambda s, d, m: s.learning_curve("x", on=d, rows=[10, 101]),
    "study.existing takes a file": lambda s, d, m: s.train("x", on="data.h5"),
    "another campaign": lambda s, d, m: s.train("x", on=Campaign("b").dataset("data", RING, 9)),
    "data holds instances that model learned": lambda s, d, m: s.evaluate("x", m, on=d),
    "paired holds instances that tuned learned from data": lambda s, d, m: s.evaluate(
        "x",
        s.transfer("tuned", m, on=s.dataset("few", RING, 30)),
        on=s.dataset("paired", RING, 5, seed=4),
    ),
    "another system": lambda s, d, m: s.evaluate("x", m, on=s.dataset("y", Speckle(length=20), 5)),
    "must be a list": lambda s, d, m: s.command("x", "echo hello"),
    "own folder": lambda s, d, m: s.command("x", ["true"], outputs=["../escape"]),
    "unknown output": lambda s, d, m: s.command("x", ["true"], outputs=["a"])["b"],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_refused_as_the_stage_is_added(message):
    study = Campaign("mistakes")
    data = study.dataset("data", RING, 100, seed=4)
    with pytest.raises(QuenchedError, match=message):
        MISTAKES[message](study, data, study.train("model", on=data))


def test_a_campaign_can_fix_its_scale(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["another-program", "--scale", "paper"])
    assert Campaign("a", scale="smoke").by_scale(smoke=1, workstation=2, paper=3) == 1
    assert Campaign("a").scale == "paper"
    with pytest.raises(QuenchedError, match="did you mean 'smoke'"):
        Campaign("a", scale="smok")
    script = tmp_path / "fixed.py"
    script.write_text("from campaign import Campaign\nstudy = Campaign('a', scale='smoke')")
    assert scripts.load(str(script)).scale == scripts.load(str(script), "smoke").scale == "smoke"
    with pytest.raises(QuenchedError, match="--scale paper contradicts"):
        scripts.load(str(script), "paper")
