"""Sarsa's step, compiled, on a table that holds only the states that were visited."""

from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64

from gnp_agent.baselines.table import Digits, state_of
from gnp_agent.rollout.lanes import Lanes
from gnp_gym.compiled import inline, kernel
from gnp_gym.randomness import draw_below, draw_fraction

# Row 0 takes the updates of traces that are blank. Row 1 is shared by the states that find the table full.
BLANK, OVERFLOW, FIRST_ROW = range(3)


class Values(NamedTuple):
    """A hash table with linear probing. Rows are given out in the order of first visits."""

    buckets: np.ndarray  # uint32 [a power of two]: a row, or BLANK
    states: np.ndarray  # int64 [row]
    values: np.ndarray  # float64 [row * actions + action]
    rows: np.ndarray  # int64 [1]: how many are in use
    stream: np.ndarray  # uint64 [1]


def new_values(states: int, actions: int, stream: int) -> Values:
    rows = FIRST_ROW + states
    return Values(
        np.zeros(1 << (4 * rows).bit_length(), np.uint32),
        np.zeros(rows, np.int64),
        np.zeros(rows * actions),
        np.array([FIRST_ROW]),
        np.array([stream], np.uint64),
    )


class Learning(NamedTuple):
    table: Values
    digits: Digits
    traces: np.ndarray  # uint32 [slot, agent, age]: the values of the last steps' states and actions
    actions: int
    epsilon: float
    step_size: float
    discount: float
    fade: float  # of a trace in one step


@inline
def _row_of(table: Values, state: int) -> uint32:
    mask = uint64(len(table.buckets) - 1)
    bucket = (uint64(state) * uint64(0x9E3779B97F4A7C15) >> uint64(32)) & mask
    while table.buckets[bucket] != BLANK:
        if table.states[table.buckets[bucket]] == state:
            return table.buckets[bucket]
        bucket = (bucket + uint64(1)) & mask
    if table.rows[0] == len(table.states):
        return uint32(OVERFLOW)
    row = uint32(table.rows[0])
    table.buckets[bucket], table.states[row] = row, state
    table.rows[0] += 1
    return row


@inline
def _update(learning: Learning, trace: np.ndarray, target: float) -> None:
    values = learning.table.values
    change = learning.step_size * (target - values[trace[0]])
    values[trace[0]] += change
    for age in range(1, len(trace)):
        change *= learning.fade
        values[trace[age]] += change


@kernel
def choose(learning: Learning, lanes: Lanes, count: int) -> None:
    """Pick epsilon-greedy actions, and with them update the values of the step before."""
    table, values, stream = learning.table, learning.table.values, learning.table.stream[0]
    for agent in range(len(lanes.actions)):
        for lane in range(count):
            first = uint32(_row_of(table, state_of(learning.digits, lanes, agent, lane)) * learning.actions)
            # A random action stands unless another is better, which also breaks ties.
            stream, action = draw_below(stream, learning.actions)
            stream, chance = draw_fraction(stream)
            cell = uint32(first + action)
            if chance >= learning.epsilon:
                value = values[cell]
                for other in range(first, uint32(first + learning.actions)):
                    cell = uint32(other) if values[other] > value else cell
                    value = max(value, values[other])
            lanes.actions[agent, lane] = cell - first

            trace = learning.traces[lanes.job[lane] % uint32(len(lanes.job)), agent]
            started = lanes.memory[agent, lane] != 0
            if started:
                _update(learning, trace, lanes.rewards[lane] + learning.discount * values[cell])
            # Traces are replacing: a pair that comes again loses its older trace.
            for age in range(len(trace) - 1, 0, -1):
                trace[age] = trace[age - 1] if started and trace[age - 1] != cell else BLANK
            trace[0], lanes.memory[agent, lane] = cell, 1
    table.stream[0] = stream


@kernel
def conclude(learning: Learning, lanes: Lanes, count: int) -> None:
    """The update of a terminal step. A step at the time limit has no successor to learn from."""
    for lane in range(count):
        if lanes.terminated[lane]:
            for trace in learning.traces[lanes.job[lane] % uint32(len(lanes.job))]:
                _update(learning, trace, lanes.rewards[lane])
