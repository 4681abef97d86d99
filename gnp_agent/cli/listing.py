import dataclasses
import inspect
import json
import textwrap

import click

from gnp_agent import algorithms
from gnp_agent.cli import options


@click.command("list")
@click.argument("env", default="Tileworld-v0", callback=options.users_code)
@options.env_kwargs
def list_command(env: str, env_kwargs: dict[str, object]) -> None:
    """List our envs, and the algorithms with their settings.

    The settings are the defaults on ENV, or else on Tileworld-v0.
    """
    import gymnasium as gym

    from gnp_agent.rollout.task import Task

    family = Task(env, env_kwargs).family
    click.echo("Envs (any other Gymnasium id works too):")
    for name, spec in gym.registry.items():
        if str(spec.entry_point).startswith("gnp_gym."):
            click.echo(f"  {name}")
    click.echo(f"\nAlgorithms, with their settings on {env} (change one with --set KEY=VALUE):")
    for name in algorithms.ALGORITHMS:
        algorithm = algorithms.find(name)
        summary = (inspect.getdoc(algorithm) or "").partition("\n")[0]
        click.echo(f"\n  {name}{' (default)' * (name == algorithms.DEFAULT)}: {summary}")
        settings = dataclasses.asdict(algorithm.settings_for(family))
        if "paper" in algorithm.setting_names():
            settings["paper"] = False
        pairs = " ".join(
            f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in settings.items()
        )
        click.echo(textwrap.indent(textwrap.fill(pairs, 96), "    "))
