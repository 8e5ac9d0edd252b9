"""Setup 4 with more exact labels than the workstation run of scalable-networks affords.

    quenched run benchmarks/training_far_couplings.py --out RUN

Run again, it resumes where it stopped.
"""

from campaign import Campaign
from solvers import Ising

study = Campaign("far-couplings", seed=7)
counts = study.by_scale(smoke=[20, 40], workstation=[1000, 3000, 10_000, 30_000], paper=[100_000])
epochs = study.by_scale(smoke=1, workstation=60, paper=60)

system = Ising.setup(4, study.by_scale(smoke=7, workstation=22, paper=22))
data = study.dataset("rings", system, max(counts))
test = study.dataset("test", system, min(1000, *counts))
for network in ("global-average", "periodic"):
    curve = study.learning_curve(network, on=data, rows=counts, network=network, epochs=epochs)
    study.evaluate(f"{network}-scores", curve, on=test)

if __name__ == "__main__":
    study.main()
