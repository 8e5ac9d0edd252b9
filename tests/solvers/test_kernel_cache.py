"""Compiled kernels, in fresh processes that share a cache."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from solvers.runtime import kernel_cache
from tests.support.commands import ROOT, launcher, own_words

# numba types `factor` only when it compiles `scaled`, so that is where compilations are counted.
FILES = {
    "constants.py": "FACTOR = 2",
    "unrelated.py": "",
    "inner.py": """
import os, time
from numba.extending import overload
from toy.constants import FACTOR

def factor(): ...

@overload(factor)
def _factor():
    with open("compilers", "a") as file:
        print(os.getpid(), file=file)
    time.sleep(float(os.environ.get("DELAY", 0)))
    return lambda: FACTOR
""",
    "outer.py": """
from solvers.runtime.kernels import kernel
from toy import inner

@kernel(fastmath={"contract", "reassoc", "nsz"})
def scaled(x):
    return inner.factor() * x

def shifter(shift):
    @kernel
    def shifted(x):
        return scaled(x) + shift
    return shifted
""",
}
PROGRAM = "from toy.outer import *; import toy.unrelated; print(f'{%s}\\n', end='')"


class Project:
    def __init__(self, root):
        self.root, self.home, self.package = root, root / "home", root / "toy"
        for folder in (self.home, self.package, root / "tmp"):
            folder.mkdir()
        for name, text in FILES.items():
            (self.package / name).write_text(text)

    def start(self, call="scaled(3)", before=(), **variables):
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
        ours = {"HOME": self.home, "TMPDIR": self.root / "tmp", "PYTHONPATH": ROOT}
        return subprocess.Popen(
            [*before, sys.executable, "-B", "-c", PROGRAM % call],
            env=kept | ours | variables,
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        try:
            output = process.communicate(timeout=170)[0]
        finally:
            process.terminate()
        assert process.returncode == 0
        return own_words(output).split()

    @property
    def compilations(self):
        log = self.root / "compilers"
        return len(set(log.read_text().split())) if log.exists() else 0


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_wide_job_compiles_once_and_again_only_for_what_changes_the_code(project):
    assert project.run(before=launcher(3), DELAY="1") == ["6"] * 3
    assert project.compilations == 1

    (project.package / "unrelated.py").write_text("EDITED = True")
    elsewhere = shutil.move(project.package, project.root / "tmp" / "toy")
    assert project.run(PYTHONPATH=f"{ROOT}:{elsewhere.parent}") == ["6"]
    assert project.compilations == 1
    shutil.move(elsewhere, project.package)

    assert project.run(NUMBA_CPU_NAME="generic") == ["6"]
    assert project.compilations == 2
    (project.package / "constants.py").write_text("FACTOR = 5")
    assert project.run() == ["15"]


def test_closures_from_different_processes_keep_their_own_code(project):
    assert project.run("shifter(1)(3)") + project.run("shifter(2)(3)") == ["7", "8"]
    assert project.run("shifter(2)(3), shifter(1)(3)") == ["(8,", "7)"]


def test_a_killed_compiler_leaves_no_one_waiting(project):
    first = project.start(DELAY="600")
    try:
        while not project.compilations:
            assert first.poll() is None
            time.sleep(0.05)
        second = project.start()
    finally:
        first.kill()
        first.communicate()
    assert second.communicate(timeout=170)[0] == "6\n"


def test_a_read_only_installation_and_home_still_compile_once(project):
    # Without this capability root obeys permissions like any other user.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    for folder in (project.home, project.package):
        folder.chmod(0o555)
    assert project.run(before=unprivileged) == project.run(before=unprivileged) == ["6"]
    assert project.compilations == 1
    assert not list(project.home.iterdir())


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path / "chosen" / "name"


def was_cached(key="key"):
    with kernel_cache.entry("name", key) as entry:
        if entry.content is None:
            entry.save(b"machine code")
        assert entry.content in (None, b"machine code")
        return entry.content is not None


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"!", lambda b: b + b]
)
def test_a_damaged_file_mends_itself(cache, damage):
    assert [was_cached(), was_cached()] == [False, True]
    (cache / "key").write_bytes(damage((cache / "key").read_bytes()))
    assert [was_cached(), was_cached()] == [False, True]


def test_old_versions_and_failed_compilations_leave_no_files(cache):
    was_cached("old"), was_cached("recent")
    os.utime(cache / "old", (0, 0))
    was_cached("new")
    with pytest.raises(TypeError), kernel_cache.entry("name", "failed"):
        raise TypeError
    assert {path.name for path in cache.iterdir()} == {"recent", "new"}


def test_a_temporary_folder_that_others_can_write_is_not_used(cache, tmp_path):
    for name in ("chosen", "home"):
        (tmp_path / name).write_text("a file, where a folder should be")
    assert [was_cached(), was_cached()] == [False, True]
    (tmp_path / f"quenched-kernels-{os.getuid()}").chmod(0o777)
    assert [was_cached(), was_cached()] == [False, False]


def test_no_kernel_uses_the_cache_of_numba():
    sources = [*(ROOT / "solvers").rglob("*.py"), *(ROOT / "training").rglob("*.py")]
    assert not [path for path in sources if "cache=True" in path.read_text()]
