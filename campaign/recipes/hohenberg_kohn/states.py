"""The stages of Figs. 1 and 2: wave functions, structured potentials, and the cure."""

from __future__ import annotations

from typing import Any

from campaign import Campaign
from campaign.stages.datasets import Solved
from solvers import Fermions

CRITICAL = 2.0
PROBE = 1e-3
"""A staggered potential weak enough for the response to be linear."""
SWEEP = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)


def name(role: str, sites: float | None, interaction: float) -> str:
    """A stage's name. Models that serve every size have none in it."""
    return f"{role}-{sites:g}-u{interaction:g}" if sites else f"{role}-u{interaction:g}"


def add(study: Campaign) -> None:
    scale = study.by_scale
    sizes = scale(smoke=[8], workstation=list(range(7, 15)), paper=list(range(7, 15)))
    for interaction in scale(smoke=[CRITICAL], workstation=[1.0, 2, 4], paper=[1.0, 2, 4]):
        for sites in sizes:
            _ring(study, Fermions(sites=sites, interaction=interaction), sites == sizes[-1])
    for interaction in scale(smoke=[CRITICAL], workstation=[1.0, 2], paper=[0.5, 1, 1.5, 2]):
        # Odd particle numbers only: a doublet's response is not linear.
        for sites in scale(smoke=[6, 10], workstation=[10, 14, 18, 22], paper=[10, 14, 18, 22, 26]):
            ring = Fermions(sites=sites, interaction=interaction)
            response = name("response", sites, interaction)
            tags = {"role": "response", "interaction": interaction}
            study.structured(response, ring, ["staggered"], [PROBE], method="ed", tags=tags)


def _ring(study: Campaign, ring: Fermions, largest: bool) -> None:
    """One size and interaction, with a training set that grows in proportion to the size."""
    scale, sites = study.by_scale, ring.sites
    critical = ring.interaction == CRITICAL

    def named(role: str) -> str:
        return name(role, sites, ring.interaction)

    labels: dict[str, Any] = {"wavefunction": True, "tags": {"interaction": ring.interaction}}
    rows = sites * scale(smoke=10, workstation=400, paper=1000)
    # Where a seam is at stake, the 99th percentile has to rest on more than a few rows.
    tests = scale(smoke=20, workstation=300 if sites % 4 else 1000, paper=10_000)
    training = study.dataset(named("states"), ring, rows, **labels)
    test = study.dataset(named("states-test"), ring, tests, **labels)

    def train(variant: str, on: list[Solved], **options: Any) -> Any:
        epochs = scale(smoke=4, workstation=None, paper=60)
        tags = {"variant": variant}
        return study.train(
            named(variant), "wavefunction", on=on, epochs=epochs, options=options, tags=tags
        )

    models = [train("symmetric", [training])]
    if study.scale == "paper" or (critical and sites % 2 == 0):
        models.append(train("plain", [training], symmetric=False, width=128))
    study.evaluate(named("fig1"), models, on=test, tags={"part": "random"})
    if not critical:
        return
    structured = study.structured(named("structured"), ring, **labels)
    # Deliberately outside the domain, as the sweep below is: `outside_domain` counts such rows.
    study.evaluate(named("fig2"), models, on=structured, tags={"part": "structured"})
    if largest:
        near = study.around(named("near-staggered"), ring, "staggered", rows // 4, **labels)
        sweep = study.structured(named("staggered"), ring, ["staggered"], SWEEP, **labels)
        cured = train("cured", [training, near])
        study.evaluate(named("cure"), [*models, cured], on=[test, sweep], tags={"part": "cure"})
