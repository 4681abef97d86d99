"""Records more of a walk than its set of transited branches: how often each was transited, and in what order.

The walk calls `record_round` and `record_action`. Where its recording is None they compile to nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from gnp_agent.policies.batch import RolloutState
from gnp_gym.core.compiled import inline

NO_BRANCH = 0  # the log holds each branch plus one


class Recording(NamedTuple):
    """The counts go to `RolloutState.statistics`. The log has no steps unless the order is wanted."""

    judging: np.ndarray  # bool [branch]: whether it is a judgment's
    # uint32 [step, agent, round, request]. The rounds after an agent's action repeat that action's branch.
    log: np.ndarray
    rewards: np.ndarray  # float64 [step, request]


@inline
def _count(
    judging: np.ndarray, kind: bool, branches: np.ndarray, lanes: RolloutState, agent: int, count: int
) -> None:
    """Count the branches of one kind: those of judgments, or those of processing nodes."""
    if lanes.statistics.shape[1]:
        for lane in range(count):
            branch = branches[lane]
            counts = (judging[branch] == kind) & lanes.present[agent, lane]
            lanes.statistics[lanes.request[lane], branch] += counts


@inline
def record_round(
    recording: Any, depth: int, branches: np.ndarray, lanes: RolloutState, agent: int, count: int
) -> None:
    """Take note of the branch that each lane has just followed."""
    if recording is not None:
        _count(recording.judging, True, branches, lanes, agent, count)
        if lanes.steps[0] < len(recording.log):
            row = recording.log[lanes.steps[0], agent, depth]
            for lane in range(count):
                row[lanes.request[lane]] = (branches[lane] + 1) * lanes.present[agent, lane]


@inline
def record_action(recording: Any, branches: np.ndarray, lanes: RolloutState, agent: int, count: int) -> None:
    """Count the processing nodes' branches, once, after the last round has repeated them."""
    if recording is not None:
        _count(recording.judging, False, branches, lanes, agent, count)
