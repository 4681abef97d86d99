"""Finds out how an env behaves by playing a few short episodes, with actions that depend only on the seed."""

import contextlib
import dataclasses
import enum
import itertools
import math
import random
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from gnp_agent.envs.action_spaces import can_be_masked
from gnp_agent.envs.adapters import UnsupportedEnvError
from gnp_agent.envs.episode import naming_episode
from gnp_agent.envs.factory import FIX_THE_OPPONENT
from gnp_agent.envs.interface import Mask
from gnp_agent.envs.reader import Reader, masks
from gnp_agent.envs.team import Team

FIRST_PROBE_SEED = 2_000_000_000  # far above the seeds of training and scoring
# The most steps of each probe. Many very short ones show state that only sometimes carries over a reset.
LONG_PROBES = range(3)
PROBE_STEPS = (25,) * len(LONG_PROBES) + (1,) * 20
USUAL_SHARE = 0.6  # of rinsed probes. With fewer, what the env carries is part of its task
MASK_KEYS = ("action_mask", "action_masks")

# A game is zero-sum if, within these limits, rewards cancel out this often and never fail to.
ZERO_SUM_EPISODES, ZERO_SUM_STEPS, ZERO_SUM_EVIDENCE = 10, 600, 3

# An env with no step limit gets a guard: the first if some simple policy is still going after `ENDLESS_AFTER`
# steps, since every bad policy may then run to the guard; otherwise at least the second.
ENDLESS_GUARD, LEAST_GUARD, ENDLESS_AFTER = 1_000, 10_000, 25_000


class Moment(NamedTuple):
    """What `reset` or one step gave."""

    observation: Any
    info: Any
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    action: Any = None  # that led here


def probe(task: Any, team: Team, env: Any, number: int, constant: float | None = None) -> Iterator[Moment]:
    """The moments of one episode, each played when it is asked for.

    Args:
        task: The env's description, which errors name.
        team: The env's team.
        env: The copy to play.
        number: Which of the probe episodes.
        constant: Always take the legal action at this place, from 0 to just under 1. None acts at random.
    """
    reader, reset = Reader(team.blind_interface), {"seed": FIRST_PROBE_SEED + number}
    table = team.actions.table
    draw = random.Random(number).random  # its stream is the same in every version of Python
    everything = [range(len(table))] * team.agents
    with naming_episode(task, reset):
        moment = Moment(*env.reset(**reset))
        yield moment
        while not (moment.terminated or moment.truncated):
            legal = reader.legal(moment.observation, moment.info)
            choices = (
                everything if legal is None else [row.nonzero()[0] if row.any() else [0] for row in legal]
            )
            chosen = [each[int(len(each) * (draw() if constant is None else constant))] for each in choices]
            action = reader.interface.join(table.take(chosen, axis=0), moment.observation)
            observation, reward, terminated, truncated, info = env.step(action)
            moment = Moment(observation, info, reward, terminated, truncated, action)
            yield moment


def numbers_in(value: Any) -> list[np.ndarray]:
    """Copies of the numbers in an observation of any kind."""
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple):
        return [numbers for part in value for numbers in numbers_in(part)]
    if isinstance(value, str):
        value = zlib.crc32(value.encode(errors="replace"))
    array = np.asarray(value)
    return [array.astype(float).ravel()] if array.dtype.kind in "biuf" else []


def record(moment: Moment) -> int:
    """A checksum of all that a policy or a score gets from this moment."""
    seen = (moment.observation, moment.reward, moment.terminated, moment.truncated)
    return zlib.crc32(np.concatenate(numbers_in(seen)).tobytes())


def short_probe(task: Any, env: Any, number: int) -> Iterator[Moment]:
    """The first moments of a probe, as many as `PROBE_STEPS` gives it."""
    return itertools.islice(probe(task, task.team, env, number), 1 + PROBE_STEPS[number])


def trace(task: Any, env: Any, number: int) -> list[int]:
    """The record of each moment of a short probe."""
    return [record(moment) for moment in short_probe(task, env, number)]


def settled_team(task: Any, env: Any) -> Team:
    """The env's team, with what only playing shows. Refuses a vector reward and a zero-sum game."""
    team = Team.of(env)
    moments = probe(task, team, env, 0)
    team = _with_mask(team, next(moments))
    if team.mask:
        moments = probe(task, team, env, 0)  # again, now with legal actions
        _check_mask(task, team, next(moments))
    after_a_step = next(moments)
    if team.kind == "listed" and env.rewards is None:
        team = Team.alone(env)
    if not team.mask:
        team = _with_mask(team, after_a_step)
    if team.kind in ("listed", "named") and team.agents > 1 and _is_zero_sum(task, team, env):
        raise UnsupportedEnvError(
            f"cannot train on {task.name}: it is a zero-sum game, so the sum of its agents' rewards, which a "
            f"shared policy is to raise, is always 0. To train one side, {FIX_THE_OPPONENT}"
        )
    return team


