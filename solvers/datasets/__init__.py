"""The HDF5 dataset format, and users' own input files."""

from typing import TYPE_CHECKING

from solvers.runtime.lazy import exports

if TYPE_CHECKING:
    from solvers.datasets.columns import Status as Status
    from solvers.datasets.instances import read_inputs as read_inputs
    from solvers.datasets.reader import Dataset as Dataset

_MODULES = {
    "Dataset": "solvers.datasets.reader",
    "Status": "solvers.datasets.columns",
    "read_inputs": "solvers.datasets.instances",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
