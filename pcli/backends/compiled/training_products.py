"""Small matrix products, whose sums stay in registers. BLAS would spend as long on packing such thin matrices."""

# mypy: allow-untyped-calls

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcli.arrays.ragged import Array
from pcli.backends.compiled.jit import inline, intrinsic
from pcli.backends.compiled.lanes import REGISTER, shuffled, singles
from pcli.backends.compiled.memory import address, load, store

# Ten registers of sums keep two multipliers busy through four cycles of latency, and fit among AVX2's sixteen.
HEIGHT = 5
WIDTH = REGISTER // 4  # of a block of dot products; AVX-512 has twice the registers


@inline
def multiply(matrix: Array, x: Array, row: int, out: Array, out_row: int) -> None:
    """An (M, K) matrix times the vectors at one row of (K, rows), into those at one row of (M, rows)."""
    last = len(matrix) - 1
    for m0 in range(0, len(matrix), HEIGHT):
        # A block that would reach beyond the matrix does the last line again.
        m1, m2, m3, m4 = min(m0 + 1, last), min(m0 + 2, last), min(m0 + 3, last), min(m0 + 4, last)
        sum0 = sum1 = sum2 = sum3 = sum4 = singles(0)
        for k in range(matrix.shape[1]):
            factor = load(x, (k, row))
            sum0 += matrix[m0, k] * factor
            sum1 += matrix[m1, k] * factor
            sum2 += matrix[m2, k] * factor
            sum3 += matrix[m3, k] * factor
            sum4 += matrix[m4, k] * factor
        store(out, (m0, out_row), sum0)
        store(out, (m1, out_row), sum1)
        store(out, (m2, out_row), sum2)
        store(out, (m3, out_row), sum3)
        store(out, (m4, out_row), sum4)


@inline
def dot_products(x: Array, y: Array, rows: int, out: Array, column: int) -> None:
    """x @ y[:WIDTH]ᵀ over so many rows of (M, rows) and (N, rows), into (M + HEIGHT, …) from a column on."""
    for m in range(0, len(x), HEIGHT):
        _dots(x, y, (m, column, rows), out)


def _folded(builder: Any, vectors: list[Any]) -> Any:
    """Writes a vector of the totals of 2ⁿ vectors. Each addition serves two of them, until one is left."""
    count = len(vectors)
    size = REGISTER  # of the run of lanes that belongs to one total
    while size > 1:
        pairs = list(zip(vectors[::2], vectors[1::2])) or [(vectors[0], vectors[0])]
        length = vectors[0].type.count * min(2, len(vectors))
        halves = [[at for at in range(length) if at % 2 == parity] for parity in (0, 1)]
        vectors = [builder.fadd(*(shuffled(builder, a, b, half) for half in halves)) for a, b in pairs]
        size //= 2
    assert vectors[0].type.count == count
    return vectors[0]


@intrinsic
def _dots(context: Any, x: Any, y: Any, place: Any, out: Any) -> Any:
    """out[i + m, j + n] = x[i + m, :rows] · y[n, :rows] for a block of `HEIGHT` by `WIDTH`, at (i, j, rows)."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        i, j, rows = cgutils.unpack_tuple(builder, arguments[2])
        whole = rows.type
        register = ir.VectorType(ir.FloatType(), REGISTER)

        def lines(argument: int, first: Any, count: int) -> list[Any]:
            """Pointers to so many lines, of which none lies beyond the last."""
            kind, array = signature.args[argument], arguments[argument]
            length = builder.extract_value(context.make_array(kind)(context, builder, array).shape, 0)
            wanted = [builder.add(first, whole(at)) for at in range(count)]
            within = [builder.select(builder.icmp_signed("<", line, length), line, first) for line in wanted]
            return [address(context, builder, kind, array, [line, whole(0)], REGISTER) for line in within]

        sides = lines(0, i, HEIGHT), lines(1, whole(0), WIDTH)
        sums = [cgutils.alloca_once_value(builder, register(None)) for _ in range(HEIGHT * WIDTH)]
        with cgutils.for_range(builder, builder.udiv(rows, whole(REGISTER))) as loop:
            xs, ys = ([builder.load(builder.gep(line, [loop.index]), align=4) for line in side] for side in sides)
            for running, (a, b) in zip(sums, product(xs, ys)):
                term = builder.fmul(a, b, flags=["contract"])
                builder.store(builder.fadd(builder.load(running), term, flags=["contract"]), running)
        for m in range(HEIGHT):
            totals = _folded(builder, [builder.load(running) for running in sums[m * WIDTH : (m + 1) * WIDTH]])
            target = address(context, builder, signature.args[3], arguments[3], [builder.add(i, whole(m)), j], WIDTH)
            builder.store(totals, target, align=4)

    return types.void(x, y, place, out), lowered
