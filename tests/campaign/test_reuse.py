"""What a rerun keeps, redoes and sets aside."""

import json
import os
import shutil
from pathlib import Path

import pytest

from campaign import Campaign, CampaignFailed, Run
from campaign.engine.dry_run import describe_run
from solvers import QuenchedError
from tests.support.campaigns import ran, site, step


def diamond(left="left", source=None):
    study = Campaign("diamond")
    top = step(study, "top", 'cat "$1"', source) if source else step(study, "top", "echo top")
    one = step(study, "left", f'cat "$1"; echo {left}', top)
    two = step(study, "right", 'cat "$1"; echo right', top)
    step(study, "bottom", 'cat "$1" "$2"', one, two)
    return study


def text(out, name):
    return Run(out).path(name).read_text().split()


@pytest.fixture
def out(tmp_path):
    out = tmp_path / "run"
    diamond().run(out=out)
    assert ran(out) == ["bottom", "left", "right", "top"]
    return out


def test_a_finished_run_is_left_alone_even_on_another_site(out, tmp_path):
    assert text(out, "bottom") == ["top", "left", "top", "right"]
    written = (out / "report.html").stat().st_mtime_ns
    diamond().run(out=out)
    assert (out / "report.html").stat().st_mtime_ns == written
    diamond().run(site(tmp_path, cores_per_node=1), out)
    assert ran(out) == []


def test_an_edit_redoes_what_follows_from_it_and_undoing_it_costs_nothing(out):
    diamond(left="edited").run(out=out)
    assert ran(out) == ["bottom", "left"]
    assert text(out, "bottom") == ["top", "edited", "top", "right"]
    (earlier,) = out.glob("earlier/left/*/commands/left/out.txt")
    assert earlier.read_text().split() == ["top", "left"]

    diamond().run(out=out)
    assert ran(out) == []
    assert text(out, "bottom") == ["top", "left", "top", "right"]
    (earlier,) = out.glob("earlier/left/*/commands/left/out.txt")
    assert earlier.read_text().split() == ["top", "edited"]


def test_a_file_counts_by_its_content_and_not_by_its_place(tmp_path):
    out, source = tmp_path / "run", tmp_path / "a.txt"
    source.write_text("one\n")
    diamond(source=source).run(out=out)
    ran(out)
    moved = source.rename(tmp_path / "b.txt")
    diamond(source=moved).run(out=out)
    assert ran(out) == []
    moved.write_text("two\n")
    diamond(source=moved).run(out=out)
    assert len(ran(out)) == 4
    assert text(out, "bottom")[0] == "two"


def test_a_file_edited_during_the_run_gives_no_result(tmp_path):
    out, source = tmp_path / "run", tmp_path / "a.txt"
    source.write_text("one")
    study = Campaign("edited")
    editor = step(study, "editor", 'echo two > "$1"', str(source))
    step(study, "reader", 'cat "$1"', source, inputs=[editor])
    with pytest.raises(CampaignFailed, match=r"reader: .*a\.txt changed during the run"):
        study.run(out=out)
    source.write_text("one")
    study.run(out=out)
    assert text(out, "reader") == ["one"]


def test_a_copied_run_directory_is_as_good_as_the_original(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "a copy's $(place)", copy_function=shutil.copy)
    shutil.rmtree(out)
    assert Run(copy).status["state"] == "finished"
    diamond(left="edited").run(out=copy)
    assert ran(copy) == ["bottom", "left"]
    assert not out.exists()


@pytest.mark.parametrize(
    ("content", "cause"), [("top\nlxft\n", "corrupt"), ("top\n", "truncated"), (None, "missing")]
)
def test_a_damaged_output_is_named_kept_and_redone(out, capsys, content, cause):
    file = out / "commands/left/out.txt"
    file.write_text(content) if content else file.unlink()
    left = Run(out).stages["left"]
    assert left["state"] == "damaged"
    assert f"commands/left/out.txt is {cause}" in left["cause"]
    diamond().run(out=out)
    assert f"commands/left/out.txt is {cause}" in capsys.readouterr().err
    assert ran(out) == ["bottom", "left"]
    assert text(out, "left") == ["top", "left"]
    kept = [path.read_text() for path in out.glob("earlier/left/*/commands/left/out.txt")]
    assert kept == ([content] if content else [])


