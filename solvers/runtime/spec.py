"""The base of validated, frozen descriptions."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from solvers.runtime.errors import QuenchedError, unknown


class Spec(BaseModel):
    """A frozen record that refuses NaN and unknown keys, with one-line errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            problem = min(error.errors(), key=lambda found: found["type"] == "missing")
            owner = type(self).__name__
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                raise unknown(f"{owner} setting", key, type(self).model_fields) from None
            if problem["type"] == "missing":
                raise QuenchedError(f"{owner} needs a value for {key}") from None
            reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            subject = f"{key} = {problem['input']!r} " if key else ""
            raise QuenchedError(f"{owner}: {subject}{reason}") from None
