"""The recipe hohenberg-kohn, and the stage that samples around a pattern."""

import numpy as np
import pytest

from campaign import Campaign, Run, scripts
from solvers import Fermions, Ising, QuenchedError
from tests.support.commands import quenched

RING = Fermions(sites=8, interaction=2.0)


def test_the_smoke_run_draws_every_figure_and_measures_every_claim(tmp_path):
    quenched("run", "hohenberg-kohn", "--scale", "smoke", "--out", tmp_path)
    run = Run(tmp_path)
    report = run.directory.report.read_text()
    assert {"fig1", "fig2", "fig3"} <= {file.stem for file in run.directory.figures.iterdir()}
    assert "not measured" not in report
    assert "The report&#39;s" not in report  # how the page tells of a section that failed
    assert "mean of the weak-disorder labels" in report
    assert run.results(part="structured", variant="plain")[0]["degenerate_rows"] >= 2


@pytest.mark.parametrize("scale", ["workstation", "paper"])
def test_no_network_learns_from_what_it_is_tested_on(scale):
    stages = scripts.load("hohenberg-kohn", scale).stages
    trainings = [stage for stage in stages if stage.kind == "training"]
    roles = {rows.dataset.name.rsplit("-", 2)[0] for stage in trainings for rows in stage.data}
    assert roles == {"states", "near-staggered", "pairs", "weak"}
    rings = {(t.systems[0].sites, t.systems[0].interaction) for t in trainings}
    assert rings >= {(sites, u) for sites in range(7, 15) for u in (1, 2, 4)}


def potentials(*arguments, **settings):
    stage = Campaign("cure").around("near", *arguments, **settings)
    return stage._origin.instances.inputs()["potential"]


@pytest.mark.parametrize("pattern", ["staggered", (-1.0) ** np.arange(8)])
def test_around_adds_a_multiple_of_the_pattern_to_full_disorder(pattern):
    added = potentials(RING, pattern, 200, (0.2, 0.6), seed=3) - RING.draw(3, 0, 200)["potential"]
    np.testing.assert_allclose(added, added[:, :1] * (-1.0) ** np.arange(8), atol=1e-15)
    assert 0.2 <= added[:, 0].min() < 0.22 < 0.58 < added[:, 0].max() <= 0.6


def test_more_samples_keep_the_first_ones():
    np.testing.assert_array_equal(potentials(RING, "step", 9)[:4], potentials(RING, "step", 4))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((RING, "stagered", 5), "staggered"),
        ((RING, np.ones(7), 5), r"shape \(7,\), not \(8,\)"),
        ((RING, "step", 5, (0.5, 0.1)), "a lowest and a highest"),
        ((RING, "step", 0), "samples"),
        ((Ising(sites=8, field=1.0), "step", 5), "potential of Fermions"),
    ],
)
def test_around_refuses_what_it_cannot_draw(arguments, message):
    with pytest.raises(QuenchedError, match=f"stage 'near': .*{message}"):
        potentials(*arguments)
