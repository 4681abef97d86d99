"""A network's step, compiled: encode what an agent sees and remembers, score its actions, and pick one.

The inputs are the observation, then with memory the observation before it and the latest actions.
Whole numbers are one-hot, and real ones are standardised. The outputs come in heads: a score for each value
of a whole component of the action, or one number from -1 to 1 for a real one.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from gnp_agent.algorithms.masks import is_legal
from gnp_agent.policies.batch import RolloutState
from gnp_gym.core.compiled import inline, kernel, subroutine
from gnp_gym.core.randomness import draw_bits, draw_fraction

# Standardised inputs are clipped to this. Readings, which may be infinite, are clipped first.
CLIP, LARGEST_READING = 10.0, 1e15
# An agent's words of memory: a count of its steps, the last observation, then the latest actions.
# A word is 0 while it is blank. Otherwise it is a whole number plus one, or a real one in fixed point.
STEP_COUNT, FIRST_RECALLED = 0, 1
FIXED_POINT_ZERO, FIXED_POINT_UNIT = 2**15, 3200.0


class Layout(NamedTuple):
    """Where a network's inputs come from, and what its outputs mean."""

    reading_starts: np.ndarray  # int64 [judgment + 1]: each one's first input
    real_readings: np.ndarray  # bool [judgment]
    head_starts: np.ndarray  # int64 [head + 1]: each one's first output
    real_heads: np.ndarray  # bool [head]
    origins: np.ndarray  # float64 [head]: a component of the action is `origin + scale * pick`
    scales: np.ndarray  # float64 [head]
    sizes: np.ndarray  # int64 [layer + 1]: the inputs, the hidden layers and the outputs
    listed: bool  # its one head picks among the listed actions
    memory: int  # the number of actions that it remembers
    tanh: bool  # the activation between layers; otherwise ReLU

    @property
    def memory_words(self) -> int:
        recalled = len(self.real_readings) + self.memory * len(self.real_heads)
        return FIRST_RECALLED + (recalled if self.memory else 0)

    @property
    def workspace_size(self) -> int:
        return len(self.real_heads) + int(self.sizes.sum())


class Actor(NamedTuple):
    """A network, and how much chance there is in its picks."""

    layout: Layout
    numbers: np.ndarray  # float64: each layer's weights [input, output], then its biases
    means: np.ndarray  # float64 [input of one observation]
    deviations: np.ndarray
    # float64 [head]: the deviation of a real pick, or the temperature of a whole one. 0 picks the best.
    noise: np.ndarray
    epsilon: float  # the chance of a uniform whole pick


class Work(NamedTuple):
    """The arrays of one agent's step: its memory, and parts of the workspace."""

    words: np.ndarray  # uint16
    picks: np.ndarray  # float64 [head]: the index of a value, or a real number
    signals: np.ndarray  # float64: the inputs, then each layer's sums
    inputs: np.ndarray  # the first of the signals
    outputs: np.ndarray  # the last of them


@inline
def work_of(layout: Layout, lanes: RolloutState, agent: int, lane: int) -> Work:
    heads, words = len(layout.real_heads), lanes.memory[agent :: len(lanes.actions), lane]
    signals = lanes.workspace[heads:]
    inputs, outputs = signals[: layout.sizes[0]], signals[len(signals) - layout.sizes[-1] :]
    return Work(words, lanes.workspace[:heads], signals, inputs, outputs)


@inline
def _to_word(value: float, real: bool) -> int:
    return int(
        min(max(value, -CLIP), CLIP) * FIXED_POINT_UNIT + FIXED_POINT_ZERO + 0.5 if real else value + 1
    )


@inline
def _recall(words: np.ndarray, starts: np.ndarray, real: np.ndarray, inputs: np.ndarray) -> None:
    """Write remembered readings or picks into `inputs`, which are zero."""
    for index in range(len(real)):
        word = np.int64(words[index])
        if word and real[index]:
            inputs[starts[index]] = (word - FIXED_POINT_ZERO) / FIXED_POINT_UNIT
        elif 0 < word <= starts[index + 1] - starts[index]:
            inputs[starts[index] + word - 1] = 1.0


@inline
def encode(actor: Actor, work: Work, lanes: RolloutState, agent: int, lane: int) -> None:
    """Fill one agent's inputs. They are standardised, but not yet clipped."""
    layout, starts, seen, inputs = actor.layout, actor.layout.reading_starts, len(actor.means), work.inputs
    for index in range(len(inputs)):
        inputs[index] = 0.0
    for judgment in range(len(layout.real_readings)):
        if layout.real_readings[judgment]:
            reading = lanes.readings[agent, judgment, lane]
            inputs[starts[judgment]] = min(max(reading, -LARGEST_READING), LARGEST_READING)
        else:
            inputs[starts[judgment] + lanes.judgments[agent, judgment, lane]] = 1.0
    for index in range(seen):
        inputs[index] = (inputs[index] - actor.means[index]) / actor.deviations[index]
    if layout.memory:
        words = work.words[FIRST_RECALLED:]
        _recall(words, starts, layout.real_readings, inputs[seen:])
        for age in range(layout.memory):
            picks = words[len(layout.real_readings) + age * len(layout.real_heads) :]
            _recall(picks, layout.head_starts, layout.real_heads, inputs[2 * seen + age * layout.sizes[-1] :])


