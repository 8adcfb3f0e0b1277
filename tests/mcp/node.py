"""The programs that package.json pins."""

import shutil
import subprocess
from pathlib import Path

PROGRAMS = Path(__file__).parent / "node_modules" / ".bin"
REMEDY = "Put Node.js 22 or later on PATH, then run `make test-node`."


def node_program(name):
    assert shutil.which("node"), REMEDY
    version = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout
    assert int(version.lstrip("v").split(".")[0]) >= 22, REMEDY
    assert (PROGRAMS / name).exists(), REMEDY
    return str(PROGRAMS / name)
