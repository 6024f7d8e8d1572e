"""Importing optional libraries, and telling one that is absent from one that is broken."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pcli.runtime.errors import BadInput, PcliError


@contextmanager
def loading(library: str, purpose: str, install: str, modules: Sequence[str] = ()) -> Iterator[None]:
    """Around a library's imports. `install` is its name for pip, and `modules` default to its name in lower case."""
    try:
        yield
    except (PcliError, MemoryError):
        raise
    except Exception as error:  # a library that does not suit its numpy or its driver can raise anything
        if isinstance(error, ModuleNotFoundError) and error.name in (modules or [library.lower()]):
            raise BadInput(f"{purpose} needs {library}, which is not installed: pip install {install}") from None
        reason = f"{type(error).__name__}: {str(error).strip()}"
        raise BadInput(f"{purpose} needs {library}, which is installed but fails to load: {reason}") from error
