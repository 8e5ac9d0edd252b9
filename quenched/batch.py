"""The process that carries out the plan of a batch: several short commands, one after another."""

import json
import os
import shlex
import sys
import time
from pathlib import Path

from launch import QUENCHED
from quenched.cli import main
from solvers.runtime.signals import Interrupted, stop_requested


def _run(plan: Path) -> None:
    for name, log, folder, argv in json.loads(plan.read_text()):
        if stop_requested():
            raise SystemExit(Interrupted.exit_code)
        Path(log).parent.mkdir(parents=True, exist_ok=True)
        with open(log, "a") as file:
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
                os.dup2(file.fileno(), stream.fileno())
        print(f"cd {shlex.quote(folder)} && {shlex.join(argv)}", flush=True)
        os.chdir(folder)
        start, sys.argv = time.monotonic(), ["quenched", *argv[len(QUENCHED) :]]
        try:
            main()
        except SystemExit as ended:
            if ended.code == Interrupted.exit_code:
                raise
            if ended.code:
                continue
        with plan.with_suffix(".done").open("a") as file:
            print(json.dumps([name, time.monotonic() - start]), file=file)


if __name__ == "__main__":
    _run(Path(sys.argv[1]))
