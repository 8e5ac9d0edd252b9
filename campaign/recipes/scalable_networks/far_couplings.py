"""Ising rings with a second coupling: Fig. 11 and the frustrated result."""

from __future__ import annotations

from campaign.recipes.scalable_networks.stages import Stages

_NETWORKS = ("global-average", "periodic")


def add(stages: Stages) -> None:
    pick = stages.pick
    _extrapolation(
        stages.setup(3),
        rows=pick({7: 40}, {12: 6000, 15: 6000}, {12: 30_000, 15: 30_000}),
        tested=pick({7: 20}, {15: 500, 20: 100}, {15: 1000, 20: 1000, 25: 1000}),
        smaller={},
        transfer=pick({}, {22: 300}, {22: 2000}),
    )
    _extrapolation(
        stages.setup(4),
        rows=pick({7: 40}, {21: 400, 22: 400}, {21: 30_000, 22: 30_000}),
        tested=pick({7: 20}, {22: 80}, {22: 1000, 25: 1000}),
        # These rings are cheap, and each closes other short loops.
        smaller=pick(
            {},
            {13: 1000, 14: 1000, 15: 1000, 16: 1000, 17: 800, 18: 500, 19: 300},
            dict.fromkeys(range(13, 20), 10_000),
        ),
        transfer={},
    )
    _frustrated(stages.setup(5))


def _extrapolation(
    stages: Stages,
    rows: dict[int, int],
    tested: dict[int, int],
    smaller: dict[int, int],
    transfer: dict[int, int],
) -> None:
    """Fig. 11: from the sizes in `rows` to those in `tested`, and to 50 sites labelled by QMC.

    `periodic` also learns from all sizes with the `smaller` ones, and by a `transfer`.
    """
    pick = stages.pick
    data = {size: stages.data("train", size, count) for size, count in (smaller | rows).items()}
    tests = [stages.data("test", size, count, method="ed") for size, count in tested.items()]
    if stages.study.scale != "smoke":
        tolerance = pick(0, 1e-5, 1e-6)
        tests.append(stages.data("test", 50, pick(0, 80, 200), method="qmc", tolerance=tolerance))
    repeats, models = pick(1, 1, 5), {}
    for size, count in rows.items():
        epochs = pick(1, 12 if count > 1000 else 100, 60)
        models[size] = [
            stages.train(network, size, on=data[size], epochs=epochs, repeats=repeats)
            for network in _NETWORKS
        ]
    every = []
    if len(data) > 1:
        on = list(data.values())
        every = [stages.train("periodic", "mixed", on=on, epochs=pick(1, 12, 60), repeats=repeats)]
    for size, count in transfer.items():
        few = stages.data("train", size, count)
        every += stages.curve("periodic", few, {count: None}, models[max(rows)][1])
    stages.score("fig11", [*models.values(), *every], tests)


def _frustrated(stages: Stages) -> None:
    pick = stages.pick
    size = pick(7, 21, 21)
    curve = pick(
        {40: 1},
        {130: 150, 400: 100, 1200: 50, 3000: 60, 8000: 60, 30_000: 100},
        {1000: 100, 3000: 100, 30_000: 100},
    )
    data = stages.data("train", size, max(curve))
    test = stages.data("test", size, pick(20, 1000, 1000))
    repeats = pick(1, 1, 5)
    curves = [stages.curve(network, data, curve, repeats=repeats) for network in _NETWORKS]
    stages.score("frustrated", curves, [test])
    if stages.study.scale != "smoke":
        ensemble = stages.train(
            "periodic", "ensemble", on=data, ensemble=pick(0, 4, 8), epochs=pick(0, 10, 60)
        )
        stages.score("coverage", ensemble, [test])
