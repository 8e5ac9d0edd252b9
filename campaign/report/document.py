"""The self-contained ``report.html`` of a run."""

from __future__ import annotations

import base64
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2

from campaign.report import plots, tables
from campaign.report.page import Block, Page
from campaign.results import Run
from campaign.store.directory import read_json, write_json
from solvers.runtime.files import replacing

Section = Callable[[Run, Page], None]


def write_report(run: Run, sections: Sequence[Section] | None) -> list[str]:
    """Write ``results.csv`` and ``report.html``, and return what went wrong in `sections`.

    With None for `sections`, those that the script drew last are shown again.
    """
    run.write_table()
    figures = run.directory.figures
    own, problems = _script_blocks(run, sections)
    opening, closing = Page(figures), Page(figures)
    tables.failures(run, opening)
    tables.scores(run, closing)
    plots.standard_figures(run, closing)
    tables.datasets(run, closing)
    tables.stages(run, closing)

    def picture(name: str) -> str:
        file = figures / Path(f"{name}.png").name
        return base64.b64encode(file.read_bytes()).decode() if file.exists() else ""

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = environment.get_template("report.html.j2").render(
        name=run.name,
        summary=tables.summary(run),
        opening=opening.blocks,
        claims=[block for block in own if block["kind"] == "claim"],
        blocks=[*own, *closing.blocks],
        picture=picture,
    )
    with replacing(run.directory.report) as draft:
        draft.write_text(html, encoding="utf-8")
    return problems


def _script_blocks(run: Run, sections: Sequence[Section] | None) -> tuple[list[Block], list[str]]:
    stored = run.directory.figures / "sections.json"
    drawn_from = {s["name"]: s["identity"] for s in run.stages.values() if s["state"] == "finished"}
    page, problems = Page(run.directory.figures), []
    if sections is None:
        if stored.exists():
            last = read_json(stored)
            if last["drawn_from"] == drawn_from:
                return last["blocks"], []
            page.warning(
                "The script's own sections are left out, as the results have changed since they "
                "were drawn. Run the campaign again, or give `quenched report` its --script."
            )
        return page.blocks, []
    for draw in sections:
        try:
            draw(run, page)
        except Exception as error:  # a faulty figure must not cost the rest of the report
            frames = traceback.extract_tb(error.__traceback__)[1:]
            inside = [frame for frame in frames if frame.filename == frames[0].filename]
            place = (
                f" ({Path(inside[-1].filename).name}, line {inside[-1].lineno})" if inside else ""
            )
            name = getattr(draw, "__name__", "a section")
            problems.append(f"the report's {name} failed{place}: {type(error).__name__}: {error}")
            page.warning(problems[-1][0].upper() + problems[-1][1:])
    if sections:
        write_json(stored, {"drawn_from": drawn_from, "blocks": page.blocks})
    else:
        stored.unlink(missing_ok=True)
    return page.blocks, problems
