"""The outcome of `compare`: its numbers, tables, figures and files."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gnp_agent.experiments import cells
from gnp_agent.experiments.figures import learning_figure, size_figure
from gnp_agent.experiments.folders import claim_outputs
from gnp_agent.experiments.glossary import glossary
from gnp_agent.experiments.report import (
    Block,
    Paragraph,
    Picture,
    Table,
    made_with,
    report_files,
    write_report,
)
from gnp_agent.experiments.sample import COSTS, CPU_SECONDS, EVALUATIONS, SIZES, STEPS, Cost, Sample, column
from gnp_agent.experiments.statistics import Estimate
from gnp_agent.experiments.summaries import significance_rows, summary_row
from gnp_agent.support.checks import require
from gnp_agent.support.files import PathLike
from gnp_agent.support.tables import write_csv
from gnp_agent.training.result import Score
from gnp_gym.core.checks import one_of

ENOUGH_TRIALS = 10
FAIR_EXCESS = 0.1  # the share by which trials may overrun their budget without a caveat
CSV_TABLES = ("trials", "summary", "significance")
CURVE_FILES = {EVALUATIONS: "curves", STEPS: "curves-steps", CPU_SECONDS: "curves-seconds"}
FILES = (*report_files("report", [*CURVE_FILES.values(), "sizes"]), *(f"{name}.csv" for name in CSV_TABLES))
USED = {"evaluations": "FEs", "steps": "Steps", "cpu_seconds": "CPU s", "seconds": "Seconds"}
REQUIRED = {EVALUATIONS: "RFEs", STEPS: "Steps to success", CPU_SECONDS: "CPU s to success"}


class Comparison:
    """What `compare` returns. Printing it shows its tables.

    Args:
        samples: Each algorithm's trials.
        baseline: The label that the others are tested against. With None, every pair is tested.
        folder: Where the trials are kept, if they are.

    Attributes:
        trials: A dict for each trial. Like the next two, it is a list that `pandas.DataFrame` takes.
        summary: A dict for each algorithm and env.
        significance: A dict for each test.
        curves: Each algorithm's mean fitness against evaluations.
        caveats: Sentences on what these trials cannot show.
    """

    def __init__(self, samples: Sequence[Sample], baseline: str | None, folder: Path | None) -> None:
        self.folder, self._first = folder, samples[0]
        self._samples = {sample.label: sample for sample in samples}
        # Trials that the first release saved have no steps and no CPU time.
        self._costs = [cost for cost in COSTS.values() if all(cost.name in sample for sample in samples)]
        self._curves = {cost: {each.label: each.curve(cost=cost) for each in samples} for cost in self._costs}
        self._limits = {
            cost: limit for cost in COSTS.values() if (limit := getattr(self._first.config, cost.limit))
        }
        self.curves = self._curves[EVALUATIONS]
        self.trials = [row for sample in samples for row in sample.rows]
        self.summary = [summary_row(sample, test) for test in self._first.measures for sample in samples]
        pairs = list(itertools.combinations(samples, 2))
        if baseline is not None:
            pairs = [(sample, self._samples[baseline]) for sample in samples if sample.label != baseline]
        self.significance = significance_rows(pairs, list(self._first.measures))
        self.caveats = list(self._caveats())

    def _caveats(self) -> Iterator[str]:
        if (count := len(self._first)) < ENOUGH_TRIALS:
            yield (
                f"Too few trials to conclude anything: with {count}, intervals are too narrow and p-values "
                f"unreliable. Run at least {ENOUGH_TRIALS}."
            )
        if len(self._costs) < len(COSTS):
            yield "Some trials are from a release that did not record steps, CPU time or sizes."
        for cost, limit in self._limits.items():
            for label, sample in self._samples.items():
                if (excess := sample[cost.name].mean() / limit - 1) > FAIR_EXCESS:
                    yield (
                        f"{label} used {excess:.0%} more {cost.words} than the budget, since a generation is "
                        "never cut short. Give a larger budget, or compare the curves where they cross it."
                    )

    def __repr__(self) -> str:
        return "\n\n".join([*(table.plain() for table in self._tables()), *self.caveats])

    def figure(self, cost: str | None = None) -> Figure:
        """The learning curves, as a matplotlib figure.

        Args:
            cost: The horizontal axis: "evaluations", "steps" or "cpu_seconds". By default, the budget's unit.
        """
        unit = (
            next(iter(self._limits), EVALUATIONS) if cost is None else COSTS[one_of("cost", cost, [*COSTS])]
        )
        require(unit in self._costs, f"some of these trials did not record their {unit.words}")
        score, title = self._measure(None), self._first.config.env
        return learning_figure(self._curves[unit], unit, self._limits.get(unit), score, title)

    def size_figure(self) -> Figure:
        """Each final policy's fitness against its size, as a matplotlib figure."""
        require(self._sized, "none of these policies has a size")
        return size_figure([*self._samples.values()], self._measure(None), self._first.config.env)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> Path:
        """Write the tables, the figures and the report. Returns the HTML report's path.

        Args:
            folder: Where to write them.
            overwrite: Replace even files that we did not write, or that were edited since.
        """
        claim_outputs(Path(folder), FILES, overwrite)
        for name in CSV_TABLES:
            write_csv(Path(folder, f"{name}.csv"), getattr(self, name))
        settings = [
            [label, each.config.algorithm, _pairs(each.config.settings)]
            for label, each in self._samples.items()
        ]
        first, *others = self._tables()
        blocks: list[Block] = [
            self._introduction(),
            *map(Paragraph, self.caveats),
            first,
            *self._pictures(),
            *others,
            Table("Settings", ["Label", "Algorithm", "Settings"], settings, words=3),
        ]
        versions = made_with(pair for sample in self._samples.values() for pair in sample.versions)
        title = f"Comparison on {self._first.config.env}"
        return write_report(Path(folder), "report", title, [*blocks, *glossary(blocks), versions])

    @property
    def _sized(self) -> bool:
        return any("rules" in sample for sample in self._samples.values())

    def _measure(self, test: str | None) -> Score:
        """A score whose words fit all the trials, though some may have been scored on more episodes."""
        names = set().union(*(sample.measure_names[test] for sample in self._samples.values()))
        fewest = min(names, key=lambda name: (len(name), name))
        words = fewest.replace(" over ", " over at least ") if len(names) > 1 else fewest
        return dataclasses.replace(self._first.measures[test], measure=words)

    def _introduction(self) -> Paragraph:
        config, seeds = self._first.config, [row["seed"] for row in self._first.rows]
        limits = " or ".join(f"{limit:,} {cost.words}" for cost, limit in self._limits.items())
        target = f", or until a fitness of {config.target:g}" if config.target is not None else ""
        return Paragraph(
            f"Each algorithm was trained with each seed from {seeds[0]} to {seeds[-1]}, for {limits}{target}."
            + f" The env's arguments: {_pairs(config.env_kwargs)}." * bool(config.env_kwargs)
            + f" Judgments: {', '.join(config.judgments or ())}." * bool(config.judgments)
        )

    def _pictures(self) -> list[Picture]:
        bands = "Means over trials, with 95% bootstrap bands. A trial that has ended keeps its final fitness."
        pictures = [
            Picture(CURVE_FILES[cost], f"Learning curves, by {cost.words}", self.figure(cost.name), bands)
            for cost in sorted(self._costs, key=lambda cost: cost not in self._limits)
        ]
        if self._sized:
            note = "A mark is a trial's final policy. A thin line joins a trial's best policies of each size."
            pictures.append(Picture("sizes", "Fitness against size", self.size_figure(), note))
        return pictures

    def _tables(self) -> list[Table]:
        own, *tests = (self._results(test) for test in self._first.measures)
        return [own, *tests, self._cost_table(), *([self._test_table()] if self.significance else [])]

    def _decimals(self, measure: str) -> int:
        if measure in (EVALUATIONS.required, STEPS.required):
            return 0
        values = np.concatenate([sample[measure] for sample in self._samples.values() if measure in sample])
        return 2 if measure == CPU_SECONDS.required else cells.decimals_for(values)

    def _results(self, test: str | None) -> Table:
        decimals, rows = self._decimals(column("fitness", test)), []
        for row in (row for row in self.summary if row["test"] == test):
            shown = {
                "Algorithm": row["algorithm"],
                "Mean ± SD": cells.plus_minus(row["mean"], row["sd"], decimals),
                "IQM [95% CI]": cells.interval(
                    Estimate(row["iqm"], row["iqm_low"], row["iqm_high"]), decimals
                ),
            }
            if "tiles" in row:
                shown["Tiles"] = cells.plus_minus(row["tiles"], row["tiles_sd"], 1)
            if "success_rate" in row:
                shown["Solved"] = cells.share(self._samples[row["algorithm"]][column("success", test)])
            rows.append(shown | {name.capitalize(): cells.number(row[name]) for name in SIZES if name in row})
        score = self._measure(test)
        where = "Final fitness" if test is None else f"Test on {test}"
        title = f"{where} ({score.measure}; {'higher' if score.higher_is_better else 'lower'} is better)"
        note = "IQM: the interquartile mean, with a bootstrap interval."
        return _table(title, rows, note + " Sizes are medians." * (test is None and self._sized))

    def _cost_table(self) -> Table:
        rows = []
        for row in (row for row in self.summary if row["test"] is None):
            sample, shown = self._samples[row["algorithm"]], {"Algorithm": row["algorithm"]}
            shown |= {
                head: cells.number(row[name], 2 * ("seconds" in name))
                for name, head in USED.items()
                if name in row
            }
            if "reached" in row:
                shown["Reached"] = cells.share(sample.reached)
                shown |= {REQUIRED[cost]: self._required(sample, cost) for cost in self._costs}
            rows.append(shown)
        note = "What the median trial used; Seconds is its wall time, scoring included."
        if any("Reached" in row for row in rows):
            note += (
                " Reached: the trials that ever succeeded. Then the mean ± SD of what they used until then. "
                "After >, some trials never succeeded, and count all that they used."
            )
        terms = "FEs: fitness evaluations" + "; RFEs: those until the first success" * ("Reached" in rows[0])
        return _table(f"Cost ({terms})", rows, note)

    def _required(self, sample: Sample, cost: Cost) -> str:
        if not sample.reached.any():
            return "never"
        return "> " * (not sample.reached.all()) + cells.mean_sd(
            sample[cost.required], self._decimals(cost.required)
        )

    def _test_table(self) -> Table:
        names = {cost.required: name for cost, name in REQUIRED.items()}
        rows = [
            {
                "Measure": names.get(row["measure"], row["measure"]),
                "First": row["first"],
                "Second": row["second"],
                "First - second [95% CI]": cells.interval(
                    Estimate(row["difference"], row["low"], row["high"]), self._decimals(row["measure"])
                ),
                "p": cells.p_value(row["p"]),
                "p (Holm)": cells.p_value(row["p_holm"]),
            }
            for row in self.significance
        ]
        note = "Two-tailed t-tests, paired by seed. Holm's correction covers the pairs of each measure."
        if "success" in self._first:
            note += " The cost of success is not tested for an algorithm that never succeeded."
        return _table("Paired t-tests", rows, note, words=3)


def _table(title: str, rows: Sequence[Mapping[str, str]], note: str, words: int = 1) -> Table:
    header = list({name: None for row in rows for name in row})
    return Table(title, header, [[row.get(name, cells.NONE) for name in header] for row in rows], note, words)


def _pairs(settings: Mapping[str, Any]) -> str:
    texts = {name: json.dumps(value, ensure_ascii=False) for name, value in settings.items()}
    return ", ".join(f"{name}={text[:60]}{'...' * (len(text) > 60)}" for name, text in texts.items())
