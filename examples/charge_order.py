"""A step of own_instances.py: write the staggered density of every instance to order.csv."""

import sys
from pathlib import Path

import h5py
import numpy as np

with open("order.csv", "w") as table:
    print("dataset,row,staggered_density", file=table)
    for path in map(Path, sys.argv[1:]):
        with h5py.File(path) as dataset:
            density = dataset["labels/density"][:]
        signs = (-1) ** np.arange(density.shape[1])
        for row, order in enumerate((density * signs).mean(axis=1)):
            print(f"{path.stem},{row},{order}", file=table)
