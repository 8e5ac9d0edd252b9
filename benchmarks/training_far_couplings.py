"""Setups 4 and 5 with more exact labels than the workstation run of scalable-networks affords.

    quenched run benchmarks/training_far_couplings.py --out RUN

Run again, it resumes where it stopped.
"""

from campaign import Campaign
from solvers import Ising

study = Campaign("far-couplings", seed=7)
counts = study.by_scale(smoke=[20, 40], workstation=[1000, 3000, 10_000, 30_000], paper=[100_000])
epochs = study.by_scale(smoke=1, workstation=60, paper=60)

for setup, sites in ((4, 22), (5, 21)):
    system = Ising.setup(setup, study.by_scale(smoke=7, workstation=sites, paper=sites))
    data = study.dataset(f"setup-{setup}", system, max(counts))
    test = study.dataset(f"setup-{setup}-test", system, min(1000, *counts))
    for network in ("global-average", "periodic"):
        name = f"setup-{setup}-{network}"
        curve = study.learning_curve(name, on=data, rows=counts, network=network, epochs=epochs)
        study.evaluate(f"{name}-scores", curve, on=test)

if __name__ == "__main__":
    study.main()
