"""The pictures that go with a trained run: its graph, its learning curve, and its return against size."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path

from gnp_agent.explaining.explanation import Explanation
from gnp_agent.pictures.plots import save_figure
from gnp_agent.pictures.runs import curve_figure, front_figure
from gnp_agent.policies.graph.policy import GraphPolicy
from gnp_agent.rollout.task import Task
from gnp_agent.training.result import Result

# The policy plays this long, to find how much each branch is used.
_SURVEY_SECONDS = 1


def curve_png(result: Result) -> bytes:
    curve_figure(result).savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def save_pictures(task: Task, result: Result, folder: Path) -> list[Path]:
    """Draw those that a finished run's folder lacks. A failure is only a warning: the run itself is safe."""

    def save_graph(path: Path) -> None:
        Explanation(task, result.policy, seconds=_SURVEY_SECONDS).save(path)

    pictures: dict[str, Callable[[Path], None]] = {}
    if isinstance(result.policy, GraphPolicy):
        pictures["graph.svg"] = save_graph
    pictures["curve.png"] = lambda path: save_figure(curve_figure(result), path)
    if len(result.front) > 1:
        pictures["sizes.png"] = lambda path: save_figure(front_figure(result), path)
    for name, save in pictures.items():
        try:
            if not (folder / name).exists():
                save(folder / name)
        except Exception as error:
            warnings.warn(f"the run is saved, but {name} could not be drawn: {error}", stacklevel=2)
    return [folder / name for name in pictures if (folder / name).exists()]
