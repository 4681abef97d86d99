import re
from pathlib import Path
from typing import Any

import click

from gnp_agent.cli import options
from gnp_agent.cli.progress import announce_compilation, trials_bar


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


def _tests(context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, Any]:
    tests: dict[str, Any] = {}
    for text in texts:
        words = re.split(r"\s+(?=[\w-]+=)", text.strip())
        env = None if "=" in words[0] else options.users_code(context, option, words.pop(0))
        arguments = options.key_values(context, option, tuple(words))
        tests[text] = (env, arguments) if env else arguments
    return tests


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
@click.option(
    "--evaluations",
    type=options.COUNT,
    help="A trial's budget in fitness evaluations.  [default: 300000 in Tileworld, else 5000]",
)
@click.option("--steps", type=options.COUNT, help="A trial's budget in env steps.")
@click.option("--seconds", "--cpu-seconds", type=float, help="A trial's budget in CPU seconds.")
@click.option("--target", type=float, help="A fitness at which a trial ends early.")
@click.option("--seed", default=0, help="The first trial's seed.")
@options.env_kwargs
@options.settings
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
@options.names
@options.where_trials_run
@options.out
@options.force
def compare(
    out: Path | None, workers: int | None, scheduler: str | None, overwrite: bool, **request: Any
) -> None:
    """Compare algorithms on ENV, with paired seeds.

    Writes tables, learning curves and a report. The same command does only the trials that are missing.
    --set changes each algorithm that has the setting, or with LABEL.KEY=VALUE only one.

    \b
    gnp compare Tileworld-v0 --algorithms gnp-simplified,gp --test worlds=T2
    gnp compare CartPole-v1 --algorithms gnp-plus,ppo --steps 50000 --trials 10
    gnp compare CartPole-v1 --algorithms gp,wild=gp --set wild.mutation_rate=0.1
    """
    from gnp_agent.experiments.comparing import Contest

    announce_compilation()
    contest = Contest(**request)
    folder = out or contest.default_folder
    with trials_bar(folder) as bar:
        comparison = contest.run(folder, workers, scheduler, [bar], overwrite)
    click.echo(f"{comparison}\n\nThe report is {folder / 'report.html'}")
