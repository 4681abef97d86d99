"""Tables 4 to 7 and Figures 11 and 12, the two kinds of operators over many more trials, and pmbgnp."""

import functools

import numpy as np
from matplotlib.ticker import EngFormatter

from gnp_agent.experiments import cells
from gnp_agent.experiments.report import Picture, Table
from gnp_agent.experiments.reproduction.evidence import BANDS, beside_the_paper, panels, simplified_wins
from gnp_agent.experiments.reproduction.published import (
    GNP,
    SIMPLIFIED,
    STEP_LIMITS,
    TABLES,
    TILEWORLD_ALGORITHMS,
    UNIFORM,
)
from gnp_agent.experiments.reproduction.study import STYLE_ORDER, Claim, Findings, Part, Study, grid
from gnp_agent.experiments.sample import RFES, column
from gnp_agent.experiments.statistics import curve_of_trials, holm, paired_test
from gnp_agent.pictures.plots import add_legend, dress, line_style, new_figure

NOT_GNP = TILEWORLD_ALGORITHMS[:2]
USUAL_LIMIT, PMBGNP = 60, "pmbgnp"


def table_4(study: Study) -> Findings:
    note = "Our ten worlds are not the paper's, so compare the algorithms with each other."
    yield beside_the_paper(study, "Table 4: fitness in Tileworld", STEP_LIMITS, "fitness", "tiles", note)
    for rivals in (NOT_GNP, (UNIFORM,)):
        statement = f"At each ST, {SIMPLIFIED} ends better than {' and '.join(rivals)}"
        yield simplified_wins(study, statement, STEP_LIMITS, rivals, "fitness")

    def means(algorithm: str, measure: str) -> np.ndarray:
        return np.array([study(limit, algorithm)[measure].mean() for limit in STEP_LIMITS])

    for algorithm, others, measure, statement in (
        (UNIFORM, NOT_GNP, "fitness", "ends better than gp and sarsa"),
        (SIMPLIFIED, TILEWORLD_ALGORITHMS[:-1], "tiles", "drops the most tiles"),
    ):
        leads = means(algorithm, measure) - np.max([means(rival, measure) for rival in others], axis=0)
        yield Claim(
            f"At each ST, {algorithm} {statement}",
            "Its mean leads the best rival's at all four",
            f"Leads of {', '.join(f'{lead:+,.1f}' for lead in leads)}",
            bool(leads.min() > 0),
        )
    gains = {algorithm: np.diff(means(algorithm, "tiles")[[0, -1]])[0] for algorithm in TILEWORLD_ALGORITHMS}
    yield Claim(
        "More steps make the task easier",
        "Each algorithm drops more tiles at ST = 100 than at ST = 40",
        ", ".join(f"{algorithm} {gain:+.1f}" for algorithm, gain in gains.items()),
        bool(min(gains.values()) > 0),
    )
    yield Claim(
        "The levels of fitness, tiles and RFEs in Tables 4 to 7",
        f"They depend on the paper's maps, which we lack. Ours were chosen to be about as hard for {UNIFORM}",
    )


def table_5(study: Study) -> Findings:
    note = "A trial that never drops every tile counts its whole budget."
    yield beside_the_paper(study, "Table 5: RFEs in Tileworld", STEP_LIMITS, RFES, "success", note)
    statement = f"At each ST, {SIMPLIFIED} needs the fewest evaluations"
    yield simplified_wins(study, statement, STEP_LIMITS, TILEWORLD_ALGORITHMS[:-1], RFES)
    solved = {algorithm: study(40, algorithm)["success"] for algorithm in TILEWORLD_ALGORITHMS}
    yield Claim(
        "At ST = 40, only GNP ever drops every tile",
        "Each kind of GNP solves a trial, and gp and sarsa solve none",
        ", ".join(f"{algorithm} {cells.share(each)}" for algorithm, each in solved.items()),
        all(each.any() == (algorithm in GNP) for algorithm, each in solved.items()),
    )


def generalisation(number: int, test: str, study: Study) -> Findings:
    fitness, title = column("fitness", test), f"Table {number}: testing on {test}"
    note = "The final policies of Table 4 on 1,000 unseen worlds, per ten worlds."
    yield beside_the_paper(study, title, STEP_LIMITS, fitness, column("tiles", test), note)
    for rivals in (NOT_GNP, (UNIFORM,)):
        statement = f"At each ST, {SIMPLIFIED} generalises to {test} better than {' and '.join(rivals)}"
        yield simplified_wins(study, statement, STEP_LIMITS, rivals, fitness)
    if test == "T2":
        yield Claim(
            "Simplified operators generalise better because they keep building blocks",
            "The paper gives no measure of building blocks, and no experiment that isolates this cause",
        )


def figure_11(study: Study) -> Findings:
    curves = {
        limit: {algorithm: study(limit, algorithm).curve() for algorithm in TILEWORLD_ALGORITHMS}
        for limit in STEP_LIMITS
    }
    yield Picture("figure-11", "Figure 11: learning in Tileworld", panels(curves, "Fitness (Eq. 16)"), BANDS)


