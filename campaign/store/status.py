"""Where each stage of a run stands, read from the files alone."""

from __future__ import annotations

import json
import socket
import time
from collections import Counter
from typing import Any

from campaign.store.directory import RunDirectory
from campaign.text import duration_text

_SILENCE = 300.0  # seconds without a sign of life after which a driver counts as dead


def survey(directory: RunDirectory) -> dict[str, Any]:
    """The campaign's state, and that of each stage in the order of the script.

    A stage is finished, running, waiting (for a live driver), pending, partial (a rerun resumes
    it), failed, blocked (by a failed one) or damaged.
    """
    manifest = directory.manifest()
    live = _live_driver(directory)
    stages: dict[str, dict[str, Any]] = {}
    for planned in manifest["stages"]:
        name = planned["name"]
        stage = stages[name] = {key: planned[key] for key in ("name", "kind", "description")}
        stage.update(_state(directory, planned, live))
        if stage["state"] in ("pending", "waiting"):
            for need in (stages[need] for need in planned["needs"]):
                if need["state"] in ("failed", "blocked"):
                    cause = need["cause"] if need["state"] == "blocked" else f"needs {need['name']}"
                    stage.update(state="blocked", cause=cause)
    counts = Counter(stage["state"] for stage in stages.values())
    if live:
        state = "running"
    elif counts["failed"] or counts["damaged"]:
        state = "failed"
    else:
        state = "finished" if counts["finished"] == len(stages) else "unfinished"
    return {
        **{key: manifest[key] for key in ("name", "scale", "site")},
        "state": state,
        "seconds_left": live["seconds_left"] if live else None,
        "counts": dict(counts),
        "stages": list(stages.values()),
    }


def status_lines(status: dict[str, Any], directory: RunDirectory) -> list[str]:
    width = min(max((len(stage["name"]) for stage in status["stages"]), default=0), 40)
    lines = []
    for stage in status["stages"]:
        note = stage.get("cause") or stage["description"]
        state = f"{stage['progress']:.0%}" if "progress" in stage else ""
        lines.append(f"{stage['name']:<{width}}  {stage['state']:<8} {state:>4}  {note}")
        if stage["state"] == "failed" and stage["log"]:
            lines.append(f"{'':<{width + 17}}log: {directory.root / stage['log']}")
    counts = ", ".join(f"{count} {state}" for state, count in status["counts"].items())
    left = status["seconds_left"]
    eta = "" if left is None else f", about {duration_text(left)} left"
    return [*lines, f"{status['name']}: {status['state']}{eta} ({counts})"]


def _state(
    directory: RunDirectory, planned: dict[str, Any], live: dict[str, Any] | None
) -> dict[str, Any]:
    record = directory.record(planned["name"])
    if record is None or record.identity != planned["identity"]:
        return {"state": "waiting" if live else "pending"}
    if record.state == "failed":
        return {"state": "failed", "cause": record.cause, "log": record.log}
    if record.state == "finished":
        if damage := directory.damage(record):
            return {"state": "damaged", "cause": damage}
        used = {"core_seconds": record.core_seconds, "ranks": record.ranks, "nodes": record.nodes}
        return {"state": "finished", "outputs": planned["outputs"], **used}
    if live and planned["name"] in live["running"]:
        return {"state": "running", "progress": live["running"][planned["name"]]}
    return {"state": "waiting" if live else "partial"}


def _live_driver(directory: RunDirectory) -> dict[str, Any] | None:
    """What the driver last said, if it still lives. It may be on another host."""
    try:
        live = json.loads(directory.live.read_bytes())
        if time.time() - directory.live.stat().st_mtime > _SILENCE:
            return None
    except (OSError, ValueError):
        return None
    if live["host"] == socket.gethostname():
        import psutil

        try:
            if psutil.Process(live["pid"]).status() == psutil.STATUS_ZOMBIE:
                return None
        except psutil.NoSuchProcess:
            return None
    return live
