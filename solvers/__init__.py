"""Disordered quantum systems, their exact solvers and their datasets."""

from typing import TYPE_CHECKING

from solvers.runtime.lazy import exports

if TYPE_CHECKING:
    from solvers.checking import check as check
    from solvers.datasets.importing import import_dataset as import_dataset
    from solvers.datasets.merging import merge as merge
    from solvers.datasets.reader import Dataset as Dataset
    from solvers.driver import solve as solve
    from solvers.runtime.errors import QuenchedError as QuenchedError
    from solvers.systems import Fermions as Fermions
    from solvers.systems import Heisenberg as Heisenberg
    from solvers.systems import Ising as Ising
    from solvers.systems import Lattice as Lattice
    from solvers.systems import Speckle as Speckle
    from solvers.systems import structured_potential as structured_potential

_MODULES = {
    "Dataset": "solvers.datasets.reader",
    "Fermions": "solvers.systems",
    "Heisenberg": "solvers.systems",
    "Ising": "solvers.systems",
    "Lattice": "solvers.systems",
    "QuenchedError": "solvers.runtime.errors",
    "Speckle": "solvers.systems",
    "check": "solvers.checking",
    "import_dataset": "solvers.datasets.importing",
    "merge": "solvers.datasets.merging",
    "solve": "solvers.driver",
    "structured_potential": "solvers.systems",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
