"""The command ``doctor``."""

from pathlib import Path
from typing import Annotated

import typer


def doctor(
    site: Annotated[str, typer.Option(metavar="NAME|FILE", help="The site to check.")] = "local",
    scratch: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to work. The nodes must share it.")
    ] = Path("."),
) -> None:
    """Run a tiny job on a site, and check MPI, parallel HDF5, SLEPc and Horovod across nodes."""
    from quenched.doctor import examine

    try:
        healthy = examine(site, scratch)
    except KeyboardInterrupt as stop:
        raise SystemExit(128 + getattr(stop, "signum", 2)) from None
    raise SystemExit(0 if healthy else 1)
