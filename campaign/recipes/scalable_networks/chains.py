"""Ising rings with nearest-neighbour couplings only: Figs. 8, 9 and 10."""

from __future__ import annotations

from typing import Any

from campaign.recipes.scalable_networks.stages import Stages

_NETWORKS = ("dense", "global-max", "global-average", "extensive", "periodic")


def add(stages: Stages) -> None:
    _signed(stages.setup(1))
    _critical(stages.setup(2))


def _signed(stages: Stages) -> None:
    pick = stages.pick
    small, large = pick((6, 10), (20, 100), (20, 100))
    sizes = pick([6, 10], [20, 100], [10, 20, 40, 60, 80, 100])
    tests = {size: stages.data("test", size, pick(20, 1000, 10_000)) for size in sizes}
    data = {size: stages.data("train", size, pick(60, 15_000, 30_000)) for size in sizes}

    # Fig. 8: trained and tested at the same size.
    same_size = {}
    for size in sizes:
        epochs = pick(1, 12 if size == small else 5, 60)
        twice = ("global-average", "periodic") if size == small else ()
        same_size[size] = {
            net: stages.train(
                net, size, on=data[size], epochs=epochs, repeats=pick(1, 1 + (net in twice), 5)
            )
            for net in _NETWORKS
        }
        stages.score("fig8", list(same_size[size].values()), [tests[size]], size)

    # Fig. 9: transfer to the large size. The 30 instances are used with default settings.
    curve = pick({30: 1}, {300: 15}, {100: 100, 300: 100, 1000: 60, 3000: 60, 10_000: 60})
    models = []
    for network in _NETWORKS[1:]:
        start, on = same_size[small][network], data[large]
        models += stages.curve(network, on, {30: None, **curve}, start)
        if network != "global-max":
            few = {30: pick(1, 100, 300), **curve}
            models += stages.curve(network, on, few, repeats=pick(1, 1, 5))
            models.append(same_size[large][network])
    stages.score("fig9", models, [tests[large]])


def _critical(stages: Stages) -> None:
    """Fig. 10: extrapolation at the critical point."""
    pick = stages.pick
    sizes = pick([6, 8], [10, 20, 40], [10, 20, 40])
    data = {size: stages.data("train", size, pick(60, 20_000, 30_000)) for size in sizes}
    tested = pick([8, 40], [20, 100, 500], [20, 50, 100, 200, 500, 1000])
    tests = [stages.data("test", size, pick(20, 500, 10_000)) for size in tested]
    settings: dict[str, Any] = {"epochs": pick(1, 8, 60), "repeats": pick(1, 1, 5)}
    models = {
        size: [stages.train(net, size, on=data[size], **settings) for net in _NETWORKS[2:]]
        for size in sizes
    }
    # Without its continued fractions `periodic` knows nothing of free fermions.
    general = {"reach": 0, "channels": 12, "depth": 8}
    models[sizes[1]].append(
        stages.train(
            "periodic", "general", "no fractions", on=data[sizes[1]], options=general, **settings
        )
    )
    mixed = stages.train("periodic", "mixed", on=[data[size] for size in sizes[:2]], **settings)
    stages.score("fig10", [*models.values(), mixed], tests)
    if stages.study.scale != "smoke":
        huge = stages.data("test", 10_000, pick(0, 100, 1000))
        stages.score("fig10", [*models[sizes[1]][2:], mixed], [huge], "far")
