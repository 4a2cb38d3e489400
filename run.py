"""Set up a virtual environment in the checkout, then run the example or the tests.

Usage: ``python run.py example`` or ``python run.py test [pytest options]``. It needs only Python
3.11 or newer.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {
    "example": (".", ["examples/california.py"]),
    "test": (".[test]", ["-m", "pytest", "--numprocesses=auto", "--maxprocesses=4"]),
}


def main(task: str = "", *options: str) -> int:
    if task not in TASKS or sys.version_info < (3, 11):
        print(__doc__)
        return 2
    package, command = TASKS[task]
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", package]
    return subprocess.call(install, cwd=ROOT) or subprocess.call(
        [PYTHON, *command, *options], cwd=ROOT
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
