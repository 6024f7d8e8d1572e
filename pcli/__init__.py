"""Exact operations and queries on probabilistic circuits, with the vocabulary of the `pcli` commands."""

from functools import cache
from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING

from pcli.api import TOPICS
from pcli.runtime.errors import within_memory
from pcli.runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from pcli.api.compare import *  # noqa: F403
    from pcli.api.divergences import *  # noqa: F403
    from pcli.api.entropies import *  # noqa: F403
    from pcli.api.expectations import *  # noqa: F403
    from pcli.api.files import *  # noqa: F403
    from pcli.api.inspection import *  # noqa: F403
    from pcli.api.learning import *  # noqa: F403
    from pcli.api.leaves import *  # noqa: F403
    from pcli.api.marginals import *  # noqa: F403
    from pcli.api.operations import *  # noqa: F403
    from pcli.api.outliers import *  # noqa: F403
    from pcli.api.pictures import *  # noqa: F403
    from pcli.api.running import *  # noqa: F403
    from pcli.api.tables import *  # noqa: F403
    from pcli.api.types import *  # noqa: F403
else:
    _MODULES = {name: module for module, names in TOPICS.items() for name in names.split()}
    __all__ = sorted([*_MODULES, "__version__"])

    @cache
    def __getattr__(name: str) -> object:
        """Load a name on first use, so that a command imports only the modules that it needs."""
        if name not in _MODULES:
            raise AttributeError(f"module 'pcli' has no attribute {name!r}")
        value = getattr(import_module(_MODULES[name]), name)
        if isinstance(value, FunctionType):
            value = within_memory(value)
            value.__module__ = __name__  # where pickle will find it again
        return value

    def __dir__() -> list[str]:
        return __all__
