"""One run: which folder it belongs in, and whether it begins, goes on or is already finished there."""

import contextlib
import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from gnp_agent.support.files import PathLike
from gnp_agent.training import checkpoints
from gnp_agent.training.checkpoints import Progress
from gnp_agent.training.config import began_in_version_1, is_version_1, same_limits
from gnp_agent.training.loop import Loop, Observer
from gnp_agent.training.request import Request
from gnp_agent.training.result import Result
from gnp_agent.training.runs import RunFolder, folder_name, locked


class Trial(Request):
    """A request that can be run, here or in another process, and in a folder or without one."""

    @property
    def default_folder(self) -> Path:
        """Under runs/: the folder of this run, or else of a finished one that it continues, or a new one."""
        config = self.config
        new = folder_name(
            config.env, config.algorithm, f"seed{config.seed}", distinct_by=dataclasses.asdict(config)
        )
        continued = None
        for folder in map(RunFolder, sorted(new.parent.glob(f"{new.name.rpartition('_')[0]}_*"))):
            with contextlib.suppress(ValueError):  # another run's folder, or a damaged one
                saved = folder.config()
                # A finished run of version 1 is not what today's algorithms would give.
                if folder.finished and began_in_version_1(saved):
                    continue
                if same_limits(saved, self.check_folder(folder).config):
                    return folder.path
                if folder.finished:
                    continued = continued or folder.path
        numbered = (new.with_name(f"{new.name}-{number}") for number in itertools.count(2))
        return continued or next(path for path in itertools.chain([new], numbered) if not path.exists())

    def check_folder(self, folder: RunFolder) -> Self:
        """Refuse a folder unless it is free, or holds this run under limits from which it can go on.

        Returns this trial, or for a folder of format version 1, the trial that its arguments meant then.
        """
        saved = folder.config() if folder.started else None
        trial = self.as_in_version_1() if saved and began_in_version_1(saved) else self
        folder.check(trial.config, continuing=True)
        if saved and is_version_1(saved):
            folder.refuse(trial.changes_to_newer_settings(saved))
            folder.check_by_scoring(self.task, self.judgments)
        return trial

    def run(self, out: PathLike | None = None, observers: Sequence[Observer] = ()) -> Result:
        """Train; or, in a folder that has this run, go on from where it stopped."""
        with self.task:
            if out is None:
                with contextlib.closing(self.new_algorithm()) as algorithm:
                    return Loop(self, algorithm, Progress(steps=0), None, observers).run()
            folder = RunFolder(out)
            return self.check_folder(folder)._run_in(folder, observers)

    def _run_in(self, folder: RunFolder, observers: Sequence[Observer]) -> Result:
        if folder.answers(self.config):
            return folder.result(self.judgments)
        with contextlib.closing(self.new_algorithm(folder.interface())) as algorithm:
            algorithm.snapshot()  # refuses, before any work, a state that cannot be saved
            with locked(folder.path):
                folder.check(self.config, continuing=True)  # another process may have been here meanwhile
                if folder.answers(self.config):
                    return folder.result(self.judgments)
                progress = Progress(steps=0)
                if folder.checkpoint.exists():
                    progress = checkpoints.restore(folder.checkpoint, self.config, algorithm)
                folder.begin(self.config)
                result = Loop(self, algorithm, progress, folder, observers).run()
                folder.finish(result)
                return result
