"""The devices by name. Each imports its library only when it is asked for."""

from collections.abc import Callable

from pcli.backends.cuda import Cuda
from pcli.backends.devices import CPU, Device
from pcli.runtime.errors import BadInput


def _compiled() -> Device:
    try:
        from pcli.backends.compiled import Compiled
    except ImportError as error:
        raise BadInput(f"--device numba needs Numba ({error}): pip install numba") from None
    return Compiled()


def _cuda() -> Device:
    try:
        import cupy

        if not cupy.cuda.runtime.getDeviceCount():
            raise RuntimeError("there are no devices")
    except ImportError:
        raise BadInput("--device cuda needs CuPy, which is not installed: pip install cupy-cuda12x") from None
    except RuntimeError as error:
        raise BadInput(f"--device cuda found no GPU that CuPy can use: {error}") from None
    return Cuda(cupy)


DEVICES: dict[str, Callable[[], Device]] = {"cpu": lambda: CPU, "numba": _compiled, "cuda": _cuda}


def find_device(name: str) -> Device:
    """Asking for a device that is not there is an error, never a reason to use another."""
    if name not in DEVICES:
        raise BadInput(f"the device is one of {', '.join(DEVICES)}, not {name!r}.")
    return DEVICES[name]()
