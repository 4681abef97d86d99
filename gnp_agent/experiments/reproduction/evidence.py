"""The tables, figures and rules that several parts share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from gnp_agent.experiments import cells
from gnp_agent.experiments.report import Table
from gnp_agent.experiments.reproduction.published import SIMPLIFIED, TABLES
from gnp_agent.experiments.reproduction.study import STYLE_ORDER, Claim, Setup, Study, title_of
from gnp_agent.experiments.sample import RFES, Sample
from gnp_agent.experiments.statistics import holm, paired_test
from gnp_agent.pictures.plots import Curve, add_legend, draw_curves, new_figure

SIGNIFICANCE = 0.05
BANDS = "Means over the trials, with 95% bootstrap bands."


def p_value(first: Sample, second: Sample, measure: str) -> float:
    """The p-value of a paired t-test. RFEs are not tested if no trial of either sample succeeded."""
    if measure == RFES and not (first.reached.any() or second.reached.any()):
        return math.nan
    return paired_test(first[measure], second[measure])[1]


def beside_the_paper(
    study: Study, title: str, setups: Sequence[Setup], measure: str, second: str, note: str = ""
) -> Table:
    """A measure and its tests against gnp-simplified, then a `second` column: tiles or success."""
    name, rows = "RFEs" if measure == RFES else "Fitness", []
    for setup in setups:
        published, maze = TABLES[measure][setup], isinstance(setup, str) and measure != RFES
        p = {
            algorithm: p_value(study(setup, algorithm), study(setup, SIMPLIFIED), measure)
            for algorithm in published
            if algorithm != SIMPLIFIED
        }
        corrected = dict(zip(p, holm([*p.values()]), strict=True))
        for algorithm, paper in published.items():
            sample = study(setup, algorithm)
            row = [title_of(setup), algorithm, cells.mean_sd(sample[measure], 2 * maze)]
            row.append(cells.plus_minus(paper.mean, paper.sd, 1 * maze))
            p_values = (p.get(algorithm, math.nan), corrected.get(algorithm, math.nan), paper.p)
            row += [cells.p_value(value) if algorithm in p else "" for value in p_values]
            if second in TABLES:
                tiles = TABLES[second][setup][algorithm]
                row += [cells.mean_sd(sample[second], 1), cells.plus_minus(tiles.mean, tiles.sd, 1)]
            else:
                row.append(cells.share(sample[second]))
            rows.append(row)
    header = ["Task", "Algorithm", name, f"{name}, paper", "p", "p (Holm)", "p, paper"]
    header += ["Tiles", "Tiles, paper"] if second in TABLES else ["Solved"]
    note = f"Mean ± SD. Each p is from a two-tailed paired t-test against {SIMPLIFIED}. {note}"
    return Table(title, header, rows, note.strip(), words=2)


def simplified_wins(
    study: Study, statement: str, setups: Sequence[Setup], rivals: Sequence[str], measure: str
) -> Claim:
    """The paper's own standard: a better mean, with an uncorrected p below 0.05."""
    wins, losses = dict.fromkeys(rivals, 0), dict.fromkeys(rivals, 0)
    for setup in setups:
        ours = study(setup, SIMPLIFIED)
        higher_is_better = measure != RFES and ours.measures[None].higher_is_better
        for rival in rivals:
            gap, p = paired_test(ours[measure], study(setup, rival)[measure])
            (wins if (gap.value > 0) == higher_is_better else losses)[rival] += p < SIGNIFICANCE
    ties = {rival: len(setups) - wins[rival] - losses[rival] for rival in rivals}
    found = ", ".join(f"{wins[rival]}/{ties[rival]}/{losses[rival]} against {rival}" for rival in rivals)
    return Claim(
        statement,
        f"It wins every comparison at p < {SIGNIFICANCE}",
        f"Wins/ties/losses: {found}",
        all(count == len(setups) for count in wins.values()),
    )


def panels(curves: Mapping[Any, Mapping[str, Curve]], ylabel: str, **how: Any) -> Figure:
    """One panel of curves for each setup, on common axes."""
    side = math.isqrt(len(curves))
    figure = new_figure() if side == 1 else new_figure((8.6, 6.2))
    grid = figure.subplots(side, side, sharex=True, sharey=True, squeeze=False)
    for axes, (setup, each) in zip(grid.flat, curves.items(), strict=True):
        draw_curves(axes, each, ylabel, title_of(setup), order=STYLE_ORDER, **how)
        axes.label_outer()
    add_legend(figure, figure.axes[0].lines)
    return figure


def mark_level(figure: Figure, level: float, text: str, colour: str = "0.35") -> None:
    """A thin, named line across each panel, for a value that the paper states."""
    for axes in figure.axes:
        axes.axhline(level, color=colour, linewidth=0.7, zorder=1)
        axes.margins(y=0.08)
        axes.text(1.01, level, text, transform=axes.get_yaxis_transform(), va="center", size=8, color=colour)
