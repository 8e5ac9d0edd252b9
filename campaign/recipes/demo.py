"""From exact diagonalisation of small rings to a ring of 50 spins, checked against QMC.

The system is the Ising ring with random first- and second-neighbour couplings (setup 3), which
has no free-fermion solution. Stages ask for two ranks to show each kind of parallel work: rows
dealt to ranks, one instance or one population shared by ranks, and a Horovod training.
"""

from campaign import Campaign
from solvers import Ising

study = Campaign("demo", seed=1)
scale = study.by_scale
epochs = scale(smoke=3, workstation=10, paper=60)


def ring(sites: int) -> Ising:
    return Ising.setup(3, sites)


small = study.dataset(
    "small", ring(14), scale(smoke=300, workstation=6_000, paper=50_000), method="ed", ranks=2
)
few = study.dataset("few", ring(18), scale(smoke=20, workstation=300, paper=2_000), method="ed")
unseen = [
    study.dataset("test-14", ring(14), scale(smoke=20, workstation=300, paper=5_000), method="ed"),
    study.dataset(
        "test-21",
        ring(21),
        scale(smoke=3, workstation=40, paper=1_000),
        method="ed",
        ranks_per_instance=2,
    ),
    study.dataset(
        "test-50",
        ring(50),
        scale(smoke=3, workstation=30, paper=500),
        method="qmc",
        tolerance=scale(smoke=1e-3, workstation=1e-5, paper=1e-6),
        ranks_per_instance=2,
    ),
]

# Large batches give each rank enough work between two exchanges of gradients.
base = study.train("base", network="periodic", on=small, ranks=2, epochs=epochs, batch_size=256)
tuned = study.transfer("tuned", base, on=few, epochs=4 * epochs)
study.extrapolate("to-50", [base, tuned], on=unseen)

if __name__ == "__main__":
    study.main()
