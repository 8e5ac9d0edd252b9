"""The commands that train and use models."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from quenched.cli.data import key_values
from solvers.runtime import memory, mpi, signals
from solvers.runtime.errors import OutsideDomain

_NETWORK_HELP = (
    "periodic (the default), dense, global-max, global-average, extensive, another network of "
    "docs/networks.md, or your own as file.py:Class."
)
_OWN = "  [default: the network's]"
_SHOWN = ("r2", "rmse", "bias", "coverage_68", "coverage_95")
_NAMING = ("model", "dataset", "network", "task", "size", "samples", "outside_domain", "points")


def train(
    data: Annotated[list[Path], Option(metavar="DATA.h5", help="Repeat it for several sizes.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    network: Annotated[str | None, Option(help=_NETWORK_HELP)] = None,
    init: Annotated[Path | None, Option(metavar="MODEL", help="Start from this model.")] = None,
    freeze_convolutions: Annotated[
        bool, Option("--freeze-convolutions", help="With --init: retrain the other layers only.")
    ] = False,
    epochs: Annotated[int | None, Option(help="Passes over the data." + _OWN)] = None,
    seed: Annotated[int, Option(help="Seed of the first weights and of the batches.")] = 0,
    option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A size of the network. Repeatable.")
    ] = None,
    rows: Annotated[
        list[int] | None, Option(help="Use only the first rows: once for all, or once per --data.")
    ] = None,
    ensemble: Annotated[int, Option(help="Train this many networks, for an uncertainty.")] = 1,
    cycle: Annotated[
        int | None, Option(help="Epochs on one dataset before the next.  [default: mix all]")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Rows per step, on all ranks." + _OWN)] = None,
    learning_rate: Annotated[float | None, Option(help="Its peak." + _OWN)] = None,
    optimizer: Annotated[str | None, Option(help="shampoo or adam." + _OWN)] = None,
    l2: Annotated[float, Option(help="Penalty on the sum of the squared weights.")] = 0.0,
    validation: Annotated[float, Option(help="Share of the rows that is held out.")] = 0.1,
    patience: Annotated[
        int | None, Option(help="Stop after this many epochs without gain.  [default: half]")
    ] = None,
    task: Annotated[str | None, Option(help="What your own network learns.")] = None,
    cache_mb: Annotated[
        int | None, Option(min=0, help="Rows beyond this much memory per rank are streamed.")
    ] = None,
) -> None:
    """Train a network, alone or on several ranks. Run it again to resume."""
    signals.listen()
    memory.keep_freed()
    import training
    from training.model_file import read_card

    training.train(
        data,
        out,
        init=init,
        cache_bytes=None if cache_mb is None else cache_mb * 10**6,
        network=network,
        task=task,
        options={key: _typed(text) for key, text in key_values(option or []).items()},
        freeze_convolutions=freeze_convolutions,
        epochs=epochs,
        seed=seed,
        rows=rows or (),
        ensemble=ensemble,
        cycle=cycle,
        batch_size=batch_size,
        learning_rate=learning_rate,
        optimizer=optimizer,
        l2=l2,
        validation=validation,
        patience=patience,
    )
    if mpi.world().rank == 0:
        card = read_card(out)
        kind = "validation" if validation else "training"
        losses = ", ".join(f"{loss:.3g}" for loss in card["best_losses"])
        print(f"{out}: {card['network']}, {card['parameters']} weights, {kind} loss {losses}")


def evaluate(
    model: Annotated[Path, Argument(metavar="MODEL")],
    data: Annotated[list[Path], Argument(metavar="DATA.h5...")],
    also: Annotated[
        list[Path] | None, Option(metavar="MODEL", help="Another model. Repeatable.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE.json", help="Save the JSON.")] = None,
    points: Annotated[
        int, Option(min=0, help="Add the exact and predicted values of this many rows.")
    ] = 0,
) -> None:
    """Measure a model on datasets that it was not trained on."""
    import training
    from solvers.runtime.files import replacing
    from training.prediction import refuse_replacing

    if out:
        refuse_replacing(out, ())
    results = training.evaluate([model, *(also or [])], data, points=points)
    text = json.dumps(results, indent=None if points else 2)
    if out:
        with replacing(out) as temporary:
            temporary.write_text(text + "\n")
    print(text if as_json else "\n".join(map(_line, results)))


def predict(
    model: Annotated[Path, Argument(metavar="MODEL")],
    input: Annotated[Path, Option(metavar="FILE", help=".npz, .npy, .h5 or a text table.")],
    out: Annotated[Path, Option(metavar="FILE", help=".npz, .h5 or .csv.")],
    full: Annotated[
        bool, Option("--full", help="Give a wave function with all 2^N components.")
    ] = False,
    length: Annotated[
        float | None,
        Option(help="Of a speckle potential, in correlation lengths.  [default: the model's grid]"),
    ] = None,
    anyway: Annotated[
        bool, Option("--anyway", help="Also predict the rows outside the model's domain.")
    ] = False,
) -> None:
    """Predict for your own instances, at any size that the model accepts."""
    from training.prediction import predicted

    prediction, outside = predicted(model, input, out, full, length, anyway)
    print(f"{out}: {', '.join(prediction)} for {len(prediction['status'])} instances")
    if outside and anyway:
        print(f"warning: {outside}", file=sys.stderr)
    elif outside:
        raise OutsideDomain(f"{outside}. They got NaN; --anyway predicts them all the same")


def _typed(text: str) -> Any:
    """A number, list or Boolean where `text` spells one."""
    with suppress(ValueError):
        return json.loads(text)
    return text


def _line(result: dict[str, Any]) -> str:
    names = _SHOWN if "r2" in result else [name for name in result if name not in _NAMING]
    figures = ", ".join(
        f"{name} {result[name]:{'.8f' if name == 'r2' else '.3g'}}"
        for name in names
        if isinstance(result.get(name), int | float)
    )
    if outside := result["outside_domain"]:
        figures += f"; {outside} of these {result['samples']} rows are outside the model's domain"
    return f"{result['model']} on {result['dataset']} (size {result['size']}): {figures}"
