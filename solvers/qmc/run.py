"""The course of one instance: anneal, learn, pilot, perhaps learn more, compete, measure."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from solvers.qmc import domains, learning, planning
from solvers.qmc.annealing import REPLICAS, anneal, find_rivals
from solvers.qmc.ansatz import first_guide, omits_bonds
from solvers.qmc.graph import Graph
from solvers.qmc.guide import Guide
from solvers.qmc.lanes import LANES
from solvers.qmc.population import Generation, Population
from solvers.qmc.settings import GaveUp, Settings
from solvers.qmc.statistics import Estimate, estimate, rounding_error
from solvers.runtime.mpi import Comm

_PILOT_GENERATIONS = 10
_PILOT_FLIPS_PER_SPIN = 2
_LEARNING_SHARE = 0.12
_LONGEST_COURSE = 10
_ATTEMPTS = 3
_PROBED_WALKERS = 1024


class Result(NamedTuple):
    """In units of Γ."""

    energy: float
    error: float
    variance: float
    autocorrelation_time: float
    population_bias: float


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
    diffusion: float = 0.0
    """Of one walker's action, as the pilot found it."""
    undecided: float = 0.0
    """The energy at stake between valleys that the contest could not tell apart."""
    tunnelling: bool = False
    """Whether domains have proved to turn over by themselves, so that the guide must rank them."""


