"""Instances with labels from independent tools: QuSpin, block2, TeNPy and scipy."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from solvers.systems import system_from


@dataclass(frozen=True)
class Case:
    name: str
    system: object
    inputs: dict
    """Arrays with one row, ready for `solve`."""
    expected: dict
    tolerances: dict
    """The reference's own absolute uncertainty, by label."""


@cache
def cases(kind):
    lines = (Path(__file__).parents[1] / "data" / "reference.jsonl").read_text().splitlines()
    return [
        Case(
            case["name"],
            system_from(case["system"]),
            {name: np.array([values]) for name, values in case["inputs"].items()},
            {name: np.array(values) for name, values in case["expected"].items()},
            case["tolerances"],
        )
        for case in map(json.loads, lines)
        if case["system"]["kind"] == kind
    ]
