"""The manual's commands run, and its links lead somewhere.

Each page's sh and python blocks run in order in one empty folder. A python block that starts with
"# NAME.py" is saved under that name instead. A line "<!-- not run -->" exempts the block below it.
"""

import os
import re
import sys

import pytest

from tests.support.commands import BIN, ROOT, mpirun

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(page):
    return page.name


@pytest.mark.parametrize("page", [it for it in PAGES if BLOCK.search(it.read_text())], ids=name)
def test_commands(page, tmp_path):
    environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    for language, code in BLOCK.findall(page.read_text()):
        if file := re.match(r"# (\w+\.py)\n", code):
            (tmp_path / file[1]).write_text(code)
        elif language == "sh":
            mpirun(0, "bash", "-euc", code, cwd=tmp_path, env=environment)
        else:
            (tmp_path / "block.py").write_text(code)
            mpirun(0, sys.executable, "block.py", cwd=tmp_path, env=environment)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text())
    ]
    assert len(links) > len(PAGES)
    broken = [
        (page.name, path, anchor)
        for page, path, anchor in links
        if not (target := page.parent / (path or page.name)).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert not broken
