"""One particle in speckle: Figs. 1, 5, 6 and 7."""

from __future__ import annotations

from typing import Any

from campaign.recipes.scalable_networks.stages import Stages


def add(stages: Stages) -> None:
    pick = stages.pick
    small, large = pick((4, 8), (20, 80), (20, 80))
    lengths = pick([4, 8], [20, 40, 80], [20, 40, 60, 80])
    repeats = pick(1, 1, 5)
    tests = {
        length: stages.data("test", length, pick(20, 1000, 10_000 if length <= 80 else 1000))
        for length in pick(lengths, [*lengths, 160, 320], [*lengths, 160, 240, 320])
    }
    rows, copious = pick(40, 10_000, 100_000), pick(60, 30_000, 160_000)
    data = {
        size: stages.data("train", size, copious if size == small else rows) for size in lengths
    }
    stages.data("profile", small, 1, wavefunction=True)

    # Fig. 5: trained and tested at the same size.
    epochs = {"global-max": pick(1, 7, 30), "dense": pick(1, 10, 30), "periodic": pick(1, 7, 30)}
    same_size = {}
    for length in lengths:
        part = data[length].first(rows)
        same_size[length] = [
            stages.train(network, length, on=part, epochs=count, repeats=repeats)
            for network, count in epochs.items()
        ]
        stages.score("fig5", same_size[length], [tests[length]], length)
    if stages.study.scale == "paper":  # a tile of speckle is long: 15 ms per row and epoch
        extensive = stages.train("extensive", large, on=data[large], epochs=30, repeats=repeats)
        stages.score("fig5", extensive, [tests[large]], "extensive")

    # Fig. 7: extrapolation, from one size and from two that take turns every five epochs.
    long: dict[str, Any] = {"epochs": pick(1, 8, 30), "repeats": repeats}
    base = stages.train("global-max", "base", "50 filters", on=data[small], **long)
    ours = stages.train("periodic", "base", on=data[small], **long)
    models = [base, ours]
    short = data[small].first(pick(60, 20_000, copious))
    both = [short, data[2 * small].first(pick(20, 4500, 4500))]
    turns = {"on": both, "cycle": pick(1, 5, 5), "epochs": pick(2, 20, 60), "repeats": repeats}
    # Our copy of the paper does not give its other two numbers of filters.
    for filters in pick([4], [20], [20, 50, 100]):
        variant, options = f"{filters} filters", {"filters": filters}
        models.append(
            stages.train("global-max", f"two-{filters}", variant, options=options, **turns)
        )
        if filters != 50:
            name = f"one-{filters}"
            models.append(
                stages.train("global-max", name, variant, on=short, options=options, **long)
            )
    stages.score("fig7", models, list(tests.values()))

    # Fig. 6: transfer to the large size. The longest runs from scratch are those of Fig. 5.
    curve = pick(
        {20: 1},
        {100: 8, 500: 12},
        {30: 100, 100: 100, 500: 60, 2000: 40, 10_000: 30, 50_000: 30},
    )
    on = data[large]
    models = [
        *stages.curve("global-max", on, curve, base, batch_size=16),
        *stages.curve("global-max", on, curve, base, freeze_convolutions=True, batch_size=16),
        *stages.curve("global-max", on, curve, repeats=repeats, batch_size=16),
        *stages.curve("periodic", on, curve, ours, batch_size=16),
        *stages.curve("periodic", on, curve, repeats=repeats, batch_size=16),
        same_size[large][0],
        same_size[large][2],
    ]
    stages.score("fig6", models, [tests[large]])

    ensemble = stages.train(
        "periodic", "ensemble", on=data[small], ensemble=pick(2, 4, 8), epochs=pick(1, 2, 30)
    )
    stages.score("coverage", ensemble, [tests[small], tests[max(tests)]])
