"""The stages as Parsl apps, beside an app of your own.

python examples/parsl_script.py [SITE]
"""

import sys

import parsl

import launch
from campaign import apps
from solvers import Ising


@parsl.python_app
def verdict(scores):
    return f"R² = {scores[0]['r2']:.4f} at N = {scores[0]['size']}"


site = sys.argv[1] if sys.argv[1:] else "local"
with parsl.load(launch.parsl_config(site)):
    small = apps.solve(Ising.setup(1, sites=12), samples=500, seed=1, out="runs/apps/small.h5")
    large = apps.solve(Ising.setup(1, sites=60), samples=100, seed=2, out="runs/apps/large.h5")
    model = apps.train(small, epochs=5, out="runs/apps/model.safetensors")
    print(verdict(apps.evaluate(model, large, out="runs/apps/scores.json")).result())
