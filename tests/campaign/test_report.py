"""Training stages, and what results.csv and report.html say of them."""

import csv
import math
import re
import shlex
import shutil
import statistics
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import solvers
from campaign import CampaignFailed, Run, scripts
from campaign.report.document import write_report
from launch import Job
from launch.scheduling import batches
from tests.support.campaigns import site, write_script
from tests.support.commands import mpirun, quenched

NAME = '=SUM(1) <b>"$x^$'
BODY = f"""
data = study.existing("data", "data.h5")
tests = [study.existing(name, name + ".h5") for name in ("exact", "noisy")]
model = study.train({NAME!r}, on=data, repeats=3, epochs=40, tags={{"note": "@home", "n": -1}})
study.train("broken", "broken.py:Net", on=data, epochs=1)
study.evaluate("scores", model, on=tests)

@study.section
def claims(run, page):
    page.claim("<script>first</script>", run.series("size", "r2", dataset="exact").count, True)
    page.claim("second", 0.12345, False)
    page.claim("third", "unclear", None)
    with page.figure("mine", "My <i>caption") as (axes,):
        page.curve(axes, run.series("size", "rmse"), "error")
"""


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    folder, ring = tmp_path_factory.mktemp("report"), solvers.Ising.setup(1, 8)
    solvers.solve(ring, samples=300, seed=1, out=folder / "data.h5").close()
    solvers.solve(ring, samples=100, seed=2, out=folder / "exact.h5").close()
    rows = solvers.solve(ring, samples=100, seed=3)
    error = np.full(100, rows["energy"].std())
    labels = {
        "energy": np.random.default_rng(0).normal(rows["energy"], error),
        "energy_error": error,
    }
    solvers.import_dataset(ring, {"couplings": rows["couplings"]}, labels, folder / "noisy.h5")
    (folder / "broken.py").write_text(
        "import torch\nclass Net(torch.nn.Module):\n"
        "    def __init__(self, system): raise ValueError('no network here')"
    )
    return write_script(folder, BODY)


@pytest.fixture(scope="module")
def run(script):
    one_core = site(script.parent, cores_per_node=1, retries=0)
    with pytest.raises(CampaignFailed, match="1 of 8 stages failed") as failure:
        scripts.load(str(script)).run(one_core, script.parent / "run")
    return failure.value.run


class Parsed(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.images, self.text = set(), {}, []
        self.feed(run.directory.report.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images[dict(attributes)["alt"]] = dict(attributes)["src"]

    def handle_data(self, data):
        self.text += [data] * bool(data.strip())


def test_a_failure_in_a_batch_is_its_stages_alone(run):
    assert "no network here" in run.stages["broken"]["cause"]
    assert len(run.finished("training")) == 3
    attempts = (run.directory.root / "logs/broken.log").read_text().count("no network here")
    assert attempts == 2  # in the batch, and then alone


def test_a_batched_training_gives_the_model_of_its_logged_command(run, tmp_path):
    from training.model_file import read_arrays

    last = max(run.finished("training"), key=lambda s: run.path(s["name"]).stat().st_mtime_ns)
    log = (run.directory.root / "logs" / f"{last['name']}.log").read_text()
    words = shlex.split(re.search(r"^cd .* && (.*)", log, re.MULTILINE)[1])
    mpirun(0, *words[:-1], tmp_path / "alone.safetensors")
    alone, batched = read_arrays(tmp_path / "alone.safetensors"), read_arrays(words[-1])
    assert all(np.array_equal(alone[name], batched[name]) for name in alone)


def test_the_table_has_each_models_own_scores_and_keeps_text_as_text(run):
    import training

    with run.directory.table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 6
    for row in rows:
        assert (row["model"], row["note"], row["n"]) == (f"'{NAME}", "'@home", "-1")
        model = NAME if row["repeat"] == "1" else f"{NAME}.{row['repeat']}"
        (direct,) = training.evaluate(run.path(model), run.path(row["dataset"]))
        assert float(row["r2"]) == pytest.approx(direct["r2"], abs=1e-6)


def test_a_series_is_the_mean_over_repeats_with_its_error(run):
    values = [row["r2"] for row in run.results(dataset="exact")]
    series = run.series("size", "r2", dataset="exact")
    assert len(set(values)) == 3
    assert (series.x, series.count) == ([8], [3])
    assert series.mean == [pytest.approx(sum(values) / 3)]
    assert series.error == [pytest.approx(statistics.stdev(values) / math.sqrt(3))]


def test_the_report_stands_alone_and_keeps_text_as_text(run):
    page = Parsed(run)
    assert set(page.images) == {"mine", "r2-against-size", "predicted", "loss-against-epoch"}
    assert all(source.startswith("data:image/png;base64,iVBOR") for source in page.images.values())
    assert not page.tags & {"script", "link", "b", "i"}
    assert NAME in page.text
    first = page.text.index("<script>first</script>")
    assert page.text[first + 1 : first + 9] == [
        *("[3]", "holds", "second", "0.123", "does not hold"),
        *("third", "unclear", "scale too small to tell"),
    ]


def test_the_report_says_where_label_noise_limits_r2(run):
    notes = [text for text in Parsed(run).text if text.startswith("Label noise limits")]
    assert len(notes) == 1
    assert "on noisy" in notes[0]


def test_a_moved_run_is_reported_without_its_script(run, tmp_path):
    copy = Run(shutil.copytree(run.directory.root, tmp_path / "copy"))
    copy.directory.report.unlink()
    quenched("report", copy.directory.root)
    assert Parsed(copy).text == Parsed(run).text

    (copy.directory.root / "evaluations/scores.json").unlink()
    write_report(Run(copy.directory.root), None)
    assert "holds" not in Parsed(copy).text


def test_a_faulty_section_costs_only_itself(run, tmp_path):
    copy = Run(shutil.copytree(run.directory.root, tmp_path / "copy"))
    (problem,) = write_report(copy, [lambda run, page: 1 / 0, lambda run, page: page.text("next")])
    assert "ZeroDivisionError" in problem
    assert "next" in Parsed(copy).text


@given(st.lists(st.floats(1, 20), min_size=1, max_size=200), st.integers(1, 8))
def test_batches_hold_each_job_once_and_leave_no_core_idle(seconds, cores):
    jobs = [Job(str(n), ["true"], Path("log"), seconds=time) for n, time in enumerate(seconds)]
    tasks = [SimpleNamespace(job=job) for job in jobs]
    groups = [[task.job for task in group] for group in batches.grouped(tasks, cores, walltime=120)]
    assert sorted(int(job.name) for group in groups for job in group) == list(range(len(jobs)))
    assert len(groups) >= min(cores, len(jobs))
    assert all(sum(job.seconds for job in group) <= 120 for group in groups)
