"""The script API: a campaign is a list of stages, each checked as it is added."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from campaign import invocation
from campaign.arguments import (
    command_word,
    datasets_in,
    files_named,
    locate,
    models_in,
    plugin,
    rows_in,
)
from campaign.checks import check_count, check_name
from campaign.stages.app import App
from campaign.stages.base import Stage, Tags
from campaign.stages.command import Command, Demand, Output
from campaign.stages.datasets import Existing, Solved
from campaign.stages.instances import inputs_around, origin_of, structured_inputs
from campaign.stages.models import Evaluation, Model, TrainingStage
from campaign.store.digests import derived_seed
from solvers.methods import check_system, choose, formerly_automatic
from solvers.runtime.errors import QuenchedError
from solvers.systems import STRUCTURED_POTENTIALS, Fermions, System
from training.spec import Training

if TYPE_CHECKING:
    from campaign.report.page import Page
    from campaign.results import Run

_Value = TypeVar("_Value")
_Kind = TypeVar("_Kind", bound=Stage)


class Campaign:
    """Stages and their graph. Building one starts nothing and writes nothing.

    >>> from solvers import Ising
    >>> study = Campaign("small-rings", seed=1)
    >>> small = study.dataset("small", Ising(sites=10, field=0.5), samples=1000)
    >>> large = study.dataset("large", Ising(sites=100, field=0.5), samples=100)
    >>> study.extrapolate("to-100", study.train("base", on=small), on=large)
    <evaluation 'to-100'>
    """

    def __init__(self, name: str, seed: int = 0, scale: str | None = None) -> None:
        check_name(name, "campaign")
        self.name, self.seed = name, check_count("the seed", seed, least=0)
        self.scale = invocation.chosen_scale(scale)
        self.stages: list[Stage] = []
        """In the order of the script, so each comes after those that it needs."""
        self.sections: list[Callable[[Run, Page], None]] = []
        caller = sys._getframe(1).f_globals
        script = caller.get("__file__")
        self.module: str = caller.get("__name__", "")
        self.home = Path(script).resolve().parent if script else Path.cwd()
        self._named: dict[str, Stage] = {}

    def by_scale(self, *, smoke: _Value, workstation: _Value, paper: _Value) -> _Value:
        """The value for the ``--scale`` of this run."""
        return {"smoke": smoke, "workstation": workstation, "paper": paper}[self.scale]

    def dataset(
        self,
        name: str,
        system: System,
        samples: int | None = None,
        *,
        inputs: Any = None,
        seed: int | None = None,
        method: str = "auto",
        tolerance: float | None = None,
        observe: str | Sequence[str] | None = None,
        observable_tolerance: float | None = None,
        wavefunction: bool = False,
        options: Mapping[str, Any] | None = None,
        ranks: int | None = None,
        ranks_per_instance: int | None = None,
        tags: Tags | None = None,
    ) -> Solved:
        """Label `samples` random instances, or `inputs`: a file, arrays or a command's output."""
        with _about(name):
            check_system(system)
            seed = derived_seed(self.seed, name) if seed is None else check_count("seed", seed, 0)
            if isinstance(inputs, str | os.PathLike):
                inputs = locate(inputs, self.home)
            elif isinstance(inputs, Command):
                inputs = command_word(inputs, self.home)
            origin = origin_of(system, samples, inputs, seed)
            chosen = choose(
                system,
                method,
                tolerance,
                wavefunction,
                options,
                observe=observe,
                observable_tolerance=observable_tolerance,
                instances=origin.instances,
                shared=ranks_per_instance not in (None, 1),
            )
            stage = Solved(name, chosen, origin, seed, ranks, ranks_per_instance, tags)
            stage.former = formerly_automatic(chosen, tolerance) if method == "auto" else None
            return self._add(stage)

    def structured(
        self,
        name: str,
        system: Fermions,
        potentials: Sequence[str] = tuple(STRUCTURED_POTENTIALS),
        amplitudes: Sequence[float] = (0.5,),
        **settings: Any,
    ) -> Solved:
        """Label each named potential at each amplitude, the amplitude varying fastest."""
        with _about(name):
            inputs = structured_inputs(system, potentials, amplitudes)
        return self.dataset(name, system, inputs=inputs, **settings)

    def around(
        self,
        name: str,
        system: Fermions,
        pattern: Any,
        samples: int,
        amplitudes: Sequence[float] = (0.0, 0.75),
        *,
        seed: int | None = None,
        **settings: Any,
    ) -> Solved:
        """Label random potentials plus λ × `pattern`, with λ uniform between the `amplitudes`.

        Trained on beside ordinary rows, these teach a network a region that disorder never
        reaches. `pattern` is a structured potential's name, or an array with a value per site.
        """
        with _about(name):
            seed = derived_seed(self.seed, name) if seed is None else check_count("seed", seed, 0)
            inputs = inputs_around(system, pattern, samples, amplitudes, seed)
        return self.dataset(name, system, inputs=inputs, seed=seed, **settings)

    def existing(
        self, name: str, file: str | os.PathLike[str], tags: Tags | None = None
    ) -> Existing:
        """Take a finished dataset, from ``quenched solve`` or ``quenched import``, as a stage."""
        with _about(name):
            return self._add(Existing(name, locate(file, self.home), tags))

    def train(
        self,
        name: str,
        network: Any = None,
        *,
        on: Any,
        repeats: int = 1,
        ranks: int | None = None,
        tags: Tags | None = None,
        **training: Any,
    ) -> Model:
        """Train from scratch on one or more datasets. `training` takes `Training`'s fields."""
        with _about(name):
            training["network"] = plugin(network, self.home)
            parents = [None] * check_count("repeats", repeats)
            return self._model(name, parents, on, ranks, tags, training)

    def transfer(
        self,
        name: str,
        start: Model,
        *,
        on: Any,
        repeats: int | None = None,
        ranks: int | None = None,
        tags: Tags | None = None,
        **training: Any,
    ) -> Model:
        """Train on from the weights of `start`. Each repeat starts from the next one of its."""
        with _about(name):
            starts = models_in(start)
            count = len(starts) if repeats is None else check_count("repeats", repeats)
            parents = [starts[repeat % len(starts)] for repeat in range(count)]
            return self._model(name, parents, on, ranks, tags, training)

    def learning_curve(
        self, name: str, *, on: Any, rows: Sequence[int], start: Model | None = None, **same: Any
    ) -> list[Model]:
        """A model, NAME-ROWS, for each count in `rows`, trained on that many first rows."""
        with _about(name):
            parts = {int(n): [data.first(n) for data in datasets_in(on)] for n in rows}
        same["tags"] = {"curve": name, **(same.get("tags") or {})}
        if start is None:
            return [self.train(f"{name}-{n}", on=part, **same) for n, part in parts.items()]
        return [self.transfer(f"{name}-{n}", start, on=part, **same) for n, part in parts.items()]

    def evaluate(self, name: str, models: Any, *, on: Any, tags: Tags | None = None) -> Evaluation:
        """Score every model on every dataset: a row of ``results.csv`` for each pair."""
        with _about(name):
            return self._add(Evaluation(name, models_in(models), datasets_in(on), tags))

    extrapolate = evaluate

    def command(
        self,
        name: str,
        argv: Sequence[Any],
        *,
        inputs: Sequence[Any] = (),
        outputs: Sequence[str] = (),
        ranks: int = 1,
        seconds: float = 0,
        memory: float = 0,
        stall: float | None = None,
        tags: Tags | None = None,
    ) -> Command:
        """Run a program of your own, without a shell, in the folder ``commands/NAME``.

        Stages and files in `argv` become paths and, like `inputs`, part of the identity.
        `outputs` are the files that it must write there. `seconds` and `memory` (bytes, of all
        ranks) are estimates for the scheduler. With `stall`, it is ended and retried after that
        many seconds without output.
        """
        with _about(name):
            _check_lists(argv=argv, inputs=inputs, outputs=outputs)
            made = [os.fspath(output) for output in outputs]
            words = [word if word in made else command_word(word, self.home) for word in argv]
            files: list[Path | Output] = []
            after: list[Stage] = []
            for source in inputs:
                if isinstance(source, Stage | Model):
                    after += source.stages if isinstance(source, Model) else [source]
                else:
                    files.append(
                        source if isinstance(source, Output) else locate(source, self.home)
                    )
            demand = Demand(ranks, seconds, memory, stall)
            return self._add(Command(name, words, files, after, made, demand, tags))

    def app(
        self,
        name: str,
        app: Any,
        *,
        inputs: Sequence[Any] = (),
        outputs: Sequence[str] = (),
        tags: Tags | None = None,
        **keywords: Any,
    ) -> App:
        """Call a Parsl app of your own as ``app(inputs=[...], outputs=[...], **keywords)``.

        It gets a Parsl File for each stage or file in `inputs`, and for each of the `outputs` that
        it must write in ``commands/NAME``. Its code and `keywords` are part of the identity.
        """
        with _about(name):
            _check_lists(inputs=inputs, outputs=outputs)
            words = [command_word(source, self.home) for source in inputs]
            files = [locate(word, self.home) if isinstance(word, str) else word for word in words]
            made, named = list(map(os.fspath, outputs)), files_named(keywords)
            return self._add(App(name, app, files, made, keywords, named, self.home, tags))

    def section(self, draw: Callable[[Run, Page], None]) -> Callable[[Run, Page], None]:
        """Add ``draw(run, page)``'s figures, tables and claims to the report. Also a decorator."""
        self.sections.append(draw)
        return draw

    def run(
        self,
        site: Any = "local",
        out: str | os.PathLike[str] | None = None,
        *,
        only: Sequence[str] = (),
        config: Any = None,
    ) -> Run:
        """Run what is unfinished and write the report. `config` is a Parsl Config of your own.

        Raises `CampaignFailed` if a stage failed, after all that do not need it have finished.
        """
        from campaign.engine.execution import execute

        invocation.hand_over(self)
        return execute(self, site, out, only, config)

    def main(self) -> None:
        """Run this campaign with the flags of ``quenched run`` taken from the command line."""
        from campaign.terminal import run_campaign

        invocation.hand_over(self)
        run_campaign(self)

    def _model(
        self,
        name: str,
        parents: Sequence[TrainingStage | None],
        on: Any,
        ranks: int | None,
        tags: Tags | None,
        training: dict[str, Any],
    ) -> Model:
        data = rows_in(on, training.pop("rows", ()))
        if any(rows.limited for rows in data):
            training["rows"] = tuple(rows.count for rows in data)
        first_seed = check_count(
            "seed", training.pop("seed", derived_seed(self.seed, name) >> 33), 0
        )
        stages = []
        for index, parent in enumerate(parents):
            spec = Training(seed=first_seed + index, **training)
            stages.append(
                self._add(TrainingStage(name, index + 1, spec, data, parent, ranks, tags))
            )
        return Model(name, tuple(stages))

    def _add(self, stage: _Kind) -> _Kind:
        for need in stage.needs:
            if self._named.get(need.name.casefold()) is not need:
                raise QuenchedError(f"{need.name} belongs to another campaign")
        # Some file systems do not tell upper from lower case.
        if stage.name.casefold() in self._named:
            raise QuenchedError(f"the name {self._named[stage.name.casefold()].name!r} is taken")
        self._named[stage.name.casefold()] = stage
        self.stages.append(stage)
        return stage


def _check_lists(**given: Any) -> None:
    for what, words in given.items():
        if not isinstance(words, list | tuple):
            raise QuenchedError(f"{what} must be a list, not {words!r}")


@contextmanager
def _about(name: object) -> Iterator[None]:
    """Say which stage an error is about."""
    check_name(name)
    try:
        yield
    except QuenchedError as error:
        raise QuenchedError(f"stage {name!r}: {error}") from None
