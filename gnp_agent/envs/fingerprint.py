"""Tells tasks apart, where names cannot: by what their episodes do, and by the code and data behind them."""

import contextlib
import os
import sys
from typing import Any

import numpy as np

from gnp_agent.envs.contents import Snapshot, common, digest, is_users, snapshot
from gnp_agent.envs.factory import resolved
from gnp_agent.envs.interface import JudgmentFunctions
from gnp_agent.envs.layers import layers_of
from gnp_agent.envs.probing import LONG_PROBES, Independence, numbers_in, short_probe
from gnp_agent.envs.reader import function_of, views

# Compiled code differs between versions of Python, so only the same version can compare it.
CODE_AND_DATA = f"code and data (Python {sys.version_info.major}.{sys.version_info.minor})"


def fingerprint_of(task: Any, judgments: JudgmentFunctions | None) -> dict[str, str]:
    """A digest of each aspect of a task that can be known. An env that does not repeat has no "episodes"."""
    actions = task.team.actions
    aspects = {
        "spaces": digest(task.team.spaces, actions.low, actions.high),
        "step limit": "none" if task.guarded else str(task.step_limit),
    }
    if task.game and not judgments:
        return aspects | {"episodes": task.game.fingerprint}
    repeats = task.independence is not Independence.UNSEEDED
    records, snapshots = list[str](), list[Snapshot]()
    # What differs between copies, or changes as they play, is their state and not the task.
    for numbers in (LONG_PROBES[:1], LONG_PROBES[1:]):
        with contextlib.closing(task.make()) as env:
            when_new = _attributes(env) if repeats else {}
            for number in numbers:
                records += [_record(task, moment, judgments) for moment in short_probe(task, env, number)]
                now = _attributes(env) if repeats else {}
                held = {name: common([first, now.get(name)]) for name, first in when_new.items()}
                snapshots.append({"sources": _sources(task, env, judgments), "attributes": held})
    if repeats:
        aspects["episodes"] = digest(records, task.game and task.game.fingerprint)
    return aspects | {CODE_AND_DATA: digest(common(snapshots))}


def _record(task: Any, moment: Any, judgments: JudgmentFunctions | None) -> str:
    seen = [moment.observation, moment.reward, moment.terminated, moment.truncated]
    for view in views(task.team.blind_interface, moment.observation) if judgments else ():
        for given in (judgments or {}).values():
            with contextlib.suppress(Exception):  # training reports a function that fails
                seen.append(function_of(given)(view))
    # In single precision, since the last digits of a double may differ between machines.
    with np.errstate(over="ignore"):
        return digest(np.concatenate(numbers_in(seen)).astype(np.float32).tobytes())


def _sources(task: Any, env: Any, judgments: JudgmentFunctions | None) -> Snapshot:
    """A snapshot of the code and the arguments that make the env and judge it."""
    registration = task.registration
    registered = registration and (
        resolved(registration.entry_point),
        registration.kwargs,
        registration.reward_threshold,
        [(each.entry_point, each.kwargs) for each in registration.additional_wrappers],
    )
    factory = None if task.made_by_id else resolved(task.source)
    classes = [type(layer) for layer in layers_of(env) if is_users(type(layer).__module__)]
    arguments = sorted(
        (name, value)
        for name, value in task.env_kwargs.items()
        if name != "max_episode_steps" and not task.game
    )
    return snapshot((factory, arguments, registered, classes, judgments))


def _attributes(env: Any) -> dict[str, Snapshot]:
    """Snapshots of what the user's env and wrappers hold, such as data from a file.

    Texts and paths are left out, since they often only name a run or its log.
    """
    layers = layers_of(env)
    return {
        f"{depth} {name}": snapshot(value)
        for depth, layer in enumerate(layers)
        if is_users(type(layer).__module__)
        for name, value in vars(layer).items()
        if not isinstance(value, str | os.PathLike) and not any(value is each for each in layers)
    }
