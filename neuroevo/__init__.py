"""Evolve neural controllers on Gymnasium envs, and compare them fairly with deep RL."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neuroevo.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # NumPy, Numba and Gymnasium load on first use, so that `neuroevo --help` answers at once.
    if (
        name == "__all__"
        or name[:1].isupper()
        or name in ("agent_class", "compare", "evaluate", "load", "pretrained", "run_success_tests")
        or name in ("draw", "plot", "watch")
    ):
        api = importlib.import_module("neuroevo.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'neuroevo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