def figure_12(study: Study) -> Findings:
    figure = new_figure((8.6, 3.9))
    ours, theirs = figure.subplots(1, 2, sharey=True)
    limits = np.array(STEP_LIMITS)
    for algorithm, marker in zip(TILEWORLD_ALGORITHMS, "^vso", strict=True):
        style = line_style(STYLE_ORDER.index(algorithm)) | {"marker": marker, "label": algorithm}
        curve = curve_of_trials(limits, np.array([study(limit, algorithm)[RFES] for limit in STEP_LIMITS]).T)
        ours.plot(curve.x, curve.y, **style)
        if curve.low is not None:
            ours.fill_between(curve.x, curve.low, curve.high, color=style["color"], alpha=0.16, linewidth=0)
        theirs.plot(limits, [TABLES[RFES][limit][algorithm].mean for limit in STEP_LIMITS], **style)
    for axes, title in ((ours, "Ours"), (theirs, "The paper's Table 5")):
        dress(axes, "Step limit ST", "Required fitness evaluations", title)
        axes.set(xticks=limits, ylim=(0, None))
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.label_outer()
    add_legend(figure, ours.lines)
    yield Picture("figure-12", "Figure 12: RFEs in Tileworld", figure, BANDS)


def operators(study: Study) -> Findings:
    uniform, simplified = (study(USUAL_LIMIT, algorithm, many=True) for algorithm in GNP)
    measures = {"fitness": "Fitness", "tiles": "Tiles", RFES: "RFEs"}
    measures |= {column("fitness", test): f"Fitness on {test}" for test in ("T1", "T2")}
    tests = {measure: paired_test(simplified[measure], uniform[measure]) for measure in measures}
    stated = {
        measure: TABLES[measure][USUAL_LIMIT][SIMPLIFIED].mean - TABLES[measure][USUAL_LIMIT][UNIFORM].mean
        for measure in measures
    }
    rows = []
    for (measure, name), (gap, p), corrected in zip(
        measures.items(), tests.values(), holm([p for _, p in tests.values()]), strict=True
    ):
        decimals = int(measure == "tiles")
        means = [cells.mean_sd(sample[measure], decimals) for sample in (uniform, simplified)]
        gaps = [cells.interval(gap, decimals), cells.number(stated[measure], decimals)]
        rows.append([name, *means, *gaps, cells.p_value(p), cells.p_value(corrected)])
    rows.append(["Solved", cells.share(uniform["success"]), cells.share(simplified["success"]), *[""] * 4])
    yield Table(
        f"Simplified against uniform operators: {len(uniform)} trials each at ST = {USUAL_LIMIT}",
        ["Measure", *GNP, "Difference [95% CI]", "Difference, paper", "p", "p (Holm)"],
        rows,
        f"The first {study.scale.trials} trials are those of Table 4. Trials are paired by seed.",
    )
    gap = tests["fitness"][0]
    yield Claim(
        f"At ST = {USUAL_LIMIT}, {SIMPLIFIED} ends better than {UNIFORM}",
        f"Over {len(uniform)} trials, the 95% interval of the difference in fitness lies above 0",
        cells.interval(gap),
        gap.low > 0,
    )
    yield Claim(
        f"That lead is about {stated['fitness']:.0f} in fitness",
        "The same interval lies above 0, and reaches that figure",
        cells.interval(gap),
        gap.low > 0 and gap.high >= stated["fitness"],
    )


def pmbgnp(study: Study) -> Findings:
    samples = {algorithm: study(USUAL_LIMIT, algorithm) for algorithm in (*GNP, PMBGNP)}
    p = {name: paired_test(samples[name]["fitness"], samples[PMBGNP]["fitness"])[1] for name in GNP}
    corrected = dict(zip(p, holm([*p.values()]), strict=True))
    rows = [
        [
            name,
            cells.mean_sd(sample["fitness"]),
            cells.mean_sd(sample["tiles"], 1),
            cells.share(sample["success"]),
            *(cells.mean_sd(sample[column("tiles", test)], 1) for test in ("T1", "T2")),
            *(cells.p_value(values[name]) if name in values else "" for values in (p, corrected)),
        ]
        for name, sample in samples.items()
    ]
    yield Table(
        f"Reinforced PMBGNP beside the paper's algorithms: ST = {USUAL_LIMIT}",
        ["Algorithm", "Fitness", "Tiles of 30", "Solved", "Tiles on T1", "Tiles on T2", "p", "p (Holm)"],
        rows,
        f"Mean ± SD of {len(samples[PMBGNP])} trials. Each p is from a two-tailed paired t-test of "
        f"the fitness against {PMBGNP}. Li, Mabu and Hirasawa (2014) report 88% of the tiles, on their maps.",
    )


_ALL = grid(STEP_LIMITS, TILEWORLD_ALGORITHMS)
PARTS = {
    "table-4": Part(_ALL, table_4),
    "table-5": Part(_ALL, table_5),
    "table-6": Part(_ALL, functools.partial(generalisation, 6, "T1")),
    "table-7": Part(_ALL, functools.partial(generalisation, 7, "T2")),
    "figure-11": Part(_ALL, figure_11),
    "figure-12": Part(_ALL, figure_12),
    "operators": Part(grid([USUAL_LIMIT], GNP, (), True), operators),
    "pmbgnp": Part(grid([USUAL_LIMIT], (*GNP, PMBGNP)), pmbgnp),
}
