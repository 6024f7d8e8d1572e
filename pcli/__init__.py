"""Exact operations and queries on probabilistic circuits, with the vocabulary of the `pcli` commands."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcli.api import *  # noqa: F403
else:
    # Loaded on first use, so that a command imports only the modules that it needs.
    def __getattr__(name: str) -> object:
        api = import_module("pcli.api")
        if name != "__all__" and name not in api.__all__:
            raise AttributeError(f"module 'pcli' has no attribute {name!r}")
        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted(__getattr__("__all__"))
