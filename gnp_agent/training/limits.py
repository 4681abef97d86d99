"""When a run's limits end it, and when new limits come too late for it."""

from gnp_agent.algorithms.arena import Arena, Limits
from gnp_agent.training.result import RunConfig

# A generation may carry a run this share past a limit on steps or time.
SLACK = 0.1


def reached(arena: Arena, next_cost: int, episode_steps: float) -> str | None:
    """Why there can be no further generation, if that is so.

    Args:
        arena: The limits, and what has been used.
        next_cost: The most episodes that the next generation can use.
        episode_steps: How many steps an episode has lately taken.
    """
    limits, budget = arena.limits, "budget" if arena.limited else "default budget"
    if limits.evaluations and next_cost > arena.left:
        return _reason(f"{budget} of {limits.evaluations:,} evaluations", arena.left)
    growth = next_cost * episode_steps / max(1, arena.steps)
    for used, limit, unit in (
        (arena.steps, limits.steps, "steps"),
        (arena.seconds, limits.seconds, "seconds"),
        (arena.cpu_seconds, limits.cpu_seconds, "CPU seconds"),
    ):
        if limit is None:
            continue
        # A long generation is left out if the run is nearer to its limit without it.
        left = limit - used
        if left <= 0 or growth * used - left > max(SLACK * limit, left):
            return _reason(f"{budget} of {limit:,.15g} {unit}", left)
    return None


def only_steps(limits: Limits) -> bool:
    """Whether steps are the only budget, so that a run which plays none would never end."""
    return bool(limits.steps) and not (limits.evaluations or limits.seconds or limits.cpu_seconds)


def _reason(budget: str, left: float) -> str:
    return f"another generation would overrun its {budget}" if left > 0 else f"it had used its {budget}"


def overrun(saved: RunConfig, asked: RunConfig, used: dict[str, float | None]) -> list[str]:
    """In words, the asked limits that are lower than both the saved ones and what the run has used.

    `used` has an amount for each budget of a `RunConfig`, by the name of its field.
    """
    complaints = []
    for name, amount in used.items():
        old, new = getattr(saved, name), getattr(asked, name)
        if new is not None and amount is not None and new < min(amount, old or amount):
            complaints.append(f"{name} is {old} there and {new} here, and the run has used {amount:,.0f}")
    return complaints
