"""A policy's actions for many envs at once, with the caller holding its memory."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gnp_agent.envs.reader import Reader
from gnp_agent.policies.batch import EpisodeRequests, PolicyBatch
from gnp_agent.policies.stepper import PolicyStepper
from gnp_agent.support.checks import require


class PredictState(NamedTuple):
    """What a policy remembers in each env between two calls of `predict`."""

    memory: np.ndarray  # uint16 [env, word], read-only
    parameters: Any  # of that policy, since another would read the memory as indices that it does not have


class Predictor:
    """Keeps the arrays for the number of envs and the team that it last met.

    Args:
        policies: The one policy.
        parameters: That policy's.
    """

    def __init__(self, policies: PolicyBatch, parameters: Any) -> None:
        self._policies, self._parameters = policies, parameters
        self._prepare(policies.reader, 1)

    def _prepare(self, reader: Reader, count: int) -> None:
        policies = replace(self._policies, reader=reader)
        self._stepper = PolicyStepper(policies, count, policies.new_results(count))
        self._stepper.begin(EpisodeRequests(np.zeros(count, int), np.arange(count)), 0, count, 1)
        self._first_memory = self._stepper.lanes.memory.copy()

    def predict(
        self, observation: Any, state: Any, episode_start: Any, info: Any
    ) -> tuple[Any, PredictState]:
        """`CompiledPolicy.predict`."""
        reader = self._policies.reader
        count = reader.batch_size(observation)
        require(count != 0, "the batch holds no observation")
        if count is None:
            reader = reader.for_observation(observation)
        elif reader.interface.team == "joint":
            reader = reader.for_observation(observation[0])
        if (reader, count or 1) != (self._stepper.policy_batch.reader, self._stepper.count):
            self._prepare(reader, count or 1)
        self._recall(state, episode_start)
        action = (
            self._act(observation, info) if count is None else self._act_batched(observation, info, count)
        )
        memory = self._stepper.lanes.memory.T.copy()
        memory.flags.writeable = False
        return action, PredictState(memory, self._parameters)

    def _recall(self, state: Any, episode_start: Any) -> None:
        memory = self._stepper.lanes.memory
        starts = np.ravel(False if episode_start is None else episode_start).astype(bool)
        require(len(starts) in (1, memory.shape[1]), "episode_start must have a bool for each observation")
        if state is None or starts.all():
            memory[:] = self._first_memory
            return
        require(
            isinstance(state, PredictState)
            and (state.parameters is self._parameters or state.parameters == self._parameters)
            and state.memory.T.shape == memory.shape,
            "state must be None, or what this policy's predict last returned for the same envs",
        )
        memory[:] = np.where(starts, self._first_memory, state.memory.T)

    def _act(self, observation: Any, info: Any) -> Any:
        reader = self._stepper.policy_batch.reader
        readings = reader.read((observation,))
        self._stepper.notice(0, observation, info)
        action = reader.interface.join(self._stepper.take(readings)[0], observation)
        return np.int64(action) if isinstance(action, int) else action

    def _act_batched(self, batched: Any, info: Any, count: int) -> Any:
        reader = self._stepper.policy_batch.reader
        interface = reader.interface
        readings, legal = reader.read_batched(batched, count), reader.legal_batched(batched, info, count)
        actions = self._stepper.take(readings, legal)
        if interface.team == "joint":
            return actions
        if interface.team == "alone" and not interface.actions.parts:
            return actions[:, 0]
        return _stacked([interface.join(team, None) for team in actions])


def _stacked(actions: list[Any]) -> Any:
    """Each env's action, in the form that a vector env takes."""
    if isinstance(actions[0], dict):
        return {key: _stacked([action[key] for action in actions]) for key in actions[0]}
    if isinstance(actions[0], tuple):
        return tuple(_stacked([*parts]) for parts in zip(*actions, strict=True))
    return np.array(actions)
