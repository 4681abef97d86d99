"""Runs the trials that a set of arms still lacks."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gnp_agent.envs.episode import EnvError
from gnp_agent.experiments import workers as pools
from gnp_agent.experiments.jobs import Arm, Job
from gnp_agent.training.request import MAX_WORKERS
from gnp_agent.training.trial import Trial
from gnp_gym.core.checks import whole_number

MAX_TRIALS = 10_000
FAILURES_SHOWN = 3


class TrialError(RuntimeError):
    """Some trials failed. All the others were finished and saved."""


@dataclass(frozen=True)
class Tally:
    """What observers are told at the start, and after each trial."""

    done: int  # in this call or an earlier one, well or not
    total: int
    failure: str = ""  # of the trial that just ended


TallyObserver = Callable[[Tally], None]


def seeds_from(seed: int, trials: int) -> range:
    first = whole_number("seed", seed, 0, 2**62)
    return range(first, first + whole_number("trials", trials, 1, MAX_TRIALS))


def worker_count(workers: int | None) -> int:
    import joblib

    return joblib.cpu_count() if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)


def check_suits(trial: Trial) -> None:
    """Refuse an algorithm that cannot play its env, before any trial starts."""
    with contextlib.suppress(EnvError), trial.task:  # the trial itself will report that, with its seed
        trial.new_algorithm().close()


def run_missing(
    arms: Sequence[Arm], workers: int, scheduler: Any = None, observers: Sequence[TallyObserver] = ()
) -> None:
    """Finish every trial of these arms. The caller holds the lock on the folder that contains them."""
    total = sum(len(arm.seeds) for arm in arms)
    missing = [(arm, seed) for arm in arms for seed in arm.seeds if arm.lacks(seed)]
    # Seed by seed, so that a change in the machine's load slows all the algorithms alike.
    missing.sort(key=lambda pair: pair[1])
    done, failures, first_traceback = total - len(missing), [], ""
    for observer in observers:
        observer(Tally(done, total))
    if not missing:
        return

    jobs = (Job(arm, seed, local=scheduler is None) for arm, seed in missing)
    if scheduler is not None:
        answers = pools.on_cluster(jobs, scheduler)
    elif min(workers, len(missing)) == 1:
        answers = pools.in_this_process(jobs)
    else:
        kinds = {(arm.request.algorithm, arm.request.task.family): arm for arm, _ in missing}
        samples = [arm.trial(arm.seeds[0]) for arm in kinds.values()]
        answers = pools.on_cores(jobs, min(workers, len(missing)), samples)

    with contextlib.closing(answers):
        for index, answer in answers:
            arm, seed = missing[index]
            answer.save(arm.run_folder(seed), arm.trial(seed))
            done, failure = done + 1, answer.error and f"{arm.label}, seed {seed}: {answer.error}"
            if failure:
                failures.append(failure)
                first_traceback = first_traceback or answer.traceback
            for observer in observers:
                observer(Tally(done, total, failure))
    if failures:
        lines = failures[:FAILURES_SHOWN] + ["..."] * (len(failures) > FAILURES_SHOWN)
        error = TrialError("\n  ".join([f"{len(failures)} of {total} trials failed:", *lines]))
        error.add_note(f"\nThe first failure in full:\n{first_traceback}")
        raise error