class Run:
    """`step` is collective and short, and the run can be saved between any two steps."""

    guide: Guide
    moments: np.ndarray
    population: Population
    annealed: np.ndarray

    def __init__(
        self, settings: Settings, graph: Graph, comm: Comm, rng: np.random.Generator
    ) -> None:
        self.settings, self.graph, self.comm, self.rng = settings, graph, comm, rng
        self.state, self.recipe = State(), learning.RECIPES[settings.guide]
        self.history: list[tuple[float, float]] = []
        """By generation: energy and variance, or in the pilot diffusion and walker-time."""
        self.spin_flips = np.zeros(graph.sites)
        """Of each spin in the pilot."""
        self.rivals = np.empty((0, graph.sites), np.int8)
        """Low states of other valleys. There are none where walkers find those by themselves."""
        self._least_flip_rate = graph.least_flip_rates.sum()
        self.result: Result | None = None

    def step(self) -> None:
        getattr(self, f"_{self.state.phase}")()

    def _enter(self, phase: str, length: int) -> None:
        self.state.phase, self.state.done, self.state.length = phase, 0, length
        self.history, self.spin_flips = [], np.zeros(self.graph.sites)

    def _advance(self, duration: float, blocks: int = 0) -> Generation:
        state, population = self.state, self.population
        generation = population.advance(self.graph, self.guide, duration, state.energy, blocks)
        flips = generation.flips
        state.done, state.flips = state.done + 1, state.flips + flips
        # The floor keeps times finite under a guide that has gone wrong, until the pilot sees it.
        rate = max(flips / (len(population) * duration), self._least_flip_rate / 3)
        state.energy, state.flip_rate = generation.energy, rate
        return generation

    def _time_for(self, flips_per_spin: float) -> float:
        return flips_per_spin * self.graph.sites / self.state.flip_rate

    @property
    def _unit(self) -> int:
        return LANES * self.comm.size

    @property
    def _target(self) -> float:
        return self.settings.tolerance * abs(self.state.energy)

    @property
    def _level(self) -> bool:
        """Whether the guide is made for valleys that walkers seldom leave."""
        return len(self.rivals) > 0 and not self.state.tunnelling

    def _start(self) -> None:
        graph, state = self.graph, self.state
        replicas = max(REPLICAS, self._unit)
        self.population = Population.random(self.comm, self.rng, replicas, graph.sites)
        anneal(graph, self.population, max(learning.WALKERS, self._unit))
        # From one rank, like the guide, since LAPACK may round differently on another node.
        if self.comm.bcast(graph.has_valleys()):
            self.rivals = find_rivals(graph, self.population)
        self.annealed = self.population.everyone()
        guide = first_guide(self.settings.guide, graph, self.annealed, self.rng, self._level)
        self.guide = self.comm.bcast(guide)
        self.moments = np.zeros((2, len(guide.parameters)), np.float32)
        state.attempts, state.courses = state.attempts + 1, 0
        state.flip_rate, state.duration = graph.sites, 1 / graph.strongest_fields.max(initial=1.0)
        if self.recipe.stints:
            # Spins in no local field flip at the rate Γ, however far that is above the bound.
            lone_rate = np.mean(np.sum(1 / np.hypot(1, graph.local_fields(self.annealed)), axis=1))
            state.flip_rate, state.duration = max(self._least_flip_rate, lone_rate / 2), np.inf
            self._enter("learn", self.recipe.stints)
        else:
            self._enter("pilot", _PILOT_GENERATIONS)

    def _learn(self) -> None:
        state, population = self.state, self.population
        rate = learning.learning_rate(self.graph, self.recipe, state.done, state.length)
        rate /= state.attempts**2
        duration = self._time_for(learning.FLIPS_PER_SPIN)
        # Rivals bring lost valleys back, so with them the walkers need no time apart.
        apart = not (state.courses or len(self.rivals))
        apart &= state.done + 1 <= self.recipe.apart * state.length
        share = learning.rival_share(self.recipe, state.done, state.length)
        rises = learning.try_rivals(self.graph, self.guide, population, self.rivals, share)
        generation = self._advance(duration, learning.trail_blocks(self.graph, population))
        if apart:
            learning.level_valleys(generation, duration)
        else:
            population.resample(generation.weights)
            learning.follow_weights(self.graph, generation, rises != 0)
            learning.keep_valleys_open(generation, duration, rises, state.tunnelling)
        learning.reseed(population, self.annealed, self.recipe, apart, state.done, state.length)
        learning.refit(
            self.graph, self.guide, self.moments, population, generation, self.recipe, rate
        )
        if state.done == state.length:
            state.courses += 1
            self._enter("pilot", _PILOT_GENERATIONS)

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
        moving = self.spin_flips + 10 > exposures.sum() * self.graph.least_flip_rates / 3
        if not (moving.all() and np.isfinite(diffusions).all()):
            if state.attempts < _ATTEMPTS:
                return self._enter("start", 0)
            raise GaveUp(
                f"in {_ATTEMPTS} attempts the guide {self.settings.guide} did not learn to let "
                "every spin flip, and no limit was reached: use another guide, seed or method"
            )
        diffusion = diffusions[len(diffusions) // 2 :].mean()
        flips = diffusion / self._target**2 * state.flip_rate
        per_stint = learning.FLIPS_PER_SPIN * self.graph.sites * len(self.population)
        stints = min(_LEARNING_SHARE * flips / per_stint, _LONGEST_COURSE * self.recipe.stints)
        if state.courses == 1 and stints > 1.5 * self.recipe.stints:
            return self._enter("learn", round(stints))
        state.diffusion = max(diffusion, 1e-30)
        if not len(self.rivals):
            return self._start_measuring()
        longest = self._time_for(planning.CONTEST_FLIPS_PER_SPIN)
        self._start_contest(min(longest, len(self.population) / state.diffusion))

    def _start_contest(self, time: float) -> None:
        plan = planning.contest(self.state.diffusion, time, len(self.population), self._unit)
        self._populate("contest", plan)

    def _contest(self) -> None:
        """Let the walkers try the rivals' domains, and projection choose between the valleys."""
        state, population = self.state, self.population
        if share := planning.trial_share(state.done, state.length):
            domains.adopt(self.graph, population, self.rivals, share)
        population.resample(self._advance(state.duration).weights)
        if state.done < state.length:
            return
        time = state.length * state.duration
        before = population.everyone()[:: max(1, len(population) // _PROBED_WALKERS)]
        probe = Population(self.comm, self.rng, before)
        probe.advance(self.graph, self.guide, planning.CROSSING_SHARE * time, state.energy)
        undecided = domains.undecided(self.graph, before, probe.everyone(), resolution=1 / time)
        state.undecided = self.comm.bcast(undecided)
        if (factor := planning.longer_contest(state.undecided, self._target)) > 1:
            return self._start_contest(factor * time)
        self._start_measuring()

    def _start_measuring(self) -> None:
        spin_rate, unit = 1 / self._time_for(1), self._unit
        if self._omits_bonds():
            unit *= max(1, min(planning.WARY_WALKERS, self.settings.max_walkers) // unit)
        plan = planning.first_plan(self.state.diffusion, self._target, spin_rate, unit)
        self._populate("measure", plan)

    def _populate(self, phase: str, plan: planning.Plan) -> None:
        # Learning has had its walkers whatever the limit, and the contest may keep them.
        allowed = len(self.population) if phase == "contest" else self._unit
        if plan.walkers > max(self.settings.max_walkers, allowed):
            raise GaveUp(
                f"it needs {plan.walkers} walkers: raise --option max_walkers "
                f"(now {self.settings.max_walkers}), or use a looser tolerance or a better guide"
            )
        self.state.duration, self.state.least_time = plan.duration, plan.least_time
        self.population.resample(np.ones(len(self.population)), plan.walkers)
        self._enter(phase, 0)
        self._extend(plan.generations)

    def _extend(self, generations: int) -> None:
        state = self.state
        time = (generations - state.done) * state.duration * len(self.population)
        if (flips := state.flips + time * state.flip_rate) > self.settings.max_flips:
            raise GaveUp(
                f"it needs at least {flips:.2g} spin flips: raise --option max_flips "
                f"(now {self.settings.max_flips:g})"
            )
        state.length = generations

    def _measure(self) -> None:
        state = self.state
        generation = self._advance(state.duration)
        self.population.resample(generation.weights)
        self.history.append((generation.energy, generation.variance))
        if state.done < state.length:
            return
        series = np.array(self.history)[:, 0]
        found = estimate(series, state.duration)
        rounding = rounding_error(self.graph, state.flip_rate, found.energy)
        systematic = np.hypot(rounding, state.undecided)
        if series.std() < rounding:  # no drift or correlation of so small a noise can matter
            found = found._replace(equilibrated=True, independent=np.inf)
        elif self._misses_tunnelling(found):
            state.tunnelling, state.attempts = True, 0
            return self._enter("start", 0)
        target = self.settings.tolerance * abs(found.energy)
        target = np.sqrt(max(target**2 - systematic**2, target**2 / 2))
        if found.equilibrated and (factor := planning.growth(found, target)) > 1:
            walkers, generations = len(self.population) * factor, planning.LEAST_GENERATIONS
            plan = planning.Plan(walkers, state.duration, state.least_time, generations)
            return self._populate("measure", plan)
        generations = planning.next_look(found, target, state.least_time, state.done)
        if generations > state.done:
            return self._extend(generations)
        self._finish(found, systematic)

    def _misses_tunnelling(self, found: Estimate) -> bool:
        """Whether there is slow noise, which the pilot cannot see, and a bond left out to blame."""
        diffusion = found.error**2 * found.time * len(self.population)
        slow = diffusion > planning.SLOW_NOISE * self.state.diffusion
        return slow and self._omits_bonds()

    def _omits_bonds(self) -> bool:
        """Whether a guide made for valleys ignores a bond that a run is long enough to feel."""
        least = 1 / self._time_for(planning.LEAST_FLIPS_PER_SPIN)
        return self._level and omits_bonds(self.guide, self.graph, least)

    def _finish(self, found: Estimate, systematic: float) -> None:
        variance = np.array(self.history)[-round(found.time / self.state.duration) :, 1].mean()
        diffusion = found.error**2 * found.time * len(self.population)
        self.result = Result(
            energy=found.energy,
            error=np.hypot(found.error, systematic),
            variance=max(variance, 0.0),
            autocorrelation_time=diffusion / (2 * variance) if variance > 0 else 0.0,
            population_bias=found.bias,
        )

    def snapshot(self) -> dict[str, Any]:
        """Everything that the run's future depends on, as plain arrays. Collective."""
        return {
            "state": json.dumps([asdict(self.state), self.rng.bit_generator.state]),
            "walkers": self.population.everyone(),
            "rivals": self.rivals,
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
        self.annealed, self.rivals = saved["annealed"], saved["rivals"]
        self.history = [(first, second) for first, second in saved["history"]]
        return self
