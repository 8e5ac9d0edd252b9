"""The state of an unfinished training, kept beside the model that it will become."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from solvers.runtime.errors import QuenchedError, differences
from solvers.systems import Arrays
from training import model_file
from training.fitting.loop import Fit
from training.model import arrays_under, tensors_under
from training.model_file import Card
from training.networks.base import Network


def require_same(path: Path, card: Card, identity: dict[str, Any], what: str) -> None:
    """Refuse to replace or continue a file that other parameters made."""
    if changed := differences(card["identity"], identity):
        raise QuenchedError(
            f"{path} is a {what} made with other parameters ({'; '.join(changed)}): "
            "choose another --out, or delete it"
        )


class Checkpoint:
    """The members of an ensemble that are finished, and the `Fit` of the next one."""

    def __init__(self, model: Path, identity: dict[str, Any]) -> None:
        self.path, self._identity = model.with_name(model.name + ".checkpoint"), identity
        self.finished: list[dict[str, Any]] = []
        """The final `Fit.position` of each finished member."""
        self._position: dict[str, Any] | None = None
        self._arrays: Arrays = {}
        if self.path.exists():
            card = model_file.read_card(self.path, "checkpoint")
            require_same(self.path, card, identity, "checkpoint")
            self.finished, self._position = card["finished"], card["position"]
            self._arrays = model_file.read_arrays(self.path)

    def restore_finished(self, members: list[Network]) -> None:
        for index in range(len(self.finished)):
            members[index].load_state_dict(tensors_under(f"members.{index}.", self._arrays))

    def resume(self, fit: Fit) -> None:
        """Put `fit` where the saved one stopped. Later members start afresh."""
        if self._position is not None:
            fit.restore(self._position, self._arrays)
        self._position, self._arrays = None, {}

    def save(self, members: list[Network], fit: Fit) -> None:
        arrays = fit.arrays()
        for index in range(len(self.finished)):
            arrays |= arrays_under(f"members.{index}.", members[index].state_dict())
        card = {"identity": self._identity, "finished": self.finished, "position": fit.position}
        model_file.write(self.path, card, arrays, "checkpoint")
