"""Finds the policy and the env in whatever a user gives: a result, a run's folder, a file or a policy."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gnp_agent.envs.factory import EnvSource, name_of
from gnp_agent.policies.base import Policy, load
from gnp_agent.policies.graph.policy import GraphPolicy
from gnp_agent.rollout.task import Task
from gnp_agent.support.checks import require
from gnp_agent.support.files import NOT_SAVED
from gnp_agent.support.ownership import LEDGER, adopt
from gnp_agent.training.config import began_in_version_1
from gnp_agent.training.result import Result, RunConfig
from gnp_agent.training.runs import RunFolder

Source = Result | Policy | str | os.PathLike[str]


def policy_of(source: Source) -> Policy:
    policy = load(source) if isinstance(source, str | os.PathLike) else getattr(source, "policy", source)
    if not isinstance(policy, Policy):
        raise ValueError(f"give a result, a policy or a run's folder, not {type(policy).__name__}")
    return policy


def config_of(source: Source) -> RunConfig | None:
    """The request of the run that this is, or belongs to."""
    if isinstance(source, str | os.PathLike):
        folder = RunFolder.around(source)
        return folder.config() if folder.started else None
    return source if isinstance(source, RunConfig) else None


def task_for(
    policy: Policy, config: RunConfig | None, env: EnvSource | None, env_kwargs: Mapping[str, Any]
) -> Task:
    """What a trained policy should play: its run's env and arguments, less what the caller changes."""
    policy.reader.require_functions()
    if env is None:
        assert config
        if ":" in config.env:
            raise ValueError(
                f"a file cannot load your own env's code: give it again with --env {config.env}, or env=..."
            )
        env = config.env
    saved = config.env_kwargs if config and config.env == name_of(env) else {}
    for name, value in saved.items():
        if name not in env_kwargs and repr(NOT_SAVED) in repr(value):
            raise ValueError(
                f"this run's env argument {name} was an object that files cannot hold: "
                "use Python, and give it again in env_kwargs"
            )
    task = Task(env, {**saved, **env_kwargs})
    task.fit(policy)
    return task


def open_source(
    source: Source, env: EnvSource | None, env_kwargs: Mapping[str, Any] | None
) -> tuple[Policy, Task]:
    """The policy, and the task that it should play: its run's own, unless another is given."""
    policy, config = policy_of(source), config_of(source)
    require(config or env, "a policy does not know its env: give that too, or give the result or its folder")
    return policy, task_for(policy, config, env, env_kwargs or {})


def graph_of(policy: Any, job: str) -> GraphPolicy:
    kind = getattr(policy, "kind", type(policy).__name__)
    require(
        isinstance(policy, GraphPolicy),
        f"only a GNP graph can be {job}, and this policy's kind is {kind!r}; watch and trace take any kind",
    )
    return policy


def adopt_old_outputs(run: RunFolder, paths: Iterable[Path]) -> None:
    """Let these files be replaced if they date from version 1, which kept no list of what it wrote."""
    if run.finished and began_in_version_1(run.config()):
        adopt([path for path in paths if not (path.parent / LEDGER).exists()])
