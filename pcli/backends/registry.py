"""The devices by name. Each imports its library only when it is asked for."""

from collections.abc import Callable

from pcli.backends.cuda import Cuda
from pcli.backends.devices import CPU, Device
from pcli.runtime.errors import BadInput
from pcli.runtime.extras import loading


def _compiled() -> Device:
    with loading("Numba", "--device numba", install="numba"):
        from pcli.backends.compiled import Compiled
    return Compiled()


def _cuda() -> Device:
    with loading("CuPy", "--device cuda", install="cupy-cuda12x"):
        import cupy

        try:
            if not cupy.cuda.runtime.getDeviceCount():
                raise RuntimeError("there are no devices")
        except RuntimeError as error:
            raise BadInput(f"--device cuda found no GPU that CuPy can use: {error}") from None
        # CuPy loads its compiler and its BLAS only when they are first used.
        square = cupy.zeros((2, 2), "float32") + 1
        cupy.asnumpy(square @ square)
    return Cuda(cupy)


DEVICES: dict[str, Callable[[], Device]] = {"cpu": lambda: CPU, "numba": _compiled, "cuda": _cuda}


def find_device(name: str) -> Device:
    """Asking for a device that is not there is an error, never a reason to use another."""
    if name not in DEVICES:
        raise BadInput(f"the device is one of {', '.join(DEVICES)}, not {name!r}.")
    return DEVICES[name]()
