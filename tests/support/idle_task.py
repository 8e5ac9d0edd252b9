"""A stand-in for a solver that uses no CPU, and writes down what happens to it.

    idle_task.py NAME RECORD [--seconds S] [--until FILE] [--exits CODE...] [--deaf] [--beat]

Like quenched's commands, it answers USR1 and TERM by saving (slowly) and exiting with 75.
"""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("name")
parser.add_argument("record", type=Path)
parser.add_argument("--seconds", type=float, default=0)
parser.add_argument("--until", type=Path, help="run until this file exists")
parser.add_argument("--exits", type=int, nargs="*", default=[], help="of the first attempts")
parser.add_argument("--saving", type=float, default=0.3, help="seconds that a checkpoint takes")
parser.add_argument("--deaf", action="store_true", help="ignore requests to stop")
parser.add_argument("--beat", action="store_true", help="report progress")
options = parser.parse_args()
RANKS = ("PMI_RANK", "PMIX_RANK", "SLURM_PROCID")
rank = int(next((os.environ[name] for name in RANKS if name in os.environ), 0))


def note(event):
    entry = {
        "name": options.name,
        "event": event,
        "time": time.time(),
        "rank": rank,
        "pid": os.getpid(),
        "node": os.environ.get("SLURMD_NODENAME", ""),
        "job": os.environ.get("SLURM_JOB_ID", ""),
    }
    with options.record.open("a") as record:
        record.write(json.dumps(entry) + "\n")


stops = []
for number in (signal.SIGUSR1, signal.SIGTERM):
    signal.signal(number, signal.SIG_IGN if options.deaf else lambda *_: stops.append(1))

lines = options.record.read_text().splitlines() if options.record.exists() else []
mine = {"name": options.name, "event": "start", "rank": rank}.items()
attempt = sum(mine <= json.loads(line).items() for line in lines)
note("start")
if attempt < len(options.exits):
    print(f"error: attempt {attempt + 1} went wrong", file=sys.stderr)
    sys.exit(options.exits[attempt])
started = time.monotonic()
while time.monotonic() - started < options.seconds or (
    options.until and not options.until.exists()
):
    if stops:
        time.sleep(options.saving)
        note("checkpoint")
        sys.exit(75)
    if time.monotonic() - started > 600:
        sys.exit("error: forgotten by its test")
    if options.beat:
        Path(os.environ["QUENCHED_PROGRESS"]).write_text(str(time.time()))
    time.sleep(0.05)
note("end")
