import os

from hypothesis import HealthCheck, settings

from solvers.runtime.mpi import one_thread_per_rank
from tests.support.commands import SHARED_MACHINE

pytest_plugins = ["tests.support.ranks"]

one_thread_per_rank()
os.environ.update(SHARED_MACHINE | dict(os.environ))

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
