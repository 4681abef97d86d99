"""`compare`: several algorithms on one env, each trained with the same seeds."""

import dataclasses
import functools
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gnp_agent.algorithms import find
from gnp_agent.algorithms.base import Algorithm
from gnp_agent.envs.calibration import DEFAULT_BINS
from gnp_agent.envs.factory import EnvSource
from gnp_agent.envs.interface import JudgmentFunctions
from gnp_agent.envs.labels import Names
from gnp_agent.envs.spaces import describe
from gnp_agent.experiments.comparison import FILES, Comparison
from gnp_agent.experiments.folders import check_outputs, label_folders
from gnp_agent.experiments.jobs import Arm
from gnp_agent.experiments.running import (
    TallyObserver,
    check_suits,
    run_missing,
    seeds_from,
    worker_count,
)
from gnp_agent.experiments.sample import Sample
from gnp_agent.rollout.task import Task
from gnp_agent.support.checks import require
from gnp_agent.support.files import PathLike
from gnp_agent.training.config import is_version_1, mismatches
from gnp_agent.training.runs import RunFolder, folder_name, locked
from gnp_agent.training.trial import Trial

Entry = str | type[Algorithm]
Entries = Sequence[Entry] | Mapping[str, Entry]
# Changes to the env's arguments; another env; or another env and its arguments.
TestEnv = Mapping[str, Any] | EnvSource | tuple[EnvSource, Mapping[str, Any]]

DEFAULT_TRIALS, MAX_ALGORITHMS, MAX_LABEL = 30, 100, 200


class Contest:
    """One checked request to compare algorithms. The arguments are those of `compare`."""

    def __init__(
        self,
        env: EnvSource,
        algorithms: Entries,
        *,
        trials: int = DEFAULT_TRIALS,
        seed: int = 0,
        evaluations: int | None = None,
        steps: int | None = None,
        seconds: float | None = None,
        settings: Mapping[str, Any] | None = None,
        tests: Mapping[str, TestEnv] | None = None,
        baseline: str | None = None,
        **training: Any,
    ) -> None:
        entries, self.seeds = _labelled(algorithms), seeds_from(seed, trials)
        require(baseline in (None, *entries), f"the baseline {baseline!r} is not one of {', '.join(entries)}")
        changes = _settings_by_label(entries, settings or {})
        request = functools.partial(Trial, env, workers=1, cpu_seconds=seconds, steps=steps, **training)
        if evaluations is None and steps is None and seconds is None:
            # Left to themselves, algorithms would get different budgets.
            evaluations = request().default_budget.evaluations
        self.requests = {
            label: request(algorithm=algorithm, evaluations=evaluations, settings=changes[label])
            for label, algorithm in entries.items()
        }
        self._first = next(iter(self.requests.values()))
        self.tests = {name: _test_task(self._first.task, name, test) for name, test in (tests or {}).items()}
        self.baseline = baseline
        for each in self.requests.values():
            check_suits(each)

    @property
    def default_folder(self) -> Path:
        configs = {label: dataclasses.asdict(each.config) for label, each in self.requests.items()}
        return folder_name("compare", self._first.config.env, distinct_by=configs)

    def run(
        self,
        out: PathLike | None = None,
        workers: int | None = None,
        scheduler: Any = None,
        observers: Sequence[TallyObserver] = (),
        overwrite: bool = False,
    ) -> Comparison:
        workers = worker_count(workers)
        folder = Path(tempfile.mkdtemp(prefix="gnp-compare-") if out is None else out)
        with locked(folder):
            places = label_folders(folder / "trials", self.requests)
            arms = [
                Arm(label, each, self.seeds, places[label], self.tests)
                for label, each in self.requests.items()
            ]
            _check_trials(folder, arms)
            check_outputs(folder, FILES, folder.glob("trials/*/seed-*"), overwrite)
            try:
                run_missing(arms, workers, scheduler, observers)
            except BaseException as error:
                error.add_note(f"Finished trials are kept. To go on from them, give out={str(folder)!r}.")
                raise
            comparison = Comparison([*map(Sample, arms)], self.baseline, None if out is None else folder)
            if out is not None:
                comparison.save(folder, overwrite=overwrite)
        if out is None:
            shutil.rmtree(folder)
        return comparison


def _labelled(algorithms: Entries) -> dict[str, type[Algorithm]]:
    require(not isinstance(algorithms, str | type), "algorithms must be a list, or a dict by label")
    require(1 <= len(algorithms) <= MAX_ALGORITHMS, f"give from 1 to {MAX_ALGORITHMS} algorithms")
    if isinstance(algorithms, Mapping):
        entries = {label: find(entry) for label, entry in algorithms.items()}
    else:
        entries = {algorithm.name: algorithm for algorithm in map(find, algorithms)}
        require(len(entries) == len(algorithms), "an algorithm is there twice: give each variant a label")
    for label in entries:
        _check_label(label)
    return entries


