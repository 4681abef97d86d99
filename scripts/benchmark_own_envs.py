"""Speed on other people's envs: the trainer's share of a run, and what workers and a cluster gain.

python scripts/benchmark_own_envs.py [share] [workers] [cluster]

Workers and the cluster are timed by the clock, so give them an otherwise idle machine.
"""

import argparse
import threading
import time
from typing import Any

import gymnasium as gym
import tables
from timing import time_in

import gnp_agent

PAGE = "own-envs.md"
SHARE_STEPS = {"LunarLander-v3": 300_000, "Hopper-v5": 100_000, "Pendulum-v1": 150_000}
WORKER_STEPS = 600_000
SLEEP_SECONDS, CLUSTER_WORKERS, CLUSTER_EVALUATIONS = 0.002, 4, 100


def timed_run(env: Any, **options: Any) -> tuple[float, gnp_agent.Result]:
    started = time.perf_counter()
    result = gnp_agent.train(env, **options)
    return time.perf_counter() - started, result


def same(one: gnp_agent.Result, other: gnp_agent.Result) -> str:
    return "yes" if (one.history, one.policy.to_json()) == (other.history, other.policy.to_json()) else "NO"


def compile_kernels(env: str) -> None:
    gnp_agent.train(env, steps=5_000, workers=1, env_kwargs={"max_episode_steps": 5})


def share() -> None:
    rows = []
    for env, steps in SHARE_STEPS.items():
        compile_kernels(env)
        with time_in(gym.wrappers.TimeLimit, "reset", "step") as inside:  # the outermost wrapper
            seconds, _ = timed_run(env, steps=steps, workers=1)
        rows.append((env, f"{steps:,}", f"{1 - inside[0] / seconds:.0%}"))
    tables.publish(PAGE, "share", tables.markdown(("Env", "Steps of gnp-plus", "Time outside the env"), rows))


def workers() -> None:
    env, rows = "LunarLander-v3", []
    compile_kernels(env)
    alone, expected = timed_run(env, steps=WORKER_STEPS, workers=1)
    for count in (2, None):
        seconds, result = timed_run(env, steps=WORKER_STEPS, workers=count)
        rows.append((count or "The default", f"{alone / seconds:.2f}x", same(expected, result)))
    head = (f"Workers, on {WORKER_STEPS:,} steps of {env}", "Speed, against one", "Same result")
    tables.publish(PAGE, "workers", tables.markdown(head, rows))


class Sleepy(gym.Wrapper):
    """Stands for a simulator that takes its time elsewhere."""

    def step(self, action: Any) -> Any:
        time.sleep(SLEEP_SECONDS)
        return self.env.step(action)


def sleepy_pendulum() -> gym.Env:
    return Sleepy(gym.make("Pendulum-v1", max_episode_steps=20))


def cluster() -> None:
    import distributed
    import psutil

    options = {"algorithm": "gnp-simplified", "evaluations": CLUSTER_EVALUATIONS, "workers": 1}
    gnp_agent.train("Pendulum-v1", "gnp-simplified", 1, workers=1, env_kwargs={"max_episode_steps": 2})
    alone, expected = timed_run(sleepy_pendulum, **options)
    with (
        distributed.LocalCluster(
            n_workers=CLUSTER_WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as local,
        distributed.Client(local) as client,
    ):
        seconds, result = timed_run(sleepy_pendulum, scheduler=client, **options)
        rows = [(f"{CLUSTER_WORKERS} Dask workers", f"{alone / seconds:.2f}x", same(expected, result))]
        victim = psutil.Process(next(iter(local.workers.values())).pid)
        killer = threading.Timer(seconds / 3, victim.kill)
        killer.start()
        seconds, result = timed_run(sleepy_pendulum, scheduler=client, **options)
        if victim.is_running():
            raise RuntimeError("the run ended before its worker was killed")
        rows.append(
            ("The same, with one killed during the run", f"{alone / seconds:.2f}x", same(expected, result))
        )
    head = (
        f"An env that sleeps {SLEEP_SECONDS * 1000:g} ms in each step",
        "Speed, against one process",
        "Same result",
    )
    tables.publish(PAGE, "cluster", tables.markdown(head, rows))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (share, workers, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    for name in tables.matching(parts, parser.parse_args().parts):
        parts[name]()
