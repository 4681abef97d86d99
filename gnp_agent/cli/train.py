from pathlib import Path
from typing import Any

import click

from gnp_agent import algorithms
from gnp_agent.cli import options
from gnp_agent.cli.progress import announcing_compilation, progress_bar


@click.command()
@options.env_argument
@click.option(
    "--algorithm",
    default=algorithms.DEFAULT,
    callback=options.users_code,
    help="One of `gnp list`, or MODULE:CLASS.",
)
@options.evaluations
@click.option("--seed", default=0, help="The source of all randomness.")
@click.option("--workers", default=1, help="Cores to use. The result is the same.")
@options.env_kwargs
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=options.key_values,
    help="One of the algorithm's settings, which `gnp list` shows. Repeatable.",
)
@options.judgments
@options.bins
@options.out
def train(out: Path | None, **request: Any) -> None:
    """Train a policy on ENV, and save it.

    ENV is a Gymnasium id, MODULE:ID or MODULE:FACTORY. The same command resumes an unfinished run.
    """
    from gnp_agent.runs import RunFolder
    from gnp_agent.training import Trial

    with announcing_compilation():
        trial = Trial(**request)
        folder = RunFolder(out or trial.default_folder)
        folder.check(trial.recipe)
        if folder.started:
            click.echo(
                "This run has finished already." if folder.finished else f"Resuming {folder.path}", err=True
            )
        try:
            with progress_bar() as bar:
                result = trial.run(folder.path, [bar])
        except (KeyboardInterrupt, OSError):
            if folder.started:
                click.echo(f"\nThe run so far is in {folder.path}. The same command resumes it.", err=True)
            raise
    click.echo(f"{result.algorithm} on {result.env}: {result}")
    solved = f" First solved after {result.required_evaluations:,}." if result.success else ""
    click.echo(f"{result.evaluations:,} evaluations in {result.seconds:.1f} s.{solved}")
    click.echo(f"Saved in {folder.path}")
