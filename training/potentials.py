"""Potentials on a continuous ring, whatever their grid: their smooth part and what it leaves out.

A band is the highest frequency that is kept, in cycles per correlation length.
"""

from __future__ import annotations

import math

import numpy as np

from solvers.systems import Speckle, System

_NEGLIGIBLE = 1e-12
"""A share of the power that is rounding."""
_SEAM_REACH = 1.5
"""How many of the band's wavelengths to either side of a jump its ringing is not counted."""
_MOST_ROUGH, _MOST_ROUGH_PEAK = 0.05, 0.4
"""The r.m.s. and the peak of `_fast_slope`, in units of the potential's spread over the band's
wave number. Beyond them the rough part changes the energy by more than a good model's error."""


def band_modes(length: float, points: int, band: float) -> int:
    """The number of modes that cover `band`, the constant included."""
    return math.ceil(min(band * length - 1e-9, points // 2)) + 1


def smooth_modes(potential: np.ndarray, length: float, band: float) -> np.ndarray:
    """The Fourier modes of the potential within `band` that has nearly the same ground state.

    The state follows a fast part χ″ of the potential by the factor exp(χ), which to second order
    leaves the slow potential −χ′² (Kapitza's pendulum).
    """
    modes = np.fft.rfft(potential, norm="forward")
    kept = band_modes(length, potential.shape[1], band)
    rough = rough_share(modes, kept) > _NEGLIGIBLE
    if rough.any():
        slope = _fast_slope(modes[rough], kept, length, potential.shape[1])
        modes[rough] -= np.fft.rfft(slope**2, norm="forward")
    return modes[:, :kept]


def regridded(
    potential: np.ndarray, system: Speckle, trained: System, band: float
) -> tuple[np.ndarray, Speckle]:
    """The smooth part on the grid of `trained`, and its system."""
    points = system.points_at(trained.size / trained.width)
    smooth = np.fft.irfft(smooth_modes(potential, system.length, band), points, norm="forward")
    return smooth, system.model_copy(update={"points": points})


def rough_share(modes: np.ndarray, kept: int) -> np.ndarray:
    """The share of each row's variance in the modes from `kept` on."""
    power = modes.real**2 + modes.imag**2
    return power[:, kept:].sum(1) / (power[:, 1:].sum(1) + _NEGLIGIBLE * power[:, 0] + 1e-300)


def without_seam(potential: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row less the sawtooth of its largest jump, as where a crop's ends meet, and its place.

    Only what the step has beyond the steps beside it is taken, so a smooth row stays as it is.
    """
    points = potential.shape[1]
    steps = potential - np.roll(potential, 1, 1)
    jumps = steps - (np.roll(steps, 1, 1) + np.roll(steps, -1, 1)) / 2
    place = np.abs(jumps).argmax(1)[:, None]
    sawtooth = 0.5 - (np.arange(points) - place) % points / points
    return potential - np.take_along_axis(jumps, place, 1) * sawtooth, place


def too_rough(potential: np.ndarray, length: float, band: float) -> np.ndarray:
    """The rows for which `smooth_modes` is no substitute. Noise and one jump are allowed."""
    points = potential.shape[1]
    kept = band_modes(length, points, band)
    found = rough_share(np.fft.rfft(potential), kept) > _NEGLIGIBLE
    if found.any():
        closed, place = without_seam(potential[found])
        slope = _fast_slope(np.fft.rfft(closed, norm="forward"), kept, length, points)
        distance = np.abs((np.arange(points) - place + points / 2) % points - points / 2)
        slope[distance * length / points < min(_SEAM_REACH / band, length / 4)] = 0
        unit = potential[found].std(1) / (2 * np.pi * band)
        found[found] = (np.sqrt(np.mean(slope**2, 1)) > _MOST_ROUGH * unit) | (
            np.abs(slope).max(1) > _MOST_ROUGH_PEAK * unit
        )
    return found


def _fast_slope(modes: np.ndarray, kept: int, length: float, points: int) -> np.ndarray:
    """χ′, the integral of the modes from `kept` on."""
    integral = np.zeros_like(modes)
    integral[:, kept:] = modes[:, kept:] / (2j * np.pi / length * np.arange(kept, len(modes[0])))
    return np.fft.irfft(integral, points, norm="forward")
