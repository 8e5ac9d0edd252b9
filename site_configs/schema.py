"""What a site file may say."""

import difflib
import re
import shlex
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from site_configs.units import MEGABYTE, parse_duration, parse_memory

Kind = Literal["solver", "training"]
KINDS: tuple[Kind, ...] = ("solver", "training")


class SiteError(Exception):
    """A site that cannot be found, read or used. The message is one line, for the user."""

    exit_code = 2


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"expected {expected}")
        return text

    return AfterValidator(check)


def _whole_number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _pair(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("write them as [first, last]")
    return value


def _as_lines(value: object) -> object:
    return [value] if isinstance(value, str) else value


Count = Annotated[int, Field(strict=True, ge=1)]
Number = Annotated[int, Field(strict=True, ge=0)]
Port = Annotated[int, Field(strict=True, ge=1024, le=65535)]
Duration = Annotated[float, Field(gt=0), BeforeValidator(parse_duration)]
Memory = Annotated[int, Field(ge=MEGABYTE), BeforeValidator(parse_memory)]
# These land in #SBATCH lines, which have no reliable way to quote a space or a line break.
Word = Annotated[
    str,
    BeforeValidator(_whole_number_as_text),
    _matching(r"[\w.,:@+&|*/\[\]()-]+", "a name without spaces, quotes or $"),
]
Option = Annotated[str, _matching(r"-[^\r\n\0]+", 'one option on one line, like "--mail-type=END"')]
Variable = Annotated[str, _matching(r"[A-Za-z_][A-Za-z0-9_]*", "the name of a variable")]
Text = Annotated[str, BeforeValidator(_whole_number_as_text), _matching(r"[^\0]*", "text")]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Resources(_Table):
    """What one kind of job runs on. A block is one SLURM job that many tasks share."""

    account: Word | None = None
    partition: Word | None = None
    qos: Word | None = None
    constraint: Word | None = None
    reservation: Word | None = None
    cluster: Word | None = None
    walltime: Duration = 3600.0
    nodes_per_block: Count = 1
    max_blocks: Count = 1
    cores_per_node: Count | None = None
    memory_per_node: Memory | None = None
    memory_per_cpu: Memory | None = None
    request_memory: Annotated[bool, Field(strict=True)] = True
    gpus_per_node: Number = 0
    threads_per_rank: Count = 1
    sbatch_options: Annotated[tuple[Option, ...], BeforeValidator(_as_lines)] = ()
    setup: Annotated[tuple[Text, ...], BeforeValidator(_as_lines)] = ()
    environment: dict[Variable, Text] = {}

    def with_defaults(self, environment: Mapping[str, str]) -> "Resources":
        """With SLURM's variables for the keys that are not set, and keys for `sbatch_options`.

        An option that stands for a key also has to size the blocks, and to find their jobs.
        """
        fields = self.model_dump(include=set(_VARIABLES.values()), exclude_none=True)
        for variable, key in _VARIABLES.items():
            if environment.get(variable):
                fields.setdefault(key, environment[variable])
        for flag, value in (pair for line in self.sbatch_options for pair in _options_in(line)):
            if flag in _OPTIONS and value != "0":  # which asks for all of a node's memory
                fields[_OPTIONS[flag]] = value + "M" * ("mem" in flag and value.isdigit())
            if flag in ("--mem", "--mem-per-cpu", "--mem-per-gpu"):
                fields["request_memory"] = False
        try:
            checked = Resources(**fields)
        except ValidationError as error:
            raise SiteError(f"sbatch_options or SBATCH_*: {_describe(error, {})}") from None
        return self.model_copy(update={key: getattr(checked, key) for key in fields})


def _options_in(line: str) -> Iterator[tuple[str, str]]:
    """The flags and values of an #SBATCH line, which may hold several, quotes and a comment."""
    try:
        words = shlex.split(line, comments=True)
    except ValueError as error:
        raise SiteError(f"sbatch_options: {line!r}: {str(error).lower()}") from None
    for word, following in pairwise([*words, ""]):
        if given := re.fullmatch(r"(--[\w-]+|-\w)=?(.*)", word):
            yield given[1], given[2] or following


_VARIABLES = {
    **{f"SBATCH_{key.upper()}": key for key in ("account", "partition", "qos", "constraint")},
    **dict.fromkeys(("SBATCH_CLUSTERS", "SLURM_CLUSTERS"), "cluster"),
    "SBATCH_RESERVATION": "reservation",
}
_OPTIONS = {
    **dict.fromkeys(("--partition", "-p"), "partition"),
    **dict.fromkeys(("--clusters", "--cluster", "-M"), "cluster"),
    "--mem": "memory_per_node",
    "--mem-per-cpu": "memory_per_cpu",
}


class Site(_Table):
    """A machine. In the file, keys of `Resources` at the top level hold for both kinds of job."""

    name: str
    scheduler: Literal["local", "slurm", "allocation"]
    launcher: Literal["srun", "mpiexec"]
    mpi: Word | None = None
    launcher_options: Annotated[tuple[Text, ...], BeforeValidator(_as_lines)] = ()
    placement: Literal["pack", "spread"] = "pack"
    interface: Word | None = None
    address: Word | None = None
    ports: Annotated[tuple[Port, Port], BeforeValidator(_pair)] = (54000, 55000)
    monitoring: Annotated[bool, Field(strict=True)] = False
    requires: Annotated[tuple[Variable, ...], BeforeValidator(_as_lines)] = ()
    parsl_config: Path | None = None
    numba_cache: Path | None = None
    retries: Number = 2
    restarts: Count = 10
    stall: Duration = 1800.0
    checkpoint_time: Duration = 120.0
    idle_time: Duration = 60.0
    poll_time: Duration = 30.0
    solver: Resources
    training: Resources

    def resources(self, kind: Kind) -> Resources:
        return self.solver if kind == "solver" else self.training

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.interface and self.address:
            raise ValueError("give interface or address, not both")
        if self.ports[0] > self.ports[1]:
            raise ValueError("ports must be [first, last], with the lower one first")
        if self.scheduler == "local" and self.launcher == "srun" and not self.parsl_config:
            raise ValueError('launcher = "srun" needs scheduler = "slurm" or "allocation"')
        for resources in (self.solver, self.training):
            if resources.threads_per_rank > (resources.cores_per_node or float("inf")):
                raise ValueError("threads_per_rank is more than cores_per_node")
            if resources.memory_per_node and resources.memory_per_cpu:
                raise ValueError("give memory_per_node or memory_per_cpu, not both")
            unused = sorted(resources.model_fields_set & _BATCH_KEYS)
            if unused and self.scheduler != "slurm":
                raise ValueError(f'{", ".join(unused)} only applies with scheduler = "slurm"')
        if self.scheduler != "slurm":
            for key in ("cores_per_node", "memory_per_node"):
                if getattr(self.solver, key) != getattr(self.training, key):
                    raise ValueError(f"both kinds of job share the nodes: put {key} at the top")
        return self


_BATCH_KEYS = {
    "account",
    "partition",
    "qos",
    "constraint",
    "reservation",
    "cluster",
    "memory_per_cpu",
    "request_memory",
    "walltime",
    "nodes_per_block",
    "max_blocks",
    "sbatch_options",
}
_MEMORY_KEYS = {"memory_per_node", "memory_per_cpu"}
_SITE_KEYS = set(Site.model_fields) - {"name"}
_RESOURCE_KEYS = set(Resources.model_fields)


def _check_keys(table: dict[str, Any], valid: set[str], where: str = "") -> None:
    for key in sorted(table.keys() - valid):
        if key in _SITE_KEYS:
            raise ValueError(f"{key} is not allowed{where}: move it above the first [table]")
        nearest = difflib.get_close_matches(key.lower(), valid, n=1, cutoff=0)[0]
        raise ValueError(f"unknown key {key!r}{where}; did you mean {nearest!r}?")
    environment = table.get("environment", {})
    if not isinstance(environment, dict):
        raise ValueError(f'environment{where} must be a table of NAME = "value"')
    # TOML puts every line below [environment] into it, and a lost partition would go unnoticed.
    for key in sorted(environment.keys() & (_SITE_KEYS | _RESOURCE_KEYS)):
        raise ValueError(f"{key} is under [environment]: move it above that line")


def _describe(error: ValidationError, table: dict[str, Any]) -> str:
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ")
    path = [str(part) for part in first["loc"] if isinstance(part, str) and part != "[key]"]
    if not path:
        return message
    if path[0] in KINDS and path[1] not in table.get(path[0], {}):
        del path[0]
    return f"{'.'.join(path)} = {first['input']!r}: {message[0].lower()}{message[1:]}"


def site_from(table: dict[str, Any], name: str) -> Site:
    """Validate the contents of a site file. Raises ValueError with the first fault."""
    _check_keys(table, _SITE_KEYS | _RESOURCE_KEYS)
    if "scheduler" not in table:
        raise ValueError('scheduler is missing: add scheduler = "slurm", "allocation" or "local"')
    fields = {key: table[key] for key in table.keys() & _SITE_KEYS}
    fields["scheduler"] = str(table["scheduler"]).lower()
    fields.setdefault("launcher", "mpiexec" if fields["scheduler"] == "local" else "srun")
    shared = {key: table[key] for key in table.keys() & _RESOURCE_KEYS}
    for kind in KINDS:
        own = table.get(kind, {})
        if not isinstance(own, dict):
            raise ValueError(f"{kind} must be a table: write [{kind}] above its keys")
        _check_keys(own, _RESOURCE_KEYS, f" in [{kind}]")
        environment = shared.get("environment", {}) | own.get("environment", {})
        replaced = _MEMORY_KEYS if own.keys() & _MEMORY_KEYS else set()
        kept = {key: value for key, value in shared.items() if key not in replaced}
        fields[kind] = kept | own | {"environment": environment}
    try:
        return Site(name=name, **fields)
    except ValidationError as error:
        raise ValueError(_describe(error, table)) from None
