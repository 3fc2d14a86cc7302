"""Online restricted Boltzmann machines that watch sensors on the device."""

from importlib import import_module
from typing import Any

# Looked up on first use, so that importing the package loads no Numba.
_HOMES = {
    "Action": "models.encoder",
    "Classifier": "models.classifier",
    "InputError": "errors",
    "Monitor": "models.monitor",
    "OSELM": "models.oselm",
    "OnlineRBM": "models.rbm",
    "Stack": "models.stack",
    "imbalance_factor": "models.measures",
    "load": "models.loading",
    "merge": "models.merging",
    "measure": "models.measures",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
