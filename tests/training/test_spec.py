import sys

import pytest

from solvers import Fermions, Ising, QuenchedError, Speckle
from tests.support.commands import mpirun
from training.spec import Training

RING = Ising.setup(2, 10)


@pytest.mark.parametrize(
    ("settings", "systems", "message"),
    [
        ({"network": "global_average"}, [RING], "did you mean 'global-average'"),
        ({"network": "dense"}, [Fermions(sites=6, interaction=1)], "not for fermions"),
        ({"network": "dense"}, [RING, Ising.setup(2, 12)], "one size only"),
        ({}, [RING, Ising.setup(1, 10)], "field: 0.36792, not 0.5"),
        ({"options": {"chanels": 3}}, [RING], "did you mean 'channels'"),
        ({"options": {"depth": 0}}, [RING], "depth = 0"),
        ({"freeze_convolutions": True}, [RING], "--init"),
        ({"rows": [1, 2, 3]}, [RING, RING], "3 numbers for 2 datasets"),
        ({"learning_rate": float("nan")}, [RING], "learning_rate"),
        ({}, [], "at least one dataset"),
    ],
)
def test_impossible_trainings_are_refused_before_they_start(settings, systems, message):
    with pytest.raises(QuenchedError, match=message):
        Training(**settings).check(systems)


@pytest.mark.parametrize(
    ("settings", "system", "message"),
    [
        ({"network": "dense"}, RING, "keeps its model's network: periodic, not dense"),
        ({"options": {"channels": 5}}, RING, "keeps its model's channels: 8, not 5"),
        ({"ensemble": 3}, RING, "keeps its model's ensemble"),
        ({}, Ising.setup(3, 10), "cannot be transferred"),
        ({}, Speckle(length=5), "cannot be transferred"),
    ],
)
def test_transfer_keeps_the_architecture(settings, system, message):
    with pytest.raises(QuenchedError, match=message):
        Training(**settings).check([system], Training(), [RING])


def test_cycles_must_reach_every_dataset():
    with pytest.raises(QuenchedError, match="never reach"):
        Training(cycle=5, epochs=5).settled([RING, RING], [100, 100])


def test_ranks_go_to_heavy_rows_and_not_to_many_weights():
    assert Training(network="global-max").useful_ranks([Speckle(length=80)], [10_000]) > 2
    pairs = Training(network="correlator", epochs=100)
    assert pairs.useful_ranks([Fermions(sites=100, interaction=2)], [10_000]) == 1


@pytest.mark.parametrize(("sites", "measured"), [(50, 0.52e9), (70, 0.96e9), (100, 3.0e9)])
def test_memory_request_covers_the_weights(sites, measured):
    ring = Fermions(sites=sites, interaction=2)
    assert measured < Training(network="correlator").memory([ring], [72]) < 2 * measured


def test_planning_needs_no_torch():
    code = (
        "import sys, solvers, training.model_file; from training import Training;"
        "assert Training().seconds([solvers.Ising.setup(1, 9)], [99]) > 0;"
        "assert 'torch' not in sys.modules"
    )
    mpirun(0, sys.executable, "-c", code)
