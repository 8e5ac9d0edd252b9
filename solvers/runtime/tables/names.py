"""What the names in users' files mean."""

from __future__ import annotations

import re

UNNAMED = "arr_0"
"""The name of a file's one nameless array, which is also numpy's own in an .npz."""

_NUMBERED = re.compile(r"(.*?)_?(\d+)(\D*)")
_INDEX = re.compile(
    r"|unnamed_\d+|#|i|k|label|\w+_id|ids?|idx|index|indices|key|names?|no|nr|number|seeds?|"
    r"(row|instance|sample|reali[sz]ation|run|ring|chain|config|configuration|case|trial)s?"
    r"(_?(ids?|idx|index|indices|names?|no|number|#))?"
)
_COUNTER = re.compile(r"[njrs]|num|iter(ation)?|step|count(er)?|rep(lica)?|job|task|draw|shot|file")
_PLACE = re.compile(r"(site|bond|point|position)s?(_?(id|index|no|number))?")
_INPUTS = {
    r"jp|(j|couplings?)?_?(far|prime|nnn|['′’])(_?(j|couplings?|bonds?))?": ("far_couplings",),
    r"j|j_?ij|j_?nn|(near_)?couplings?(_strengths?)?": ("couplings",),
    r"g|gammas?|γ|h_?x|(x_|transverse_)?fields?": ("fields",),
    r"h_?z|(z_?|longitudinal_)fields?": ("z_fields",),
    r"h": ("fields", "z_fields", "potential"),
    r"t|hoppings?": ("hoppings",),
    r"v|potentials?": ("potential",),
    r"n|rho|density|densities": ("density",),
}
_LABELS = {
    r"e|e_?0|e_?gs|(total_|ground_state_)?energ(y|ies)(_?0)?": "energy",
    r"(e|energy)_?(sigma|std)|((e|energy)_?)?(std_?|standard_)?err(ors?)?": "energy_error",
}
_QUANTITY = re.compile(
    r"far|prime|field|gamma|energ|error|magneti|correl|entangle|gap|weight|temperature|^(e|de|mu|u)$"
)


def plain(name: str) -> str:
    """A name in lower case, with one underscore between its words."""
    return "_".join(re.findall(r"(?:[^\W_]|['′’#])+", name.lower()))


def numbered(name: str) -> tuple[str, int] | None:
    """The stem and the number of a plain name such as ``j_3``."""
    match = _NUMBERED.fullmatch(name)
    return (match[1] + match[3], int(match[2])) if match else None


def is_index(name: str) -> bool:
    """Whether a plain name stands for the numbers or the names of instances."""
    return bool(_INDEX.fullmatch(name))


def is_counter(name: str) -> bool:
    """Whether it can stand for the numbers of instances, but also for something else."""
    return bool(_COUNTER.fullmatch(name))


def is_place(name: str) -> bool:
    """Whether it stands for the numbers of sites or bonds."""
    return bool(_PLACE.fullmatch(name))


def inputs_meant(name: str) -> tuple[str, ...]:
    """The inputs that it can stand for."""
    return next((meant for spelling, meant in _INPUTS.items() if re.fullmatch(spelling, name)), ())


def label_meant(name: str) -> str:
    """The label that it stands for: itself, unless it is another word for one."""
    return next((it for spelling, it in _LABELS.items() if re.fullmatch(spelling, name)), name)


def is_quantity(name: str) -> bool:
    """Whether it speaks of something else than a bare table's couplings or potential."""
    other = set(inputs_meant(name)) - {"couplings", "potential"}
    return bool(other or _QUANTITY.search(label_meant(name)))


def is_known(name: str) -> bool:
    return bool(is_index(name) or is_place(name) or inputs_meant(name) or is_quantity(name))
