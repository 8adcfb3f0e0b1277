"""The environment that holds the products toolwharf is measured beside.

python -m diagnostics.peers    makes it, and prints its interpreter
"""

import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

REQUIREMENTS = Path(__file__).with_name("peers.txt")
FOLDER = platformdirs.user_cache_path("toolwharf") / "peers"
# Left alone, LiteLLM fetches a price list whenever it is imported.
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}


def peer_python() -> Path:
    """Return the environment's interpreter, installing `peers.txt` first if that has changed."""
    python, installed = FOLDER / "bin" / "python", FOLDER / REQUIREMENTS.name
    FOLDER.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER.with_suffix(".lock")):
        if not installed.exists() or installed.read_text() != REQUIREMENTS.read_text():
            print(f"Installing the peers into {FOLDER}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", "--clear", FOLDER], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "-r", REQUIREMENTS], check=True)
            installed.write_text(REQUIREMENTS.read_text())
    return python


if __name__ == "__main__":
    print(peer_python())
