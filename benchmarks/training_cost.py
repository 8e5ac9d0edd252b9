"""The core time that `periodic` needs to reach the final R² of the paper's best network.

    quenched run scalable-networks --out RUN
    python -m benchmarks.training_cost RUN

`periodic` trains from scratch on the first rows of the same dataset, with a budget that grows by √2
until its validation loss is as low as the rival's; the test set then has to confirm it. Its time
is that of the whole last call of `train`. The rival's is only that of its steps, from its card.
"""

import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.timing import print_table
from campaign import Run
from campaign.recipes.scalable_networks.comparison import contests
from training import evaluate, train
from training.model_file import read_card


def race(run, rival, model):
    card = run.card(rival["model"])
    (source,) = card["data"]
    data = run.directory.root / "datasets" / Path(source["path"]).name
    for budget in (round(500 * 2 ** (n / 2)) for n in range(24)):
        rows = min(budget, source["rows"])
        model.unlink(missing_ok=True)
        start = time.process_time()
        train(data, model, rows=rows, epochs=budget // rows)
        seconds = time.process_time() - start
        if read_card(model)["best_losses"][0] <= card["best_losses"][0]:
            missed = 1 - evaluate(model, run.path(rival["dataset"]))[0]["r2"]
            if missed <= rival["missed"]:
                ours = (rows, budget // rows, missed, seconds, card["core_seconds"] / seconds)
                return (
                    rival["family"],
                    rival["network"],
                    rival["missed"],
                    card["core_seconds"],
                    *ours,
                )
    raise SystemExit(f"periodic did not reach {rival['model']}")


def main(directory):
    torch.set_num_threads(1)
    run = Run(directory)
    rivals = {}
    for best, _ in contests(run):
        rivals.setdefault(best["family"], best)
    heading = ["System", "Rival", "1 − R²", "s", "periodic: rows", "epochs", "1 − R²", "s", "Gain"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(heading, (race(run, best, Path(folder, "model")) for best in rivals.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
