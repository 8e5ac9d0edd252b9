import pytest

from campaign import Run, scripts
from campaign.recipes.scalable_networks import claims, comparison
from tests.support.commands import ROOT, quenched

FIGURES = ["fig1", *(f"fig{number}" for number in range(5, 12)), "frustrated"]


def test_smoke_run_draws_every_figure_and_decides_no_claim(tmp_path):
    quenched("run", "scalable-networks", "--scale", "smoke", "--out", tmp_path, timeout=1800)
    run, report = Run(tmp_path), (tmp_path / "report.html").read_text()
    for figure in FIGURES:
        assert (tmp_path / "figures" / f"{figure}.png").stat().st_size > 10_000
    for figure in FIGURES[1:]:
        assert {"periodic"} < {row["network"] for row in run.results(figure=figure)}
    assert report.count(">scale too small to tell<") >= 20
    assert ">does not hold<" not in report
    assert len({ours["family"] for _, ours in comparison.contests(run)}) == 6


def test_paper_scale_has_the_papers_counts():
    stages = {stage.name: stage for stage in scripts.load("scalable-networks", "paper").stages}
    counts = {"train-speckle-20": 160_000, "train-setup-1-100": 30_000, "test-setup-4-50": 200}
    assert {name: stages[name].samples for name in counts} == counts
    assert stages["speckle-global-max-two-50"].spec.rows == (160_000, 4500)


def test_larger_campaign_among_the_benchmarks_is_a_valid_graph():
    study = scripts.load(str(ROOT / "benchmarks" / "training_far_couplings.py"))
    assert "global-average-30000" in {stage.name for stage in study.stages}


class Results:
    """A run that holds the frustrated result alone."""

    def __init__(self, scale, r2):
        row = {"figure": "frustrated", "network": "global-average", "model": "m", "size": 21}
        self.scale, self.row = scale, row | {"training_rows": 9, "trained_on": "21", "r2": r2}
        self.verdicts = {}

    def results(self, **equal):
        return [self.row] * all(self.row.get(key) == value for key, value in equal.items())

    def claim(self, claim, measured, verdict):
        self.verdicts[claim[:7]] = verdict

    heading = text = staticmethod(len)


@pytest.mark.parametrize(
    ("scale", "r2", "verdict"),
    [("workstation", 0.99, True), ("workstation", 0.9, None), ("paper", 0.9, False)],
)
def test_a_shortfall_refutes_a_claim_only_at_the_papers_scale(scale, r2, verdict):
    both = Results(scale, r2)
    claims.judge(both, both)
    assert both.verdicts.pop("Setup 5") is verdict
    assert set(both.verdicts.values()) == {None}
