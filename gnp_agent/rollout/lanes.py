"""The contract between a rollout and whatever plays in it.

A job is one player in one episode. Jobs run side by side, each in a lane, and the live lanes are
always the first `count`: when one ends, the last moves into its place.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gnp_agent.interface import Reader
from gnp_gym.compiled import inline

SCRATCH_ROWS = 19


class Lanes(NamedTuple):
    judgments: np.ndarray  # uint16 [agent, judgment, lane]: outcomes, then one more row that is always 0
    readings: np.ndarray  # float64 [agent, judgment, lane]; empty in our compiled games
    memory: np.ndarray  # uint16 [agent, lane]: all that a player may remember, unless it learns
    actions: np.ndarray  # uint16 [agent, lane]
    player: np.ndarray  # uint32 [lane]
    job: np.ndarray  # uint32 [lane]; modulo the number of lanes, it is unique among live jobs
    rewards: np.ndarray  # float64 [lane], of the last step
    terminated: np.ndarray  # bool [lane]
    steps_left: np.ndarray  # int32 [lane]; 0 once the episode has ended, for whatever reason
    steps: np.ndarray  # int64 [1]: since the live lanes began, which they do together
    returns: np.ndarray  # float64 [lane]
    scratch: np.ndarray  # uint32 [SCRATCH_ROWS, lane], free for the player's kernels
    wide_scratch: np.ndarray  # uint64 [2, lane], likewise
    marks: np.ndarray  # uint8 [job, mark]: what the player used in each job
    notes: np.ndarray  # uint16 [job, note]: whatever else it keeps of each


class Jobs(NamedTuple):
    player: np.ndarray  # int64 [job]
    episode: np.ndarray  # int64 [job]: an index into the keys that come with the jobs


class Outcomes(NamedTuple):
    returns: np.ndarray  # float64 [job]
    steps: np.ndarray  # int64 [job]
    terminated: np.ndarray  # bool [job]
    tally: np.ndarray  # int64 [job]: tiles dropped, in Tileworld
    marks: np.ndarray  # uint8 [job, mark]
    notes: np.ndarray  # uint16 [job, note]


@inline
def learn_nothing(data: Any, lanes: Lanes, count: int) -> None:
    pass


@dataclass(frozen=True)
class Players:
    """One or more policies of a kind, as kernels and the arrays that those read."""

    reader: Reader
    data: Any  # a NamedTuple of arrays and numbers
    decide: Callable[[Any, Lanes, int], None]  # fills `actions` from `judgments`, for the live lanes
    # Called after each step. Players that learn run in one thread, and play every step of every episode.
    learn: Callable[[Any, Lanes, int], None] = learn_nothing
    lanes: int | None = None  # at most this many episodes at once
    marks: int = 0
    notes: int = 0
    first_memory: np.ndarray | None = None  # uint16 [player]; otherwise 0
    action_tables: np.ndarray | None = None  # [player, action, ...], in place of the interface's table

    @property
    def learns(self) -> bool:
        return self.learn is not learn_nothing

    def memories(self, jobs: Jobs) -> np.ndarray:
        """What each job's agents remember at reset."""
        return (
            np.zeros(len(jobs.player), np.uint16)
            if self.first_memory is None
            else self.first_memory[jobs.player]
        )


def new_lanes(players: Players, width: int, outcomes: Outcomes, *, compiled_game: bool = False) -> Lanes:
    agents, judgments = players.reader.interface.agents, len(players.reader.interface.judgments)
    return Lanes(
        judgments=np.zeros((agents, judgments + 1, width), np.uint16),
        readings=np.zeros((agents, judgments, 0 if compiled_game else width)),
        memory=np.zeros((agents, width), np.uint16),
        actions=np.zeros((agents, width), np.uint16),
        player=np.zeros(width, np.uint32),
        job=np.zeros(width, np.uint32),
        rewards=np.zeros(width),
        terminated=np.zeros(width, bool),
        steps_left=np.zeros(width, np.int32),
        steps=np.zeros(1, int),
        returns=np.zeros(width),
        scratch=np.zeros((SCRATCH_ROWS, width), np.uint32),
        wide_scratch=np.zeros((2, width), np.uint64),
        marks=outcomes.marks,
        notes=outcomes.notes,
    )


def new_outcomes(jobs: int, marks: int = 0, notes: int = 0) -> Outcomes:
    return Outcomes(
        np.zeros(jobs),
        np.zeros(jobs, int),
        np.zeros(jobs, bool),
        np.zeros(jobs, int),
        np.zeros((jobs, marks), np.uint8),
        np.zeros((jobs, notes), np.uint16),
    )


@inline
def begin(lanes: Lanes, lane: int, job: int, player: int, memory: int, step_limit: int) -> None:
    lanes.job[lane], lanes.player[lane] = job, player
    lanes.returns[lane], lanes.steps_left[lane] = 0.0, step_limit
    for agent in range(len(lanes.memory)):
        lanes.memory[agent, lane] = memory


@inline
def retire(lanes: Lanes, lane: int, last: int, steps: int, outcomes: Outcomes) -> None:
    """Record the job that ended in `lane`, and move lane `last` into its place."""
    job = lanes.job[lane]
    outcomes.returns[job], outcomes.terminated[job] = lanes.returns[lane], lanes.terminated[lane]
    outcomes.steps[job] += steps
    lanes.job[lane], lanes.player[lane] = lanes.job[last], lanes.player[last]
    lanes.returns[lane], lanes.steps_left[lane] = lanes.returns[last], lanes.steps_left[last]
    lanes.rewards[lane] = lanes.rewards[last]
    for agent in range(len(lanes.memory)):
        lanes.memory[agent, lane] = lanes.memory[agent, last]
