"""Label fermions in potentials of your own, with their wave functions, and analyse the labels.

quenched run examples/own_instances.py
"""

import numpy as np

from campaign import Campaign
from solvers import Fermions

study = Campaign("own-instances")
ring = Fermions(sites=6, interaction=2.0)

# A quasi-periodic potential at twenty phases. A file's name would do in place of the array.
phases = np.linspace(0, 2 * np.pi, 20, endpoint=False)[:, None]
potential = 0.5 * np.cos(np.pi * (np.sqrt(5) - 1) * np.arange(ring.sites) + phases)
quasi = study.dataset("quasi-periodic", ring, inputs={"potential": potential}, wavefunction=True)
staggered = study.structured("staggered", ring, ["staggered"], amplitudes=[0.1, 0.5, 2.0])

study.command("order", ["python", "charge_order.py", quasi, staggered], outputs=["order.csv"])

if __name__ == "__main__":
    study.main()
