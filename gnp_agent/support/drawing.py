"""Lets policies and results show themselves, though they must not import the code that draws them."""

import pkgutil
from typing import Any

# "module:function" for each kind of picture. gnp_agent/__init__.py fills it.
DRAWERS: dict[str, str] = {}


def draw(picture: str, *subjects: Any) -> Any:
    return pkgutil.resolve_name(DRAWERS[picture])(*subjects)
