"""A stand-in for CuPy on a machine without a GPU. Its arrays compute with numpy, but refuse what CuPy refuses:
operands from the host, silent conversion, and any function, method or argument outside the lists below."""

from types import SimpleNamespace

import numpy as np

FUNCTIONS = """arange argsort array bincount broadcast_arrays broadcast_to clip concatenate cumsum einsum empty_like
    flatnonzero full full_like nonzero ones ones_like searchsorted stack unravel_index where zeros zeros_like"""
METHODS = (
    "all any argsort astype clip copy cumsum fill max min nonzero ravel repeat reshape sum swapaxes take tolist view"
)
UNSUPPORTED_ARGUMENTS = {"initial", "mode", "where"}


def _inner(value, host_allowed=False):
    if isinstance(value, np.ndarray) and value.ndim and not host_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, list | tuple):
        return type(value)(_inner(item, host_allowed) for item in value)
    return value._array if isinstance(value, ndarray) else value


def _outer(value):
    if isinstance(value, list | tuple):
        return tuple(map(_outer, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _call(function, arguments, keywords):
    if UNSUPPORTED_ARGUMENTS & set(keywords):
        raise TypeError(f"{function} takes none of {keywords} in CuPy")
    return _outer(function(*_inner(arguments), **{key: _inner(value) for key, value in keywords.items()}))


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, array):
        self._array, self.shape, self.dtype, self.ndim, self.size = (
            array,
            array.shape,
            array.dtype,
            array.ndim,
            array.size,
        )

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        if method != "__call__" and (method, ufunc) not in (("at", np.add), ("at", np.maximum)):
            raise NotImplementedError(f"{ufunc.__name__}.{method}")
        return _call(getattr(ufunc, method), arguments, keywords)

    def __array_function__(self, function, _, arguments, keywords):
        return _call(function, arguments, keywords) if function.__name__ in FUNCTIONS.split() else NotImplemented

    def __getattr__(self, name):
        if name not in METHODS.split():
            raise AttributeError(name)

        def method(*arguments, **keywords):
            if name == "repeat" and not isinstance(arguments[0], int):
                raise ValueError("repeats must be an int here")
            return self._array.tolist() if name == "tolist" else _call(getattr(self._array, name), arguments, keywords)

        return method

    def __getitem__(self, index):
        return _outer(self._array[_inner(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self._array[_inner(index, host_allowed=True)] = _inner(value)

    def __len__(self):
        return len(self._array)

    def __iter__(self):
        return map(_outer, self._array)

    def __bool__(self):
        return bool(self._array)

    def __int__(self):
        return int(self._array)

    def __float__(self):
        return float(self._array)


def asarray(array):
    return ndarray(np.array(_inner(array, host_allowed=True)))


def asnumpy(array):
    return np.array(_inner(array, host_allowed=True))


def empty(shape, dtype):
    return ndarray(np.full(shape, np.nan, dtype))


def zeros(shape, dtype):
    return ndarray(np.zeros(shape, dtype))


add = np.add
cuda = SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=lambda: 1))