def _check_label(label: Any) -> None:
    require(
        isinstance(label, str) and label.strip() and label.isprintable() and len(label) <= MAX_LABEL,
        f"a label must be one line of 1 to {MAX_LABEL} characters, not {label!r:.60}",
    )


def _settings_by_label(
    entries: Mapping[str, type[Algorithm]], settings: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    own = {key: value for key, value in settings.items() if key in entries and isinstance(value, Mapping)}
    changes: dict[str, dict[str, Any]] = {label: {} for label in entries}
    for key in (key for key in settings if key not in own):
        takers = [label for label in entries if key in entries[label].setting_names()]
        require(takers, f"{key!r} is neither one of {', '.join(entries)} nor a setting of any of them")
        for label in takers:
            changes[label][key] = settings[key]
    return {label: {**shared, **own.get(label, {})} for label, shared in changes.items()}


def _test_task(training: Task, name: str, test: TestEnv) -> Task:
    _check_label(name)
    if isinstance(test, Mapping):
        task = Task(training.source, training.env_kwargs | dict(test))
    else:
        task = Task(*test) if isinstance(test, tuple) else Task(test)
    require(
        _agents_spaces(task) == _agents_spaces(training),
        f"the test {name} has {task.team.spaces}; but the policies are for {training.team.spaces}",
    )
    return task


def _agents_spaces(task: Task) -> tuple[str, str]:
    """One agent's spaces. A policy plays with a team of any size."""
    return describe(task.team.observation_space), describe(task.team.action_space)


def _check_trials(folder: Path, arms: Sequence[Arm]) -> None:
    """Algorithms may join a comparison, but all play the same env, and a label keeps its meaning."""
    asked = {arm.folder: arm.request for arm in arms}
    for place in sorted(folder.glob("trials/*")):
        if run := next((run for run in map(RunFolder, sorted(place.glob("seed-*"))) if run.started), None):
            free = ("seed",) if place in asked else ("seed", "algorithm", "settings")
            saved, request = run.config(), asked.get(place, arms[0].request)
            changes = mismatches(saved, request.config, ignoring=free)
            require(
                not changes,
                f"{folder} holds another comparison: for {place.name}, {'; '.join(changes[:3])}. "
                "Choose another folder",
            )
            if is_version_1(saved):
                run.check_by_scoring(request.task, request.judgments)


def compare(
    env: EnvSource,
    algorithms: Entries,
    trials: int = DEFAULT_TRIALS,
    evaluations: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    *,
    steps: int | None = None,
    seconds: float | None = None,
    target: float | None = None,
    settings: Mapping[str, Any] | None = None,
    tests: Mapping[str, TestEnv] | None = None,
    baseline: str | None = None,
    judgments: JudgmentFunctions | None = None,
    bins: int = DEFAULT_BINS,
    names: Names | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    scheduler: Any = None,
    observers: Sequence[TallyObserver] = (),
) -> Comparison:
    """Train each algorithm with the same seeds. The results do not depend on the workers or the cluster.

    `env`, `env_kwargs`, `judgments`, `bins` and `names` are as in `train`. A trial ends at its first limit.

    Args:
        algorithms: Names from `gnp list` or subclasses of `Algorithm`: a list, or a dict by your own labels.
        trials: How many seeds each algorithm gets, counting up from `seed`.
        evaluations: A trial's budget in fitness evaluations. With no budget, all get the env's default one.
        steps: A trial's budget in env steps.
        seconds: A trial's budget in CPU seconds, without scoring and compiling. Results then vary by machine.
        target: A fitness at which a trial ends early.
        workers: How many trials run at once on this machine. By default, one on each core.
        settings: `{label: {setting: value}}` for one algorithm; `{setting: value}` for all that have it.
        tests: More envs to score the final policies on, by name. Each is a dict of changes to `env_kwargs`,
            another env, or a pair of another env and its arguments.
        baseline: Test each algorithm against this label only, and not against every other.
        out: A folder for the trials and the report, and to resume from. By default nothing is kept.
        overwrite: Let the report replace even files that we did not write, or that were edited since.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`, to run the trials on.
        observers: Functions that get a `Tally` at the start and after each trial.
    """
    contest = Contest(
        env,
        algorithms,
        trials=trials,
        evaluations=evaluations,
        steps=steps,
        seconds=seconds,
        target=target,
        seed=seed,
        env_kwargs=env_kwargs,
        settings=settings,
        tests=tests,
        baseline=baseline,
        judgments=judgments,
        bins=bins,
        names=names,
    )
    return contest.run(out, workers, scheduler, observers, overwrite)
