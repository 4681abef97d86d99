"""Builds the interface through which policies will meet a task."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from gnp_agent import spaces
from gnp_agent.interface import Interface, Judgment, JudgmentFunctions, Reader, require, views
from gnp_agent.rollout.stepwise import EnvError
from gnp_agent.task import Task

DEFAULT_BINS, MAX_BINS = 3, 100
SAMPLED_EPISODES = 10
TILEWORLD_JUDGMENT_CAP = 5


def reader_for(
    task: Task, functions: JudgmentFunctions | None = None, bins: int = DEFAULT_BINS, seed: Any = 0
) -> tuple[Reader, int]:
    """A reader, and the number of random episodes that it took to place thresholds on continuous readings."""
    team, game, rng = task.team, task.team.game, np.random.default_rng(seed)
    stays = game is not None and team.judged and "stay" in game.actions
    if game and team.judged:
        judgments = [Judgment(name, outcomes) for name, outcomes in game.judgments.items()]
        actions = spaces.named_actions(game.actions, game.actions.index("stay") if stays else 0)
    else:
        judgments = [Judgment("", ("",))] if functions else spaces.judgments_of(team.observation_space)
        actions = spaces.actions_of(team.action_space)
    leaves = tuple(keys for keys, _ in spaces.leaves(team.observation_space))
    interface = Interface(
        tuple(judgments), actions, 1, team.spaces, team.agents, team.kind, team.names, leaves
    )

    if functions is not None:
        require(
            isinstance(functions, Mapping) and functions, "judgments must be a dict from names to functions"
        )
        view = next(view for view in views(interface, _first_observation(task)) if view is not None)
        judgments = [spaces.custom_judgment(name, given, view) for name, given in functions.items()]
    cap = TILEWORLD_JUDGMENT_CAP if stays else 2 * len(judgments)
    interface = dataclasses.replace(
        interface, judgments=tuple(judgments), judgment_cap=cap, custom=bool(functions)
    )
    if not interface.continuous.any():
        return Reader(interface, functions), 0

    sample = _random_readings(task, Reader(interface, functions), rng)
    judgments = [
        spaces.calibrated(judgment, sample[:, index], bins) if judgment.cuts else judgment
        for index, judgment in enumerate(judgments)
    ]
    return Reader(dataclasses.replace(interface, judgments=tuple(judgments)), functions), SAMPLED_EPISODES


def _first_observation(task: Task) -> Any:
    env = task.make()
    try:
        return env.reset(seed=0)[0]
    finally:
        env.close()


def _random_readings(task: Task, reader: Reader, rng: np.random.Generator) -> np.ndarray:
    """`readings[sample, judgment]` from episodes of random actions."""
    interface, env, readings = reader.interface, task.make(), []
    try:
        for key in task.draw(SAMPLED_EPISODES, rng).tolist():
            reset = task.reset_arguments(key)
            observation, ended = env.reset(**reset)[0], False
            while not ended:
                readings.append(reader.read([observation])[0])
                actions = rng.choice(interface.actions.table, interface.agents)
                observation, _, terminated, truncated, _ = env.step(interface.join(actions, observation))
                ended = terminated or truncated
    except Exception as error:
        raise EnvError.of(task, reset, error) from error
    finally:
        env.close()
    return np.concatenate(readings)
