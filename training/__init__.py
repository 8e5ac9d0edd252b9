"""Networks that learn the solvers' labels: training, saved models, evaluation and prediction."""

from typing import TYPE_CHECKING

from solvers.runtime.lazy import exports

if TYPE_CHECKING:
    from training.baselines import baseline_errors as baseline_errors
    from training.evaluation import evaluate as evaluate
    from training.fitting.trainer import train as train
    from training.luttinger import bethe_parameter as bethe_parameter
    from training.luttinger import fit_luttinger as fit_luttinger
    from training.model import Model as Model
    from training.networks.base import Network as Network
    from training.prediction import OutsideDomainWarning as OutsideDomainWarning
    from training.prediction import predict as predict
    from training.spec import Training as Training

_MODULES = {
    "Model": "training.model",
    "Network": "training.networks.base",
    "OutsideDomainWarning": "training.prediction",
    "Training": "training.spec",
    "baseline_errors": "training.baselines",
    "bethe_parameter": "training.luttinger",
    "evaluate": "training.evaluation",
    "fit_luttinger": "training.luttinger",
    "predict": "training.prediction",
    "train": "training.fitting.trainer",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
