"""The viewer: policies in their worlds, in a window or in a recording."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
