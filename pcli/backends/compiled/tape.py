"""A plan as a tape of tasks, in the order that keeps a block of rows within a core's nearest cache.

Layer by layer, every unit would be written to memory and read back. The tape goes depth first from the output instead,
and a unit's slot is used again as soon as its last user is done.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends import plan
from pcli.backends.compiled import wide
from pcli.backends.compiled.jit import borrowing_kernel, inline
from pcli.backends.compiled.lanes import Lanes
from pcli.backends.compiled.memory import load, store
from pcli.backends.plan import Plan

# The kinds of task. The first three are the `Shape`s of densities, and the first four read a mass at a gap.
FLAT, NORMAL, T3, TABLE, SPLINE, GIVEN, SUM, PRODUCT, TUCKER, PAIRED = range(10)
# A task's fields. It reads the slots `inputs[START:STOP]`, fills the WIDTH nodes from FIRST on, and has its numbers
# from NUMBERS on. SIZE counts a spline's pieces, a table's states, or a group's left inputs.
KIND, START, STOP, FIRST, WIDTH, NUMBERS, SIZE = range(7)


class Tape(NamedTuple):
    """Nodes are the units, then the splines, then the columns. Column c has the slot c."""

    tasks: Array  # (tasks, 7), in order
    inputs: Array  # (inputs,) slots
    slots: Array  # (nodes,)
    numbers: Array  # (numbers,)
    spare: int  # the first slot that no node has, from which on a task may keep what it likes


@inline
def read(values: Array, slot: int) -> tuple[Lanes, Lanes]:
    """A slot is two lines of (lines, LANES) values: a unit's wide number, or a column's or spline's value and slope."""
    return load(values, 2 * slot), load(values, 2 * slot + 1)


@inline
def write(values: Array, slot: int, first: Lanes, second: Lanes) -> None:
    """The reverse of `read`."""
    store(values, 2 * slot, first)
    store(values, 2 * slot + 1, second)


class _Tasks(NamedTuple):
    """Some tasks. Each field of the first line is one number for all, or (tasks,)."""

    kind: Array | int
    first: Array  # (tasks,)
    input_counts: Array | int
    inputs: Array  # nodes, in any shape, task after task
    number_counts: Array | int
    numbers: Array  # likewise
    size: Array | int = 0
    width: int = 1


def recorded(steps: Plan) -> Tape:
    parts = [*_leaf_tasks(steps), *map(_layer_tasks, steps.layers)]

    def joined(field: str) -> Array:
        return np.concatenate([np.broadcast_to(getattr(part, field), len(part.first)) for part in parts])

    offsets = ragged.offsets_of(joined("input_counts"))
    places = ragged.offsets_of(joined("number_counts"))[:-1]
    fields = (joined("kind"), offsets[:-1], offsets[1:], joined("first"), joined("width"), places, joined("size"))
    tasks = np.stack(fields, axis=1, dtype=np.int64)
    inputs = np.concatenate([part.inputs.ravel() for part in parts], dtype=np.int64)
    numbers = np.concatenate([part.numbers.ravel() for part in parts], dtype=float)

    computed = steps.units + len(steps.splines.variables)
    columns = steps.variables + len(steps.given.units)
    task_of = np.full(computed + columns, -1)
    task_of[ragged.ranges(tasks[:, FIRST], tasks[:, WIDTH])] = ragged.owners(tasks[:, WIDTH])
    users = np.bincount(inputs, minlength=len(task_of))
    users[steps.units - 1] += 1  # the output and the columns keep their slots
    users[computed:] += 1
    slots = np.append(np.full(computed, -1), np.arange(columns))
    order, stack, free = np.empty((3, len(task_of)), np.int64)
    count, spare = _schedule(tasks, inputs, task_of, steps.units - 1, users, slots, (order, stack, free), columns)
    return Tape(tasks[order[:count]], slots.astype(np.int32)[inputs], slots, numbers, spare)


def _leaf_tasks(steps: Plan) -> Iterator[_Tasks]:
    splines, densities, tables, given = steps.splines, steps.densities, steps.tables, steps.given
    column = steps.units + len(splines.variables)  # the node of the first
    sizes = ragged.lengths(splines.offsets)
    nodes = np.arange(steps.units, column)
    yield _Tasks(SPLINE, nodes, 1, column + splines.variables, splines.pieces.shape[1] * sizes, splines.pieces, sizes)

    x = column + densities.variables
    g = np.where(densities.splines == plan.NO_SPLINE, x, steps.units + densities.splines)
    _, _, _, log_peak, _, _ = densities.table.T
    numbers = np.c_[densities.table, wide.of_logs(log_peak)]
    yield _Tasks(densities.shapes, densities.units, 2, np.c_[x, g], numbers.shape[1], numbers)

    sizes = ragged.lengths(tables.offsets)
    entries = wide.of_logs(np.insert(tables.logs, tables.offsets[:-1], -np.inf))  # the state −1 comes first
    yield _Tasks(TABLE, tables.units, 1, column + tables.variables, 2 * (sizes + 1), entries, sizes)

    yield _Tasks(GIVEN, given.units, 1, column + steps.variables + np.arange(len(given.units)), 0, np.zeros(0))


def _layer_tasks(layer: plan.Sums | plan.Products | plan.Groups) -> _Tasks:
    if isinstance(layer, plan.Groups):
        groups, width = layer.weights.shape[:2]
        weights = layer.weights.reshape(groups, -1)
        numbers = np.c_[weights.max(axis=1), weights]
        inputs = np.c_[layer.left, layer.right]
        kind = TUCKER if layer.weights.ndim == 4 else PAIRED
        first = layer.first + width * np.arange(groups)
        return _Tasks(kind, first, inputs.shape[1], inputs, numbers.shape[1], numbers, layer.left.shape[1], width)
    counts = ragged.lengths(layer.offsets)
    units = layer.first + np.arange(len(counts))
    if isinstance(layer, plan.Sums):
        return _Tasks(SUM, units, counts, layer.inputs, 2 * counts, wide.of_logs(layer.logs))
    return _Tasks(PRODUCT, units, counts, layer.inputs, 0, np.zeros(0))


@borrowing_kernel
def _schedule(
    tasks: Array,
    inputs: Array,
    task_of: Array,
    root: int,
    users: Array,
    slots: Array,
    lists: tuple[Array, ...],
    used: int,
) -> tuple[int, int]:
    """Orders the tasks that the root needs, and gives their nodes slots. It returns how many there are of each.

    `task_of`, `users` and `slots` are (nodes,), and so is the room for each of the lists. `used` slots are taken.
    """
    order, stack, free = lists  # the stack has the next input of each task on the way down
    done = freed = 0
    path = len(order) - 1  # those tasks wait at the end of the order
    order[path] = task_of[root]
    stack[path] = tasks[task_of[root], START]
    while path < len(order):
        task = order[path]
        if stack[path] < tasks[task, STOP]:
            node = inputs[stack[path]]
            stack[path] += 1
            if slots[node] < 0:
                path -= 1
                order[path] = task_of[node]
                stack[path] = tasks[task_of[node], START]
            continue
        path += 1
        order[done] = task
        done += 1
        for node in range(tasks[task, FIRST], tasks[task, FIRST] + tasks[task, WIDTH]):
            if freed:
                freed -= 1
                slots[node] = free[freed]
            else:
                slots[node] = used
                used += 1
        for at in range(tasks[task, START], tasks[task, STOP]):
            users[inputs[at]] -= 1
            if users[inputs[at]] == 0:
                free[freed] = slots[inputs[at]]
                freed += 1
    return done, used
