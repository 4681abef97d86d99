"""Text made fit to show."""

import re
import textwrap


def printable(text: object) -> str:
    """A user's name on one line, with nothing that a terminal or an XML parser would act on."""
    return "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in str(text))


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def wrapped(text: str, width: int) -> list[str]:
    """Lines of at most `width` letters. They break between the terms of a sum or a list, where they can."""
    lines: list[str] = []
    for term in re.split(r" (?=[-+] )|(?<=[,;]) ", text):
        if lines and len(lines[-1]) + len(term) < width:
            lines[-1] += f" {term}"
        else:
            lines += textwrap.wrap(term, width, break_on_hyphens=False)
    return lines or [""]
