"""The course of one instance: anneal, learn, pilot, perhaps learn more, then measure."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from solvers.method import Status
from solvers.qmc import learning, planning
from solvers.qmc.annealing import REPLICAS, anneal
from solvers.qmc.ansatz import first_guide
from solvers.qmc.guide import Guide
from solvers.qmc.lanes import LANES
from solvers.qmc.method import Qmc
from solvers.qmc.population import Generation, Population
from solvers.qmc.ring import Ring
from solvers.qmc.statistics import Estimate, estimate
from solvers.runtime.mpi import Comm

ROUNDING = 1e-7
"""The error from single-precision rates, as a share of the kinetic energy."""
_PILOT_GENERATIONS = 8
_PILOT_FLIPS_PER_SPIN = 2
_LEARNING_SHARE = 0.12
_LONGEST_COURSE = 10
_ATTEMPTS = 3


@dataclass
class State:
    """Where a run stands. Energies are in units of Γ."""

    phase: str = "start"
    done: int = 0
    """Stints or generations of this phase."""
    length: int = 0
    attempts: int = 0
    courses: int = 0
    energy: float = 0.0
    flip_rate: float = 0.0
    """Of one walker."""
    flips: float = 0.0
    """By all walkers, in the whole run."""
    duration: float = 0.0
    least_time: float = 0.0


class Run:
    """`step` is collective and short, and the run can be saved between any two steps."""

    guide: Guide
    moments: np.ndarray
    population: Population
    annealed: np.ndarray

    def __init__(self, method: Qmc, ring: Ring, comm: Comm, rng: np.random.Generator) -> None:
        self.method, self.ring, self.comm, self.rng = method, ring, comm, rng
        self.state, self.recipe = State(), learning.RECIPES[method.guide]
        self.history: list[tuple[float, float]] = []
        """By generation: energy and variance, or in the pilot diffusion and walker-time."""
        self.spin_flips = np.zeros(ring.sites)
        """Of each spin in the pilot."""
        self._least_flip_rate = ring.least_flip_rates.sum()
        self.labels: dict[str, float] | None = None

    def step(self) -> None:
        getattr(self, f"_{self.state.phase}")()

    def _enter(self, phase: str, length: int) -> None:
        self.state.phase, self.state.done, self.state.length = phase, 0, length
        self.history, self.spin_flips = [], np.zeros(self.ring.sites)

    def _advance(self, duration: float, blocks: int = 0) -> Generation:
        state, population = self.state, self.population
        generation = population.advance(self.ring, self.guide, duration, state.energy, blocks)
        flips = generation.flips
        state.done, state.flips = state.done + 1, state.flips + flips
        # The floor keeps times finite under a guide that has gone wrong, until the pilot sees it.
        rate = max(flips / (len(population) * duration), self._least_flip_rate / 3)
        state.energy, state.flip_rate = generation.energy, rate
        return generation

    def _time_for(self, flips_per_spin: float) -> float:
        return flips_per_spin * self.ring.sites / self.state.flip_rate

    @property
    def _unit(self) -> int:
        return LANES * self.comm.size

    @property
    def _target(self) -> float:
        return self.method.tolerance * abs(self.state.energy)

    def _start(self) -> None:
        ring, state = self.ring, self.state
        shape = (max(REPLICAS, self._unit), ring.sites)
        self.population = Population(self.comm, self.rng, self.rng.choice([-1, 1], shape))
        anneal(ring, self.population, max(learning.WALKERS, self._unit))
        self.annealed = self.population.gather(self.population.walkers).copy()
        # From one rank, since LAPACK may round differently on another node.
        guide = first_guide(self.method.guide, ring, self.annealed, self.rng)
        self.guide = self.comm.bcast(guide)
        self.moments = np.zeros((2, len(guide.parameters)), np.float32)
        state.attempts, state.courses = state.attempts + 1, 0
        state.flip_rate, state.duration = ring.sites, 1 / ring.strongest_fields.max(initial=1.0)
        if self.recipe.stints:
            state.flip_rate, state.duration = self._least_flip_rate, np.inf
            self._enter("learn", self.recipe.stints)
        else:
            self._enter("pilot", _PILOT_GENERATIONS)

    def _learn(self) -> None:
        state, population = self.state, self.population
        rate = learning.learning_rate(self.recipe, state.done, state.length) / state.attempts**2
        duration = self._time_for(learning.FLIPS_PER_SPIN)
        generation = self._advance(duration, learning.trail_blocks(self.ring, population))
        apart = not state.courses and state.done <= self.recipe.apart * state.length
        if not apart:
            population.resample(generation.weights)
            learning.follow_weights(generation)
        else:
            learning.level_valleys(generation, duration)
        learning.reseed(population, self.annealed, self.recipe, apart, state.done, state.length)
        learning.refit(
            self.ring, self.guide, self.moments, population, generation, self.recipe, rate
        )
        if state.done == state.length:
            state.courses += 1
            # The valleys compete here, while the population is still large.
            self._enter("pilot", round(_PILOT_GENERATIONS * (1 + 5 * self.ring.ruggedness)))

    def _pilot(self) -> None:
        state = self.state
        duration = min(state.duration, self._time_for(_PILOT_FLIPS_PER_SPIN))
        generation = self._advance(duration)
        self.population.resample(generation.weights)
        # Not the actions' variance, which a walker that dies in a high valley would dominate.
        scatter = np.log1p(generation.weights.var())
        self.history.append((scatter / duration, len(self.population) * duration))
        self.spin_flips += self.population.sum(generation.own_flips)
        state.duration = duration * np.sqrt(planning.WEIGHT_VARIANCE / (scatter + 1e-9))
        if state.done == state.length:
            self._plan()

    def _plan(self) -> None:
        state, (diffusions, exposures) = self.state, np.array(self.history).T
        # A guide that pins a spin hides its own error: the variance is small and the energy wrong.
        moving = self.spin_flips + 10 > exposures.sum() * self.ring.least_flip_rates / 3
        if not (moving.all() and np.isfinite(diffusions).all()):
            return self._enter("start", 0) if state.attempts < _ATTEMPTS else self._give_up()
        diffusion = diffusions[len(diffusions) // 2 :].mean()
        flips = diffusion / self._target**2 * state.flip_rate
        per_stint = learning.FLIPS_PER_SPIN * self.ring.sites * len(self.population)
        stints = min(_LEARNING_SHARE * flips / per_stint, _LONGEST_COURSE * self.recipe.stints)
        if state.courses == 1 and stints > 1.5 * self.recipe.stints:
            return self._enter("learn", round(stints))
        plan = planning.first_plan(diffusion, self._target, 1 / self._time_for(1), self._unit)
        state.duration, state.least_time = plan.duration, plan.least_time
        self._populate(plan.walkers, plan.generations)

    def _populate(self, walkers: int, generations: int) -> None:
        if walkers > max(self.method.max_walkers, self._unit):
            return self._give_up()
        self.population.resample(np.ones(len(self.population)), walkers)
        self._enter("measure", 0)
        self._extend(generations)

    def _extend(self, generations: int) -> None:
        state = self.state
        time = (generations - state.done) * state.duration * len(self.population)
        if state.flips + time * state.flip_rate > self.method.max_flips:
            return self._give_up()
        state.length = generations

    def _measure(self) -> None:
        state = self.state
        generation = self._advance(state.duration)
        self.population.resample(generation.weights)
        self.history.append((generation.energy, generation.variance))
        if state.done < state.length:
            return
        found = estimate(np.array(self.history)[:, 0], state.duration)
        rounding, target = ROUNDING * state.flip_rate, self.method.tolerance * abs(found.energy)
        target = np.sqrt(max(target**2 - rounding**2, target**2 / 2))
        if found.equilibrated and (factor := planning.growth(found, target)) > 1:
            return self._populate(len(self.population) * factor, planning.LEAST_GENERATIONS)
        generations = planning.next_look(found, target, state.least_time, state.done)
        if generations > state.done:
            return self._extend(generations)
        self._finish(found, rounding)

    def _give_up(self) -> None:
        self.labels = {"status": Status.NOT_CONVERGED, "walkers": len(self.population)}

    def _finish(self, found: Estimate, rounding: float) -> None:
        field, walkers = self.method.system.field, len(self.population)
        variance = np.array(self.history)[-round(found.time / self.state.duration) :, 1].mean()
        diffusion = found.error**2 * found.time * walkers
        self.labels = {
            "status": Status.DONE,
            "energy": found.energy * field,
            "energy_error": np.hypot(found.error, rounding) * field,
            "autocorrelation_time": diffusion / (2 * variance * field) if variance > 0 else 0.0,
            "local_energy_variance": max(variance, 0.0) * field**2,
            "population_bias": found.bias * field,
            "walkers": walkers,
        }

    def snapshot(self) -> dict[str, Any]:
        """Everything that the run's future depends on, as plain arrays. Collective."""
        return {
            "state": json.dumps([asdict(self.state), self.rng.bit_generator.state]),
            "walkers": self.population.gather(self.population.walkers),
            "annealed": self.annealed,
            "moments": self.moments,
            "history": np.array(self.history),
            "spin_flips": self.spin_flips,
            **self.guide._asdict(),
        }

    def restore(self, saved: dict[str, np.ndarray]) -> Self:
        """The inverse of `snapshot`, on any number of ranks."""
        state, self.rng.bit_generator.state = json.loads(str(saved["state"]))
        self.state = State(**state)
        self.population = Population(self.comm, self.rng, saved["walkers"])
        arrays = (saved[name] for name in Guide._fields[:-1])
        self.guide = Guide._make([*arrays, bool(saved["root"])])
        self.moments, self.spin_flips = saved["moments"], saved["spin_flips"]
        self.annealed = saved["annealed"]
        self.history = [(first, second) for first, second in saved["history"]]
        return self
