"""Networks that learn the solvers' labels: training, saved models, evaluation and prediction."""

from typing import TYPE_CHECKING

from solvers.runtime.lazy import exports

if TYPE_CHECKING:
    from training.evaluation import evaluate as evaluate
    from training.model import Model as Model
    from training.networks.base import Network as Network
    from training.prediction import predict as predict
    from training.spec import Training as Training
    from training.trainer import train as train

_MODULES = {
    "Model": "training.model",
    "Network": "training.networks.base",
    "Training": "training.spec",
    "evaluate": "training.evaluation",
    "predict": "training.prediction",
    "train": "training.trainer",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
