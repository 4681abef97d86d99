"""Writes a benchmark's tables into the docs, between `<!-- table: NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def markdown(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def publish_row(
    page: str, name: str, head: Sequence[str], order: Sequence[str], cells: Sequence[str | None]
) -> None:
    """Replace the row with the same first cell, and keep the others.

    `order` lists all first cells. A cell that is None keeps its published text.
    """
    table = _table(name).search((DOCS / page).read_text("utf-8"))
    lines = [line for line in (table[0] if table else "").splitlines() if line.startswith("|")][2:]
    rows = {row[0]: row for row in ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)}
    label = str(cells[0])
    published = rows.get(label, ["not run"] * len(head))
    rows[label] = [published[column] if cell is None else cell for column, cell in enumerate(cells)]
    publish(page, name, markdown(head, [rows[first] for first in order if first in rows]))


def matching(labels: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The labels that each regular expression finds, or all labels if there is none."""
    labels, chosen = list(labels), []
    for pattern in patterns or [""]:
        if not (found := [label for label in labels if re.search(pattern, label)]):
            raise SystemExit(f"nothing matches {pattern!r}; choose from {', '.join(labels)}")
        chosen += found
    return chosen


def _table(name: str) -> re.Pattern[str]:
    return re.compile(rf"<!-- table: {re.escape(name)} -->\n.*?<!-- end -->", re.DOTALL)


def publish(page: str, name: str, text: str) -> None:
    """Print the text, and put it in place of the table of this name in docs/`page`."""
    print(f"\n{text}\n", flush=True)
    path, marker = DOCS / page, f"<!-- table: {name} -->\n"
    updated, count = _table(name).subn(lambda _: f"{marker}{text}\n<!-- end -->", path.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{path} has {count} tables named {name!r}")
    path.write_text(updated, "utf-8")
