"""The options of exact diagonalisation, which are the same for every system."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field, field_validator

from solvers.method import Method

DENSE_STATES = 128
"""Up to this dimension LAPACK is quicker than any iteration, and needs no PETSc."""
GAPS = frozenset({"gap", "even_gap"})
"""The observables that need other levels, and no state."""


class Ed(Method):
    name: ClassVar[str] = "ed"
    exact: ClassVar[bool] = True
    distributed: ClassVar[bool] = True
    limits: ClassVar[frozenset[str]] = frozenset({"max_iterations", "petsc", "assembled"})

    max_iterations: int = Field(default=1000, ge=1, le=10**9)
    """The most iterations of SLEPc for one eigenvector."""
    petsc: str = ""
    """Options for PETSc and SLEPc, written as in PETSC_OPTIONS."""
    assembled: bool = False
    """Whether to store H as an AIJ matrix, for solvers that need its entries."""

    @field_validator("petsc")
    @classmethod
    def _check(cls, text: str) -> str:
        if text.strip()[:1] not in ("", "-"):
            raise ValueError(f"petsc must read like '-eps_type gd', not {text!r}")
        return text
