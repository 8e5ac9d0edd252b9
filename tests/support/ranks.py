"""A pytest plugin that runs tests marked ``ranks(1, 2, 3)`` on that many MPI ranks.

The cases for one rank count share a single ``mpiexec pytest``, whose ranks write down each
outcome. The outer run then reports those outcomes case by case.
"""

import json
import os
import sys
from pathlib import Path

import pytest

from solvers.runtime.mpi import abort, world
from tests.support.commands import ROOT, mpirun

OUTCOMES = "QUENCHED_TEST_OUTCOMES"
_outcomes = {}


def _ranks(item):
    return getattr(item, "callspec", None) and item.callspec.params.get("ranks_in_job")


def _name(item):
    """The test's id without the suffix that xdist adds for its group."""
    return item.nodeid.removesuffix(f"@ranks-{_ranks(item)}")


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("ranks"):
        metafunc.fixturenames.append("ranks_in_job")
        counts = [
            pytest.param(n, id=f"{n}ranks", marks=[pytest.mark.xdist_group(f"ranks-{n}")] * (n > 1))
            for n in marker.args
        ]
        metafunc.parametrize("ranks_in_job", counts)


@pytest.fixture
def comm():
    return world()


@pytest.fixture
def shared_path(comm, tmp_path):
    """A temporary folder that is the same on all ranks."""
    return comm.bcast(tmp_path)


def _launch(session, ranks):
    """Run all cases for `ranks`, starting again after each failure since that ends the job."""
    waiting = [_name(item) for item in session.items if _ranks(item) == ranks]
    while waiting:
        folder = session.config._tmp_path_factory.mktemp("ranks")
        result = mpirun(
            ranks,
            *(sys.executable, "-m", "pytest", "-qsx", "-m", "", "-p", "no:cacheprovider"),
            *waiting,
            check=False,
            timeout=3600,
            cwd=ROOT,
            env={**os.environ, OUTCOMES: str(folder), "PYTEST_DEBUG_TEMPROOT": str(folder)},
        )
        lines = [line for file in folder.glob("*.jsonl") for line in file.read_text().splitlines()]
        reports = [json.loads(line) for line in lines]
        for name in waiting:
            failures = [failure for test, failure in reports if test == name]
            if len(failures) == ranks and not any(failures):
                _outcomes[name] = None
            else:
                _outcomes[name] = "\n".join(filter(None, failures)) or result.stdout + result.stderr
                break
        waiting = [name for name in waiting if name not in _outcomes]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    ranks = _ranks(pyfuncitem)
    if OUTCOMES in os.environ or not ranks or ranks == 1:
        return None
    if _name(pyfuncitem) not in _outcomes:
        _launch(pyfuncitem.session, ranks)
    if (failure := _outcomes[_name(pyfuncitem)]) is not None:
        pytest.fail(failure, pytrace=False)
    return True


def pytest_runtest_logreport(report):
    if OUTCOMES not in os.environ or (report.when != "call" and report.passed):
        return
    comm = world()
    failure = "" if report.passed else f"rank {comm.rank}: {report.longreprtext}"
    with (Path(os.environ[OUTCOMES]) / f"{comm.rank}.jsonl").open("a") as file:
        print(json.dumps([report.nodeid, failure]), file=file)
    if failure:
        abort(comm, AssertionError(report.nodeid))
    comm.Barrier()
