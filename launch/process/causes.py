"""Why a step failed.

quenched's commands report their failure as data, in the file that $QUENCHED_FAILURE names. For a
crash, or a program of the user's, there is only the exit code and the end of the log.
"""

import json
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from launch.job import CHECKPOINTED, FINAL_CODES, Ending

_TAIL = 1 << 16
_LAUNCHER_NOISE = re.compile(
    r"(srun|slurmstepd\S*): |=|\[(mpiexec|proxy|cli_)|Abort\(|YOUR APPLICATION|"
    r"This typically refers|Please see the FAQ|application called MPI_Abort"
)
_OPEN_MPI_BOX = re.compile(r"(?ms)^-{74}$.*?^-{74}$")
_ERROR = re.compile(r"(error( on rank \d+)?|[\w.]*(Error|Exception)): .", re.IGNORECASE)
# A launcher ends the other ranks after the first has failed, and then mixes their exit codes.
_ABORT = re.compile(r"(?:called MPI_Abort\([^,]+, |(?:Errorcode:|with errorcode) )(\d+)")
_SRUN_END = re.compile(r"srun: error: \S+: tasks? [\d,-]+: (?:Exited with exit code (\d+)|(.*))")
_HYDRA_SIGNAL = re.compile(r"EXIT STRING: .*\(signal (\d+)\)")


def tail(log: Path, offset: int = 0) -> list[str]:
    """The last lines of a log that are not blank, from `offset` on."""
    try:
        with open(log, "rb") as file:
            file.seek(max(offset, log.stat().st_size - _TAIL))
            text = file.read(_TAIL).decode(errors="replace")
    except OSError:
        return []
    lines = text.replace("\0", "").splitlines()  # Open MPI can end its messages with a zero byte
    return [line.strip() for line in lines if line.strip()]


def last_words(lines: list[str]) -> str:
    """The last error message of the program, or else its last line, or else the launcher's."""
    unboxed = _OPEN_MPI_BOX.sub("", "\n".join(lines)).splitlines()
    own = [line for line in unboxed if line and not _LAUNCHER_NOISE.match(line)]
    errors = [line for line in own if _ERROR.match(line)]
    launcher = [line for line in lines if "error" in line and "Exited with" not in line]
    chosen = errors or own or launcher[:1] or [""]
    return re.sub(r"^error( on rank \d+)?: ", "", chosen[-1], flags=re.IGNORECASE)[:1000]


def _first_end(code: int, text: str) -> int:
    """As a shell would put it: 128 plus the number of a signal."""
    if abort := _ABORT.search(text):
        return int(abort[1])
    if end := _SRUN_END.search(text):
        if end[1]:
            return int(end[1])
        for number in signal.Signals:
            if end[2].startswith(signal.strsignal(number) or number.name):
                return 128 + number
    if hydra := _HYDRA_SIGNAL.search(text):
        return 128 + int(hydra[1])
    return 128 - code if code < 0 else code


def explain(code: int, log: Path, offset: int, report: Path) -> tuple[Ending, str, int]:
    """The kind of failure, its cause in one line, and the code of the rank that failed first."""
    lines = tail(log, offset)
    text = "\n".join(lines)
    try:
        code, words = json.loads(tail(report)[0])
    except (IndexError, ValueError):
        code, words = _first_end(code, text), last_words(lines)
        if re.search(r"oom.kill|Out Of Memory", text):
            return "out of memory", "killed for lack of memory", 128 + signal.SIGKILL
        if "assert (!closed) failed" in text:  # all that MPICH's mpiexec says when its proxy dies
            return "failed", "mpiexec lost its ranks, which were killed", code
    if code == CHECKPOINTED:
        return "interrupted", "it checkpointed", code
    if code - 128 in set(signal.Signals):
        hint = ", perhaps for lack of memory" if code - 128 == signal.SIGKILL else ""
        return "failed", f"killed by {signal.Signals(code - 128).name}{hint}", code
    with suppress(OSError):
        # The message about a full disk may itself have found no room in the log.
        if shutil.disk_usage(log.parent).free < _TAIL:
            return "disk full", f"the disk of {log.parent} is full: {words}".rstrip(": "), code
    if words and code in FINAL_CODES:
        return "failed", words, code
    return "failed", f"{words} (exit code {code})" if words else f"exit code {code}", code