def test_files_that_no_record_explains_are_kept(out):
    (out / "records/bottom.json").unlink()
    (out / "commands/bottom/out.txt").write_text("mine")
    diamond().run(out=out)
    assert ran(out) == ["bottom"]
    assert [path.read_text() for path in out.glob("earlier/bottom/**/out.txt")] == ["mine"]


@pytest.mark.parametrize("renames", [1, 2, 3, 4])
@pytest.mark.parametrize("then", ["left", "edited"])
def test_a_crash_while_files_are_moved_loses_nothing(out, monkeypatch, renames, then):
    rename, allowed = os.rename, iter(range(renames - 1))

    def failing(source, target):
        if "earlier" in str(target) and next(allowed, None) is None:
            raise KeyboardInterrupt
        rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "rename", failing)
        diamond(left="edited").run(out=out)
    diamond(left=then).run(out=out)
    assert text(out, "bottom") == ["top", then, "top", "right"]
    ran(out)
    diamond().run(out=out)
    assert ran(out) == []
    assert text(out, "bottom") == ["top", "left", "top", "right"]


def test_only_runs_a_stage_and_what_it_needs(tmp_path):
    run = diamond().run(out=tmp_path, only=["l*"])
    assert ran(tmp_path) == ["left", "top"]
    assert run.status["counts"] == {"finished": 2, "pending": 2}
    assert run.path("bottom") is None
    diamond().run(out=tmp_path)
    assert ran(tmp_path) == ["bottom", "right"]


def test_a_dry_run_foretells_the_rerun_and_writes_nothing(out):
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    lines = describe_run(diamond(left="edited"), "local", out)
    actions = {line.split()[0]: line.split()[1] for line in lines if "sh -c" in line}
    assert actions == {"top": "reuse", "left": "redo", "right": "reuse", "bottom": "redo"}
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before


def test_a_failure_stops_only_what_needs_it(tmp_path):
    out, switch = tmp_path / "run", tmp_path / "switch"
    study = Campaign("faulty")
    bad = step(study, "bad", f"test -e {switch} || {{ echo 'error: no switch' >&2; exit 1; }}")
    step(study, "after", "true", step(study, "between", "true", bad))
    step(study, "apart", "true", step(study, "first", "true"))
    with pytest.raises(CampaignFailed, match="bad: no switch") as failure:
        study.run(site(tmp_path, retries=1), out)
    assert ran(out) == ["apart", "bad", "bad", "first"]
    stages = failure.value.run.stages
    assert [stage["state"] for stage in stages.values()] == [
        *("failed", "blocked", "blocked", "finished", "finished")
    ]
    assert stages["after"]["cause"] == "needs bad"
    assert "no switch" in (out / stages["bad"]["log"]).read_text()
    assert "no switch" in (out / "report.html").read_text()

    switch.touch()
    study.run(out=out)
    assert ran(out) == ["after", "bad", "between"]


def test_a_command_that_forgets_its_output_has_failed(tmp_path):
    study = Campaign("forgetful")
    study.command("idle", ["true"], outputs=["promised.txt"])
    with pytest.raises(CampaignFailed, match=r"without writing commands/idle/promised\.txt"):
        study.run(out=tmp_path)


def test_a_silent_command_is_ended_if_the_script_asks(tmp_path):
    study = Campaign("stuck")
    study.command("asleep", ["sleep", "600"], stall=1)
    with pytest.raises(CampaignFailed, match="asleep: stalled"):
        study.run(site(tmp_path, retries=0), tmp_path / "run")


def test_a_folder_of_the_users_own_is_not_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(QuenchedError, match=r"already holds results\.csv"):
        diamond().run(out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["results.csv"]


def test_a_later_format_is_refused(out):
    manifest = json.loads((out / "run.json").read_text())
    (out / "run.json").write_text(json.dumps({**manifest, "format_version": 2}))
    for action in (Run, lambda place: diamond().run(out=place)):
        with pytest.raises(QuenchedError, match="run format 2"):
            action(out)


def test_an_output_that_nfs_remembers_as_missing_is_found(tmp_path, monkeypatch):
    """A client as nfs(5) describes it: a file stays missing until its folder has been opened."""
    opened, exists, scandir = set(), Path.exists, os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: opened.add(str(path)) or scandir(path))
    monkeypatch.setattr(
        Path, "exists", lambda p: exists(p) and (p.name != "out.txt" or str(p.parent) in opened)
    )
    study = Campaign("nfs")
    step(study, "short", "echo done")
    assert study.run(out=tmp_path).stages["short"]["state"] == "finished"
