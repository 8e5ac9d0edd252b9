"""What can be checked of the GPU support without a GPU."""

import json
import os
import shutil
import sys

import numpy as np
import pytest

from benchmarks import gpu
from tests.support.commands import BIN, ROOT, mpirun
from training.catalog import NETWORKS


def test_the_gpu_check_covers_every_network():
    words = ("-m", "benchmarks.gpu", "--quick", "--cpu-only")
    table = mpirun(0, sys.executable, *words, cwd=ROOT).stdout.splitlines()
    checked = {tuple(line.split(" | ")[:2]) for line in table if line.endswith("| none |")}
    found = {(network[2:], gpu.SYSTEMS[system].kind) for network, system in checked}
    assert found == {(network, kind) for network, kinds in NETWORKS.items() for kind in kinds}


@pytest.mark.parametrize(
    ("check", "change"),
    [
        ("answers", {"answers": np.array([-100.0, -101.001])}),
        ("answers", {"answers": np.array([-100.0, np.nan])}),
        ("gradient", {"gradient": np.array([1.0, 2.1])}),
        ("loss", {"loss": 2.0}),
        ("repeat", {"repeats": False}),
    ],
)
def test_the_gpu_check_names_what_differs(check, change):
    cpu = gpu.Side(np.array([-100.0, -101.0]), np.array([1.0, 2.0]), 1.0, True, 1.0, 1.0)
    assert gpu.compare(cpu, cpu._replace(**change))[1] == [check]


def test_horovods_cxx_flags_reach_no_other_compiler(tmp_path):
    language, source = ("CUDA", "other.cu") if shutil.which("nvcc") else ("C", "other.c")
    project = f"project(both CXX {language})\nadd_library(both ours.cc {source})"
    (tmp_path / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.21)\n{project}")
    for name in ("ours.cc", source):
        (tmp_path / name).touch()
    variables = {
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "CMAKE_TOOLCHAIN_FILE": str(ROOT / "scripts" / "horovod-toolchain.cmake"),
        "CMAKE_EXPORT_COMPILE_COMMANDS": "1",
        "HOROVOD_GPU_OPERATIONS": "NCCL",
    }
    for words in (["."], ["--build", "."]):
        mpirun(0, BIN / "cmake", *words, cwd=tmp_path, env=os.environ | variables)
    commands = json.loads((tmp_path / "compile_commands.json").read_text())
    assert ["-std=c++20" in entry["command"] for entry in commands] == [True, False]
