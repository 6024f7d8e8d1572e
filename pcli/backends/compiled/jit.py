"""How kernels are compiled: without the interpreter's lock, and once for each install, since they are kept on disk."""

# mypy: allow-untyped-calls

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending
import numpy as np
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# A kernel holds copies of its helpers and constants, and the layers let it take them only from these packages.
SOURCES = ("backends", "arrays", "runtime")

_numba: Any = numba  # its annotations lack some options, and keep the context among an intrinsic's arguments
# Makes a function for kernels from one that takes its arguments' types, and gives a signature and what writes its code.
intrinsic: Callable[[Any], Any] = _numba.extending.intrinsic


def require_compiler() -> None:
    """Kernels cannot run as plain Python."""
    if _numba.config.DISABLE_JIT:
        raise RuntimeError("NUMBA_DISABLE_JIT turns its compiler off")


def kernel(function: Function, reorder: bool = False, allocates: bool = True) -> Function:
    """Compiled at its first call with each set of types. Division by zero gives inf or nan, as in numpy.

    A product and a sum may be rounded as one. Nothing else is rearranged, so infinities and nans keep their meaning.
    """
    liberties = {"contract", "reassoc"} if reorder else {"contract"}
    options = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates}
    compiled = _numba.njit(error_model="numpy", fastmath=liberties, **options)(function)
    with suppress(RuntimeError, OSError):  # no folder can be written, so each process compiles for itself
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def reordering_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be taken in another order, which a loop needs to add up on vectors."""
    return kernel(function, reorder=True)


def borrowing_kernel(function: Function) -> Function:
    """A `kernel` that makes no arrays, and so counts no references to them, nor do its helpers.

    Numba otherwise counts one for each array that a helper is handed, by an atomic step that threads contend for.
    """
    return kernel(function, allocates=False)


def inline(function: Function) -> Function:
    """A helper that only kernels call. It becomes part of them, and so of their files."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _numba.njit(error_model="numpy", fastmath={"contract"}, **options)(function))


class _Cache(FunctionCache):
    """Numba finds the folder: NUMBA_CACHE_DIR, else beside the source, else the user's cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        own_source = Path(function.__code__.co_filename).read_bytes()
        stamp = hashlib.sha256(_install() + own_source).digest()
        self._cache_file = _Files(Path(self.cache_path), f"{function.__module__}.{function.__name__}", stamp)  # type: ignore[assignment]

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next process's time
            super().save_overload(sig, data)


class _Files:
    """One file for each set of types, CPU and versions, which is replaced whole.

    Numba's own store numbers its files in an index, where two processes can give one number to different code. It
    also looks for changes only in the kernel's own source file.
    """

    def __init__(self, folder: Path, name: str, stamp: bytes) -> None:
        self.folder = folder
        self.name = name
        self.stamp = stamp

    def _path(self, key: Any) -> Path:
        types, cpu, _ = key
        versions = (sys.implementation.cache_tag, numba.__version__, np.__version__, _numba.config.BOUNDSCHECK)
        variant = hashlib.sha256(f"{types} {cpu} {versions}".encode()).hexdigest()
        return self.folder / f"{self.name}.{variant[:24]}.nbc"

    def _seal(self, code: bytes) -> bytes:
        """It fits neither stale code nor damaged code."""
        return hashlib.sha256(self.stamp + code).digest()

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        seal, code = content[: len(self.stamp)], content[len(self.stamp) :]
        return pickle.loads(code) if seal == self._seal(code) else None

    def save(self, key: Any, compiled: Any) -> None:
        code = numba.core.serialize.dumps(compiled)
        draft = self.folder / f"{uuid.uuid4().hex}.tmp"
        try:
            draft.write_bytes(self._seal(code) + code)
            os.replace(draft, self._path(key))
        finally:
            draft.unlink(missing_ok=True)


@cache
def _install() -> bytes:
    """A digest of all the source that compiled code may hold."""
    digest = hashlib.sha256()
    root = Path(__file__).parents[2]
    for package in SOURCES:
        for path in sorted((root / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.digest()
