"""Rollouts on our own games, with the rules and the players in one compiled loop."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from gnp_agent.rollout.lanes import Jobs, Lanes, Outcomes, Players, begin, new_lanes, new_outcomes, retire
from gnp_gym.compiled import bind, inline
from gnp_gym.game import TALLY, Game

# Enough lanes to fill vector instructions, and few enough to stay in the processor's caches.
LANES = 128
# In shorter episodes, looking for cycles costs more than skipping them saves.
LONG_EPISODE = 200

# Bound to a game's and a player's kernels.
observe: Any = None
step: Any = None
decide: Any = None
learn: Any = None


class Snapshots(NamedTuple):
    """An earlier state of each live job, at `job % lanes`. Empty when cycles are not looked for."""

    states: np.ndarray  # int32 [slot, row]: pieces, then memory
    returns: np.ndarray  # float64 [slot]


@inline
def _copy_episode(source: Any, source_lane: int, target: Any, lane: int) -> None:
    source_board, board = source.boards[source_lane], target.boards[lane]
    for cell in range(len(board)):
        board[cell] = source_board[cell]
    for row in range(len(target.pieces)):
        target.pieces[row, lane] = source.pieces[row, source_lane]


@inline
def _skip_cycles(
    batch: Any, lanes: Lanes, count: int, steps: int, earlier: Snapshots, outcomes: Outcomes
) -> None:
    """Brent's method: a job back in the state of its snapshot only repeats itself, so add up the repeats."""
    rows = len(batch.pieces)
    taken = 1
    while taken * 2 <= steps:
        taken *= 2
    period = steps - taken
    for lane in range(count):
        slot = lanes.job[lane] % len(lanes.job)
        repeats = period > 0
        for row in range(earlier.states.shape[1]):
            value = batch.pieces[row, lane] if row < rows else lanes.memory[row - rows, lane]
            if period == 0:
                earlier.states[slot, row] = value
            repeats &= earlier.states[slot, row] == value
        if period == 0:
            earlier.returns[slot] = lanes.returns[lane]
        elif repeats:
            cycles = lanes.steps_left[lane] // period
            lanes.returns[lane] += cycles * (lanes.returns[lane] - earlier.returns[slot])
            lanes.steps_left[lane] -= cycles * period
            outcomes.steps[lanes.job[lane]] += cycles * period


def _play(
    starts: Any,
    batch: Any,
    data: Any,
    lanes: Lanes,
    earlier: Snapshots,
    jobs: Jobs,
    memories: np.ndarray,
    outcomes: Outcomes,
    first_job: int,
    end_job: int,
    step_limit: int,
) -> None:
    for first in range(first_job, end_job, len(lanes.job)):
        count = min(len(lanes.job), end_job - first)
        for lane in range(count):
            job = first + lane
            _copy_episode(starts, jobs.episode[job], batch, lane)
            begin(lanes, lane, job, jobs.player[job], memories[job], step_limit)
        steps = 0
        while count:
            observe(batch, count, lanes.judgments)
            decide(data, lanes, count)
            step(batch, count, lanes.actions, lanes.rewards, lanes.terminated)
            steps += 1
            for lane in range(count):
                lanes.returns[lane] += lanes.rewards[lane]
                lanes.steps_left[lane] = (lanes.steps_left[lane] - 1) * (not lanes.terminated[lane])
            learn(data, lanes, count)
            if len(earlier.returns):
                _skip_cycles(batch, lanes, count, steps, earlier, outcomes)
            for lane in range(count - 1, -1, -1):
                if lanes.steps_left[lane] == 0:
                    count -= 1
                    outcomes.tally[lanes.job[lane]] = batch.pieces[TALLY, lane]
                    retire(lanes, lane, count, steps, outcomes)
                    if lane < count:
                        _copy_episode(batch, count, batch, lane)


class CompiledRollout:
    """Plays jobs on a game, in `workers` threads."""

    def __init__(self, game: Game, workers: int) -> None:
        self.game, self.workers = game, workers
        self._threads = ThreadPoolExecutor(workers - 1) if workers > 1 else None
        self._started: tuple[bytes, Any] = (b"", None)
        self._spaces: dict[tuple[int, int, bool], tuple[Any, Lanes, Snapshots]] = {}

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown()

    def play(self, players: Players, keys: np.ndarray, jobs: Jobs, step_limit: int) -> Outcomes:
        rules, total = self.game.rules, len(jobs.player)
        play = bind(_play, observe=rules.observe, step=rules.step, decide=players.decide, learn=players.learn)
        if self._started[0] != keys.tobytes():
            self._started = (keys.tobytes(), self.game.started(keys))
        starts, memories = self._started[1], players.memories(jobs)
        outcomes = new_outcomes(total, players.marks)
        shares = 1 if players.learns else max(1, min(self.workers, total // 32))

        def play_share(share: int) -> None:
            batch, lanes, earlier = self._space(players, share, step_limit)
            lanes = lanes._replace(marks=outcomes.marks)
            first, end = total * share // shares, total * (share + 1) // shares
            play(
                starts, batch, players.data, lanes, earlier, jobs, memories, outcomes, first, end, step_limit
            )

        others = (
            [self._threads.submit(play_share, share) for share in range(1, shares)] if self._threads else []
        )
        play_share(0)
        for other in others:
            other.result()
        return outcomes

    def _space(self, players: Players, share: int, step_limit: int) -> tuple[Any, Lanes, Snapshots]:
        """One thread's working arrays."""
        width, cycles = players.lanes or LANES, step_limit > LONG_EPISODE and not players.learns
        if (share, width, cycles) not in self._spaces:
            batch = self.game.allocate(width)
            lanes = new_lanes(players, width, np.zeros((0, 0), np.uint8), compiled_game=True)
            slots, rows = width * cycles, len(batch.pieces) + len(lanes.memory)
            earlier = Snapshots(np.zeros((slots, rows), np.int32), np.zeros(slots))
            self._spaces[share, width, cycles] = (batch, lanes, earlier)
        return self._spaces[share, width, cycles]
