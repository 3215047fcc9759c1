"""Makes the virtual environment that demo.py and test.py run in. Needs only Python."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / ".venv"
PYTHON = FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def prepare(extra: str = "", group: str = "") -> None:
    """Installs the project with that extra and that dependency group, unless it has been done."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this is what tells someone with an older one
        sys.exit(f"This needs Python 3.11 or later, and {sys.executable} is {sys.version.split()[0]}.")
    import tomllib

    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    done = FOLDER / f"installed-{hashlib.sha256(f'{project}{extra}{group}'.encode()).hexdigest()[:12]}"
    if done.exists():
        return
    print(f"Installing into {FOLDER} ...", file=sys.stderr)
    packages = tomllib.loads(project)["dependency-groups"].get(group, [])
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable"]
    for command in (
        [sys.executable, "-m", "venv", str(FOLDER)],
        [str(PYTHON), *install, f".[{extra}]" if extra else ".", *packages],
    ):
        if subprocess.call(command, cwd=ROOT):
            sys.exit("The installation failed, for the reason above. Mend that, and run this again.")
    done.touch()


def run(*arguments: str) -> None:
    """Becomes that environment's Python, so that Ctrl-C reaches it alone."""
    if os.name == "nt":  # which cannot replace a process
        sys.exit(subprocess.call([str(PYTHON), *arguments]))
    os.execv(PYTHON, [str(PYTHON), *arguments])
