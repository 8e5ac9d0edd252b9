import os

from hypothesis import HealthCheck, settings

from solvers.runtime.mpi import one_thread_per_rank

pytest_plugins = ["tests.support.ranks"]

one_thread_per_rank()
# Tests run more ranks than there are cores, where MPICH's busy waiting would starve them.
os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
