"""The campaign whose run by release 0.1.0 was killed halfway, and lies beside this file."""

from campaign import Campaign
from solvers import Ising

study = Campaign("unfinished", seed=3)
rings = study.dataset("rings", Ising.setup(1, sites=6), 200)
larger = study.dataset("larger", Ising.setup(3, sites=18), 100, method="ed")
model = study.train("model", on=rings, epochs=120)
study.extrapolate("to-9", model, on=study.dataset("test", Ising.setup(1, sites=9), 4))
study.command("gated", ["sh", "-c", "test -e ../../go || exit 2"], inputs=[rings])
