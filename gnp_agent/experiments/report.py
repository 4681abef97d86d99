"""A report is a list of blocks, written as Markdown, LaTeX tables and one HTML file. All text stays text."""

import base64
import html
import re
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from matplotlib.figure import Figure

from gnp_agent.pictures.plots import save_figure
from gnp_agent.support.files import write_text

LONG_CELL = 45  # in letters; LaTeX wraps a column with longer cells
PICTURE_SUFFIXES = ("png", "pdf")
_MARKDOWN_SIGNS = re.compile(r"[\\`*<>|&$~#]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]")
_LATEX_SIGNS = str.maketrans(
    {sign: rf"\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # these would be options of the row break before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _markdown(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", _one_line(text).translate(_LATEX_SIGNS))


@dataclass(frozen=True)
class Paragraph:
    text: str

    def markdown(self) -> str:
        return _markdown(self.text)

    def html(self) -> str:
        return f"<p>{html.escape(self.text)}</p>"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    words: int = 1  # the columns, from the left, that hold words; numbers follow

    def _aligned(self, left: str, right: str) -> list[str]:
        return [left if place < self.words else right for place in range(len(self.header))]

    def _padded(self, rows: Sequence[Sequence[str]]) -> list[list[str]]:
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        sides = self._aligned("<", ">")
        return [list(map("{:{}{}}".format, row, sides, widths)) for row in rows]

    def plain(self) -> str:
        """For a terminal."""
        rows = self._padded([self.header, *self.rows])
        return "\n".join([self.title, *("  " + "  ".join(row).rstrip() for row in rows)])

    def markdown(self) -> str:
        header, *rows = ([*map(_markdown, row)] for row in (self.header, *self.rows))
        lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, self._aligned("---", "--:"), *rows))
        return f"## {_markdown(self.title)}\n\n{lines}\n\n{_markdown(self.note)}".rstrip()

    def latex(self) -> str:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        longest = (max(map(len, cells)) for cells in zip(*self.rows, strict=True))
        sides = zip(self._aligned("l", "r"), longest, strict=True)
        columns = "".join("p{6cm}" if length > LONG_CELL else side for side, length in sides)
        return "\n".join(
            [
                r"\begin{table}\centering",
                rf"\caption{{{_latex(f'{self.title}. {self.note}')}}}",
                r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.85\textheight}",
                rf"\begin{{tabular}}{{{columns}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}\end{adjustbox}",
                r"\end{table}",
            ]
        )

    def html(self) -> str:
        def line(tag: str, row: Sequence[str]) -> str:
            cells = zip(self._aligned("", ' class="number"'), map(html.escape, row), strict=True)
            return f"<tr>{''.join(f'<{tag}{kind}>{text}</{tag}>' for kind, text in cells)}</tr>"

        body = "\n".join(line("td", row) for row in self.rows)
        return (
            f'<h2>{html.escape(self.title)}</h2>\n<div class="table"><table>\n'
            f"<thead>{line('th', self.header)}</thead>\n<tbody>\n{body}\n</tbody></table></div>\n"
            f'<p class="note">{html.escape(self.note)}</p>'
        )


@dataclass(frozen=True)
class Picture:
    name: str  # of its files
    title: str
    figure: Figure
    note: str = ""

    def markdown(self) -> str:
        return f"## {_markdown(self.title)}\n\n![{self.name}]({self.name}.png)\n\n{_markdown(self.note)}"

    def html(self, png: bytes) -> str:
        title, width = html.escape(self.title), round(self.figure.get_figwidth() * 100)
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        return (
            f'<h2>{title}</h2>\n<img alt="{title}" width="{width}" src="{source}">\n'
            f'<p class="note">{html.escape(self.note)}</p>'
        )


Block = Paragraph | Table | Picture


def report_files(stem: str, pictures: Iterable[str]) -> list[str]:
    """The names of the files that `write_report` makes, with pictures of these names."""
    documents = [f"{stem}.{suffix}" for suffix in ("html", "md", "tex")]
    return documents + [f"{name}.{suffix}" for name in pictures for suffix in PICTURE_SUFFIXES]


def write_report(folder: Path, stem: str, title: str, blocks: Sequence[Block]) -> Path:
    """Write `stem` as .md, .tex and .html, and each picture as .png and .pdf. Returns the HTML file."""
    parts = []
    for block in blocks:
        if isinstance(block, Picture):
            for suffix in PICTURE_SUFFIXES:
                save_figure(block.figure, folder / f"{block.name}.{suffix}")
                block.figure.set_layout_engine(None)  # a layout is slow to find, so the next format keeps it
            parts.append(block.html((folder / f"{block.name}.png").read_bytes()))
        else:
            parts.append(block.html())
    tables = [block.latex() for block in blocks if isinstance(block, Table)]
    page = string.Template(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    texts = {
        "md": "\n\n".join([f"# {_markdown(title)}", *(block.markdown() for block in blocks)]) + "\n",
        "tex": "\n\n".join([r"% Needs \usepackage{adjustbox,booktabs}", *tables]) + "\n",
        "html": page.substitute(title=html.escape(title), body="\n".join(parts)),
    }
    for suffix, text in texts.items():
        write_text(folder / f"{stem}.{suffix}", text)
    return folder / f"{stem}.html"


def made_with(versions: Iterable[tuple[str, str]]) -> Paragraph:
    return Paragraph(f"Made with {', '.join(map(' '.join, sorted(set(versions))))}.")
