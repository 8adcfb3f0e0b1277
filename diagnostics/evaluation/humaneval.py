"""HumanEval's problems, and their hidden tests, which run in the service's sandbox."""

import ast
import json
import random
from dataclasses import dataclass, fields
from pathlib import Path

from tests.support.serving import Service

TEST_SECONDS = 20
_DEFINITIONS = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
# Any other failure is the sandbox's, and says nothing of the script.
_SCRIPT_FAULTS = ("script_failed", "timeout", "limit_exceeded")


@dataclass(frozen=True)
class Problem:
    task_id: str
    prompt: str
    entry_point: str
    test: str

    @property
    def question(self) -> str:
        """All that the model is shown."""
        return f"Complete this function.\n\n```python\n{self.prompt.strip()}\n```"

    def faults(self, script: str, service: Service) -> list[str]:
        """Why the script's function is wrong. Empty if it passes the hidden tests."""
        try:
            solution = _definitions(script)
        except (SyntaxError, ValueError) as error:
            return [f"not Python: {error}"]
        # The prompt comes first for its imports and helpers, as in HumanEval's own harness.
        code = "\n\n".join([self.prompt, solution, self.test, f"check({self.entry_point})"])
        reply = service.call("run_code", {"code": code, "timeout_seconds": TEST_SECONDS})
        if reply["ok"]:
            return []
        if reply["error"]["type"] not in _SCRIPT_FAULTS:
            raise SystemExit(f"The sandbox cannot run the tests: {reply['error']['message']}")
        return [reply["error"]["message"].strip().splitlines()[-1][:200]]


def sample(path: Path, *, size: int, seed: int) -> list[Problem]:
    """A larger sample with the same seed starts with the smaller one."""
    try:
        rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        problems = [Problem(*(row[each.name] for each in fields(Problem))) for row in rows]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(
            f"{path} cannot be read ({type(error).__name__}: {error}). "
            "Give HumanEval.jsonl from github.com/openai/human-eval, unpacked."
        ) from error
    random.Random(seed).shuffle(problems)
    return problems[:size]


def _definitions(script: str) -> str:
    """The script without its own trials of the function, which are not what is judged."""
    body = ast.parse(script).body
    last = max((n for n, node in enumerate(body) if isinstance(node, _DEFINITIONS)), default=0)
    kept = [
        node
        for n, node in enumerate(body)
        if isinstance(node, _DEFINITIONS)
        or (isinstance(node, ast.Assign | ast.AnnAssign) and (n < last or not _calls(node)))
    ]
    return "\n".join(map(ast.unparse, kept))


def _calls(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))
