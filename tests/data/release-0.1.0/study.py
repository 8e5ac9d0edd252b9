"""The campaign whose run, made by release 0.1.0, lies beside this file."""

import numpy as np

from campaign import Campaign
from solvers import Fermions, Ising, Speckle

study = Campaign("stored", seed=3)
rings = study.dataset("rings", Ising.setup(1, sites=6), 40)
larger = study.dataset("larger", Ising.setup(1, sites=9), 4)
study.dataset("far", Ising.setup(5, sites=9), 2)
study.dataset("qmc", Ising.setup(3, sites=6), 2, method="qmc", tolerance=1e-3)
study.dataset("dmrg", Ising.setup(3, sites=8), 2, method="dmrg")
study.dataset("given", Ising(sites=5, field=0.7), inputs=np.arange(10).reshape(2, 5) / 8)
study.dataset("speckle", Speckle(length=2), 2, wavefunction=True)
study.dataset("fermions", Fermions(sites=7, interaction=2, disorder=0.3), 2, wavefunction=True)
study.dataset("fermion-dmrg", Fermions(sites=8, interaction=1), 1, method="dmrg")
study.structured("structured", Fermions(sites=6, interaction=1), ["staggered", "ramp"])
model = study.train("model", on=rings, epochs=2)
study.extrapolate("to-9", model, on=larger)