def _with_mask(team: Team, moment: Moment) -> Team:
    observed = team.observation_space.spaces if isinstance(team.observation_space, gym.spaces.Dict) else {}
    candidates = [Mask("observation", key) for key in MASK_KEYS if key in observed]
    candidates += [Mask("info", key) for key in MASK_KEYS]
    for mask in candidates if can_be_masked(team.action_space) else ():
        if any(
            each is not None for each in masks(team.blind_interface, mask, moment.observation, moment.info)
        ):
            return dataclasses.replace(team, mask=mask)
    return team


def _check_mask(task: Any, team: Team, moment: Moment) -> None:
    try:
        Reader(team.blind_interface).legal(moment.observation, moment.info)
    except (TypeError, ValueError, IndexError) as error:
        raise UnsupportedEnvError(f"cannot use the action mask of {task.name}: {error}") from None


def _is_zero_sum(task: Any, team: Team, env: Any) -> bool:
    episodes = (itertools.islice(probe(task, team, env, n), 1, None) for n in range(ZERO_SUM_EPISODES))
    cancelled = 0
    for moment in itertools.islice(itertools.chain.from_iterable(episodes), ZERO_SUM_STEPS):
        largest = np.abs(env.rewards).max(initial=0)
        if abs(moment.reward) > 1e-6 * largest:
            return False
        cancelled += largest > 0
    return cancelled >= ZERO_SUM_EVIDENCE


def step_guard(task: Any, env: Any) -> int:
    """The step limit for an env that declares none."""
    guard = LEAST_GUARD
    for number, constant in enumerate((0.0, 0.999_999, None)):  # the first action, the last, and random ones
        moments = probe(task, task.team, env, number, constant)
        steps = sum(1 for _ in itertools.islice(moments, 1, ENDLESS_AFTER + 2))
        if steps > ENDLESS_AFTER:
            return ENDLESS_GUARD
        while guard < 2 * steps:
            guard *= 10
    return guard


class Independence(enum.Enum):
    """Whether an episode follows from its seed and actions alone. Each value says why not."""

    FULL = ""
    UNSEEDED = "does not repeat an episode for the same seed"
    CARRIES_STATE = "carries state from one episode to the next"
    INTERFERES = "shares state between its copies"


class Behaviour(NamedTuple):
    """What the probes showed."""

    independence: Independence
    first_trace: Sequence[int]  # of probe 0, on a new env
    step_seconds: float  # the mean in the fastest probe, the probing included
    rinses: bool  # `rinse` makes its episodes depend less on those before


def behaviour_of(task: Any, make: Callable[[], Any]) -> Behaviour:
    """Play the same probes on new and on used copies of the env, alone and side by side."""
    numbers = range(len(PROBE_STEPS))
    with contextlib.closing(make()) as first:
        traces = [trace(task, first, number) for number in numbers]
        with contextlib.closing(make()) as second:
            repeated, step_seconds = [], math.inf
            for number in numbers:
                started = time.perf_counter()
                repeated.append(trace(task, second, number))
                step_seconds = min(step_seconds, (time.perf_counter() - started) / len(repeated[-1]))
            if repeated != traces:
                independence = Independence.UNSEEDED
            # In reverse, so that each episode follows another one than before.
            elif any(trace(task, first, number) != traces[number] for number in reversed(numbers)):
                independence = Independence.CARRIES_STATE
            elif _interfere(task, first, second, traces):
                independence = Independence.INTERFERES
            else:
                independence = Independence.FULL
        rinses = independence is Independence.CARRIES_STATE and _rinsing_helps(task, first, traces)
    return Behaviour(independence, traces[0], step_seconds, rinses)


def rinse(env: Any, seed: int) -> None:
    """Reset with other seeds, so that what the env carries into this seed's episode follows from the seed."""
    for other in (seed ^ 1, seed ^ 2):
        env.reset(seed=other)


def _rinsing_helps(task: Any, env: Any, traces: list[list[int]]) -> bool:
    """Whether rinsed episodes are mostly the usual ones, and depend less on their order."""

    def rinsed(number: int) -> list[int]:
        with naming_episode(task, {"seed": FIRST_PROBE_SEED + number}):
            rinse(env, FIRST_PROBE_SEED + number)
        return trace(task, env, number)

    numbers = range(len(traces))
    changed = sum(trace(task, env, number) != traces[number] for number in reversed(numbers))
    forwards = [rinsed(number) for number in numbers]
    still_changed = sum(rinsed(number) != forwards[number] for number in reversed(numbers))
    usual = sum(forwards[number] == traces[number] for number in numbers)
    return still_changed < changed and usual > USUAL_SHARE * len(traces)


def _interfere(task: Any, first: Any, second: Any, traces: list[list[int]]) -> bool:
    """Whether episodes change when two copies step in turn, and are read only after both have stepped."""
    # Two episodes may begin alike by chance, so short ones are paired too.
    for number in range(0, min(len(traces), 12), 2):
        pair = (short_probe(task, first, number), short_probe(task, second, number + 1))
        try:
            for step, moments in enumerate(itertools.zip_longest(*pair)):
                for moment, expected in zip(moments, traces[number : number + 2], strict=True):
                    if moment and [record(moment)] != expected[step : step + 1]:
                        return True
        except RuntimeError:  # these episodes did not fail on their own
            return True
    return False
