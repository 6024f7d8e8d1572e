"""The devices by name. Each imports its library only when it is asked for."""

from collections.abc import Callable
from importlib.util import find_spec

from pcli.backends.devices import CPU, Device
from pcli.runtime.errors import BadInput
from pcli.runtime.extras import loading
from pcli.runtime.notes import note

START_UP_SECONDS = 1.0  # about twice what it takes to import Numba and load kernels that are on disk


def _compiled() -> Device:
    with loading("Numba", "--device numba", install="numba"):
        import numba  # noqa: F401

        from pcli.backends.compiled.device import Compiled

        return Compiled()


def _compiled_if_possible() -> Device:
    if find_spec("numba") is None:
        return CPU
    try:
        return _compiled()
    except BadInput as broken:
        note(f"running without compiled kernels. {broken}")
        return CPU


def _cuda() -> Device:
    with loading("CuPy", "--device cuda", install="cupy-cuda12x"):
        import cupy

        try:
            if not cupy.cuda.runtime.getDeviceCount():
                raise RuntimeError("there are no devices")
        except RuntimeError as error:
            raise BadInput(f"--device cuda found no GPU that CuPy can use: {error}") from None
        from pcli.backends.cuda.self_test import tested_device

        return tested_device(cupy)  # the compiler is loaded only now


DEVICES: dict[str, Callable[[], Device]] = {"cpu": lambda: CPU, "numba": _compiled, "cuda": _cuda}


def find_device(name: str | None, work: float = 0.0) -> Device:
    """Asking for a device that is not there is an error, never a reason to use another.

    Without a name it is Numba, if that is installed and the job repays its start-up, and else numpy. `work` is about
    how many seconds numpy would take on one core. The caller reckons it from the sizes of its inputs alone, never
    from a clock or the number of threads, since the devices round differently and the bytes must repeat.
    """
    if name is None:
        return _compiled_if_possible() if work >= START_UP_SECONDS else CPU
    if name not in DEVICES:
        raise BadInput(f"the device is one of {', '.join(DEVICES)}, not {name!r}.")
    return DEVICES[name]()