@subroutine
def forward(actor: Actor, signals: np.ndarray) -> None:
    """Fill each layer's sums from the inputs, which begin `signals`."""
    sizes, numbers = actor.layout.sizes, actor.numbers
    for layer in range(len(sizes) - 1):
        sources, width = sizes[layer], sizes[layer + 1]
        sums, biases = signals[sources:], numbers[sources * width :]
        for unit in range(width):
            sums[unit] = biases[unit]
        for source in range(sources):
            value = signals[source]
            if layer == 0:
                value = min(max(value, -CLIP), CLIP)
            else:
                value = np.tanh(value) if actor.layout.tanh else max(value, 0.0)
            if value:  # most one-hot inputs, and about half of all ReLUs, are zero
                weights = numbers[source * width :]
                for unit in range(width):
                    sums[unit] += value * weights[unit]
        signals, numbers = sums, biases[width:]


@inline
def _exponential(stream: uint64) -> tuple[uint64, float]:
    stream, fraction = draw_fraction(stream)
    return stream, -np.log(fraction + 2.0**-54)


@inline
def _pick_whole(scores: np.ndarray, legal: np.ndarray, temperature: float, stream: uint64) -> int:
    """The best legal index. Gumbel noise on the scores makes that a sample of their softmax."""
    best, most = 0, -np.inf
    for index in range(len(scores)):
        score = scores[index]
        if temperature:
            stream, draw = _exponential(stream)
            score = score / temperature - np.log(draw)
        if score > most and is_legal(legal, index):
            best, most = index, score
    return best


@inline
def pick(actor: Actor, work: Work, legal: np.ndarray, seed: uint64) -> None:
    """Fill the picks from the outputs. A mask applies only to listed actions."""
    layout, picks, outputs = actor.layout, work.picks, work.outputs
    legal = legal[: len(outputs) if layout.listed else 0]
    for head in range(len(picks)):
        scores, noise = outputs[layout.head_starts[head] : layout.head_starts[head + 1]], actor.noise[head]
        seed, stream = draw_bits(seed)
        stream, fraction = draw_fraction(stream)
        if not layout.real_heads[head]:
            picks[head] = _pick_whole(scores, legal, np.inf if fraction < actor.epsilon else noise, stream)
        elif noise:  # a normal deviate, by Box and Muller's method
            radius = np.sqrt(2 * _exponential(stream)[1])
            picks[head] = scores[0] + noise * radius * np.cos(2 * np.pi * fraction)
        else:
            picks[head] = scores[0]


@inline
def take(layout: Layout, work: Work, lanes: RolloutState, agent: int, lane: int) -> None:
    """Make the picks the agent's action, and remember them with the observation that `encode` read."""
    picks, heads, judgments = work.picks, len(work.picks), len(layout.real_readings)
    if layout.listed:
        lanes.actions[agent, lane] = int(picks[0])
    else:
        for head in range(heads):
            lanes.action_values[agent, head, lane] = layout.origins[head] + layout.scales[head] * picks[head]
    if not layout.memory:
        return
    words, inputs = work.words[FIRST_RECALLED:], work.inputs
    for judgment in range(judgments):
        real = layout.real_readings[judgment]
        value = inputs[layout.reading_starts[judgment]] if real else lanes.judgments[agent, judgment, lane]
        words[judgment] = _to_word(value, real)
    for word in range(len(words) - 1, judgments + heads - 1, -1):
        words[word] = words[word - heads]
    for head in range(heads):
        real = layout.real_heads[head]
        words[judgments + head] = _to_word(min(max(picks[head], -1.0), 1.0) if real else picks[head], real)


@inline
def _repeatable_seed(words: np.ndarray, outcomes: np.ndarray, agent: int) -> uint64:
    """A hash of the agent, its step and what it sees, so that an episode always plays out the same way."""
    seed = uint64(agent) << uint64(16) | uint64(words[STEP_COUNT])
    for outcome in outcomes:
        seed = draw_bits(seed)[1] + uint64(outcome)
    words[STEP_COUNT] += 1
    return seed


@kernel
def decide(actor: Actor, lanes: RolloutState, count: int) -> None:
    """The step of a trained network."""
    samples = actor.noise.any()
    for agent in range(len(lanes.actions)):
        for lane in range(count):
            if lanes.present[agent, lane]:
                work, outcomes = work_of(actor.layout, lanes, agent, lane), lanes.judgments[agent, :, lane]
                encode(actor, work, lanes, agent, lane)
                forward(actor, work.signals)
                seed = _repeatable_seed(work.words, outcomes, agent) if samples else uint64(0)
                pick(actor, work, lanes.legal[agent, :, lane], seed)
                take(actor.layout, work, lanes, agent, lane)


@kernel
def score_taken(actor: Actor, lanes: RolloutState, taken: np.ndarray, scores: np.ndarray) -> None:
    """Fill `scores[lane, action]` for the first agent, and remember that it took `taken[lane]`."""
    for lane in range(len(taken)):
        work = work_of(actor.layout, lanes, 0, lane)
        encode(actor, work, lanes, 0, lane)
        forward(actor, work.signals)
        for action in range(len(work.outputs)):
            scores[lane, action] = work.outputs[action]
        work.picks[0] = taken[lane]
        take(actor.layout, work, lanes, 0, lane)
