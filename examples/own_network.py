"""A disorder distribution and a torch network of your own, each on two ranks where there are two.

quenched run examples/own_network.py
"""

from pathlib import Path

from campaign import Campaign
from solvers import Ising

here = Path(__file__).parent
study = Campaign("own-network", seed=1)


def ring(sites):
    return Ising(sites=sites, field=0.5, distribution=f"{here}/diluted.py:draw")


small = study.dataset("small", ring(12), samples=2_000, ranks=2)
large = study.dataset("large", ring(60), samples=200, ranks=2)
model = study.train(
    "bond-sum",
    network="bond_sum.py:BondSum",
    options={"filters": 16},
    on=small,
    epochs=15,
    batch_size=200,
    learning_rate=0.02,
    ranks=2,
)
study.extrapolate("to-60", model, on=large)

if __name__ == "__main__":
    study.main()
