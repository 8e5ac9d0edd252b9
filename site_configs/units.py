"""Durations and amounts of memory, as site files spell them and as messages show them."""

import datetime
import re

_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")
_DURATION = re.compile(r"(\d+(?:\.\d+)?) *(s|m|min|h|d)", re.IGNORECASE)
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_MEMORY = re.compile(r"(\d+(?:\.\d+)?) *([MGT])(?:i?B)?", re.IGNORECASE)
MEGABYTE = 2**20
_BYTES = {"M": MEGABYTE, "G": 2**30, "T": 2**40}


def parse_duration(value: object) -> float:
    """Seconds. A bare number and "10:00" are refused: people and SLURM read them differently."""
    if isinstance(value, datetime.time):
        value = value.isoformat()
    if isinstance(value, str):
        if clock := _CLOCK.fullmatch(value.strip()):
            days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
            return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        if amount := _DURATION.fullmatch(value.strip()):
            return float(amount[1]) * _SECONDS[amount[2].lower()]
    raise ValueError('write a duration as "HH:MM:SS", "D-HH:MM:SS", "90s", "30m" or "12h"')


def parse_memory(value: object) -> int:
    """Bytes. Units are powers of 1024, as in SLURM."""
    if isinstance(value, str) and (amount := _MEMORY.fullmatch(value.strip())):
        return int(float(amount[1]) * _BYTES[amount[2].upper()])
    raise ValueError('write memory with its unit, as "4000M", "240G" or "1.5T"')


def show_duration(seconds: float) -> str:
    """SLURM's [D-]HH:MM:SS."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return (f"{days}-" if days else "") + f"{hours:02}:{minutes:02}:{seconds:02}"


def show_memory(size: float) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / MEGABYTE:.0f} MiB"
