"""Learn the energies of short random Ising rings, and predict those of rings fifty times longer.

The labels come from the free-fermion solution, so this runs without MPI, PETSc or Horovod.
"""

from campaign import Campaign
from solvers import Ising

study = Campaign("quickstart", seed=1)
samples = study.by_scale(smoke=400, workstation=6_000, paper=50_000)
tests = study.by_scale(smoke=50, workstation=500, paper=10_000)
epochs = study.by_scale(smoke=3, workstation=20, paper=60)

small = study.dataset("small", Ising.setup(1, sites=20), samples)
few = study.dataset("few", Ising.setup(1, sites=100), samples=100)
unseen = [study.dataset(f"test-{n}", Ising.setup(1, sites=n), tests) for n in (20, 100, 1000)]

base = study.train("base", network="periodic", on=small, epochs=epochs)
tuned = study.transfer("tuned", base, on=few, epochs=4 * epochs)
study.extrapolate("to-1000", [base, tuned], on=unseen)

if __name__ == "__main__":
    study.main()
