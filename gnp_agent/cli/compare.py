import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gnp_agent.cli import options
from gnp_agent.cli.progress import announcing_compilation

if TYPE_CHECKING:
    from gnp_agent.experiments.running import Tally, TallyObserver


def _algorithms(context: Any, option: Any, text: str) -> dict[str, Any]:
    from gnp_agent.algorithms import find

    entries = {}
    for entry in filter(str.strip, text.split(",")):
        label, _, name = map(str.strip, entry.rpartition("="))
        algorithm = find(options.users_code(context, option, name) or "")
        if (label := label or algorithm.name) in entries:
            raise click.BadParameter(f"{label} is there twice: label each variant, as in LABEL={name}")
        entries[label] = algorithm
    return entries


def _settings(context: Any, option: Any, pairs: tuple[str, ...]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for pair in pairs:
        label = pair.partition("=")[0].rpartition(".")[0]
        change = options.key_values(context, option, (pair.removeprefix(f"{label}."),))
        (settings.setdefault(label, {}) if label else settings).update(change)
    return settings


def _tests(context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, Any]:
    tests: dict[str, Any] = {}
    for text in texts:
        words = re.split(r"\s+(?=[\w-]+=)", text.strip())
        env = None if "=" in words[0] else options.users_code(context, option, words.pop(0))
        arguments = options.key_values(context, option, tuple(words))
        tests[text] = (env, arguments) if env else arguments
    return tests


def where_trials_run(command: Callable[..., Any]) -> Callable[..., Any]:
    workers = click.option("--workers", type=int, help="Trials at once.  [default: one on each core]")
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    return workers(scheduler(command))


@contextlib.contextmanager
def trials_bar(folder: Path) -> "Iterator[TallyObserver]":
    """An observer that counts trials and tells of each failure at once."""
    from tqdm import tqdm

    bar = None

    def observe(tally: "Tally") -> None:
        nonlocal bar
        if bar is None:
            if tally.done:
                click.echo(f"{tally.done} of {tally.total} trials are in {folder} already.", err=True)
            bar = tqdm(total=tally.total, initial=tally.done, unit=" trials", smoothing=0.02, delay=0.1)
        if tally.failure:
            bar.clear()
            click.echo(f"Failed: {tally.failure}", err=True)
        bar.update(tally.done - bar.n)
        if tally.done == tally.total:
            bar.close()

    try:
        with announcing_compilation():
            yield observe
    except BaseException:
        if bar is not None:
            bar.close()
            click.echo(f"Finished trials are kept in {folder}. The same command does the rest.", err=True)
        raise


@click.command()
@options.env_argument
@click.option(
    "--algorithms",
    required=True,
    metavar="A,B,...",
    callback=_algorithms,
    help="Names from `gnp list`, or MODULE:CLASS. LABEL=NAME enters a variant under a label of its own.",
)
@click.option("--trials", default=30, help="How many seeds each algorithm gets.")
@options.evaluations
@click.option("--seed", default=0, help="The first trial's seed.")
@options.env_kwargs
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="[LABEL.]KEY=VALUE",
    callback=_settings,
    help="A setting of one algorithm, or of all that have it. Repeatable.",
)
@click.option(
    "--test",
    "tests",
    multiple=True,
    metavar="'[ENV] KEY=VALUE...'",
    callback=_tests,
    help="Also score the final policies with other env arguments, or on another env. Repeatable.",
)
@click.option("--baseline", metavar="LABEL", help="Test each algorithm against this one only.")
@options.judgments
@options.bins
@where_trials_run
@options.out
def compare(out: Path | None, workers: int | None, scheduler: str | None, **request: Any) -> None:
    """Compare algorithms on ENV, with paired seeds.

    Writes tables, learning curves and a report. The same command does only the trials that are missing.

    \b
    gnp compare Tileworld-v0 --algorithms gnp-simplified,gp --test worlds=T2
    gnp compare CartPole-v1 --algorithms gp,wild=gp --set wild.mutation_rate=0.1
    """
    from gnp_agent.experiments.comparing import Contest

    contest = Contest(**request)
    folder = out or contest.default_folder
    with trials_bar(folder) as bar:
        comparison = contest.run(folder, workers, scheduler, [bar])
    click.echo(f"{comparison}\n\nThe report is {folder / 'report.html'}")
