"""Exact labels, size-independent networks and campaigns for disordered quantum systems.

Every public name of `solvers`, `training` and `campaign` is here, and is imported when first used.
"""

from typing import TYPE_CHECKING

import campaign
import solvers
import training
from solvers.runtime.lazy import exports

if TYPE_CHECKING:
    from campaign import *  # noqa: F403
    from solvers import *  # noqa: F403
    from training import *  # noqa: F403

_MODULES = {
    name: package.__name__ for package in (solvers, training, campaign) for name in package.__all__
}
__all__ = sorted(_MODULES)
__getattr__ = exports(__name__, _MODULES)


def __dir__() -> list[str]:
    return __all__
