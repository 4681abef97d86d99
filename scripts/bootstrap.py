"""The `.venv` that demo.py and test.py share. Needs only the standard library and pip."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _run_or_exit(*command: object, failure: str) -> None:
    if subprocess.call([str(word) for word in command]):
        sys.exit(failure)


def install(extra: str = "") -> None:
    """Install the checkout into `.venv`, unless that was done since pyproject.toml last changed."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"This needs Python 3.11 or later, but {sys.executable} is {sys.version.split()[0]}.")
    digest = hashlib.sha256(f"{ROOT} {extra}".encode() + (ROOT / "pyproject.toml").read_bytes())
    stamp = VENV / f"installed-{digest.hexdigest()[:12]}"
    if stamp.exists() and PYTHON.exists():
        return
    print(f"Installing into {VENV}. That takes about a minute, and happens once.", flush=True)
    if not (PYTHON.exists() and any(PYTHON.parent.glob("pip*"))):
        hint = "Could not make the virtual environment. On Debian and Ubuntu, install python3-venv."
        _run_or_exit(sys.executable, "-m", "venv", "--clear", VENV, failure=hint)
    pip = (PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check")
    project = f"{ROOT}[{extra}]" if extra else ROOT
    _run_or_exit(*pip, "--editable", project, failure="The installation failed; pip says why above.")
    stamp.touch()


def run(module: str, *arguments: str, cwd: "Path | None" = None) -> int:
    """Run a module in `.venv`, and return its exit code."""
    # The install compiles no bytecode, to be quick. So Python must keep what it compiles.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    with subprocess.Popen([PYTHON, "-m", module, *arguments], cwd=cwd, env=env) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue  # the child got Ctrl-C too, and has last words to say
