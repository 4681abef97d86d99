"""Results do not depend on where trials run."""

import json
import os
import signal
from pathlib import Path

import gymnasium as gym
import pytest

import gnp_agent

PAIR = ["gnp-uniform", "gnp-simplified"]
REQUEST = {
    "trials": 6,
    "evaluations": 500,
    "settings": {"crossovers": 4, "mutants": 5},
    "tests": {"T1": {"worlds": "T1"}},
}


def contents(folder):
    """Every saved trial, but for its time."""
    files = {path.relative_to(folder): path.read_text() for path in folder.glob("trials/*/*/[!.]*")}
    for name in (name for name in files if name.name == "result.json"):
        files[name] = json.loads(files[name]) | dict.fromkeys(("seconds", "checksum", "versions"))
    return files


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-worker")
    gnp_agent.compare("Tileworld-v0", PAIR, workers=1, out=folder, **REQUEST)
    assert len(contents(folder)) == 12 * 4
    return contents(folder)


def test_two_workers_give_what_one_gives(expected, tmp_path):
    gnp_agent.compare("Tileworld-v0", PAIR, workers=2, out=tmp_path, **REQUEST)
    assert contents(tmp_path) == expected


def test_workers_get_the_users_own_registration_and_judgments(monkeypatch):
    spec = gym.envs.registration.EnvSpec(
        "Mine-v0", gym.spec("FrozenLake-v1").entry_point, max_episode_steps=20
    )
    monkeypatch.setitem(gym.registry, spec.id, spec)
    request = {"trials": 2, "evaluations": 100, "judgments": {"row": (lambda cell: cell // 4, 4)}}
    one, two = (gnp_agent.compare("Mine-v0", PAIR[:1], workers=count, **request) for count in (1, 2))
    assert [row | {"seconds": 0} for row in one.trials] == [row | {"seconds": 0} for row in two.trials]


def test_a_cluster_gives_the_same_even_when_a_worker_is_killed(expected, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        (tmp_path / "elsewhere").mkdir()
        client.run(os.chdir, tmp_path / "elsewhere")
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker(tally):
            if tally.done and not killed:
                killed.append(next(address for address, tasks in client.processing().items() if tasks))
                os.kill(pids[killed[0]], getattr(signal, "SIGKILL", signal.SIGTERM))

        address = cluster.scheduler_address
        gnp_agent.compare(
            "Tileworld-v0", PAIR, scheduler=address, out="out", observers=[kill_a_busy_worker], **REQUEST
        )
        assert killed[0] not in client.nthreads()
    assert contents(Path("out")) == expected
    assert not any(Path("elsewhere").iterdir())
