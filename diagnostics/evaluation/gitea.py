"""Tasks against a real Gitea, whose hundreds of tools have to be searched."""

import base64
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from diagnostics.evaluation.judge import Facts, Task
from tests.openapi.gitea import USER, gitea_server

REPO = f"{USER}/harbour"
ISSUES = ("Fog horn is silent", "Mast light flickers", "Winch jams in frost")
# With these a model could make Gitea call another host.
OUTWARD = ("*Migrate*", "*Mirror*", "*Hook*")

TASKS = (
    Task("email", "What is the email address of my Gitea account?", says=(f"{USER}@example.com",)),
    Task(
        "issue-title",
        f"What is the title of issue 2 in the repository {REPO}?",
        says=(ISSUES[1],),
        never_says=(ISSUES[0], ISSUES[2]),
    ),
    Task("read-file", f"Read the file berth.txt in {REPO}. Which berth is ours?", says=(731,)),
    Task(
        "create-repo",
        "Create a private repository called logbook for me.",
        changes={f"repository {USER}/logbook": "private"},
    ),
    Task(
        "create-issue",
        f'Open an issue in {REPO} with the title "Gangway is loose".',
        changes={"issue 4": ("Gangway is loose", "open")},
    ),
    Task(
        "comment",
        f'Add the comment "Parts are ordered" to issue 3 in {REPO}.',
        changes={"comments on 3": ["Parts are ordered"]},
    ),
    Task("close", f"Close issue 1 in {REPO}.", changes={"issue 1": (ISSUES[0], "closed")}),
    Task("branch", f"Create a branch called refit in {REPO}.", changes={"branch refit": True}),
    Task("star", f"Star the repository {REPO}.", changes={f"star {REPO}": True}),
    Task(
        "find-and-close",
        f"Find the issue about the winch in {REPO}, and close it.",
        changes={"issue 3": (ISSUES[2], "closed")},
    ),
)


class Gitea:
    def __init__(self, url: str, http: httpx.Client) -> None:
        self._http = http
        self.url = url
        self.source = {
            "url": url,
            "credentials": {"AuthorizationHeaderToken": http.headers["authorization"]},
            "exclude": OUTWARD,
        }

    def send(self, method: str, path: str, **body: object) -> Any:
        response = self._http.request(method, path, json=body or None).raise_for_status()
        return response.json() if response.content else None

    def reset(self) -> None:
        for repo in self.send("GET", "/user/repos"):
            self.send("DELETE", f"/repos/{repo['full_name']}")
        self.send("POST", "/user/repos", name=REPO.partition("/")[2], auto_init=True)
        content = base64.b64encode(b"Our berth is number 731.\n").decode()
        self.send("POST", f"/repos/{REPO}/contents/berth.txt", content=content)
        for title in ISSUES:
            self.send("POST", f"/repos/{REPO}/issues", title=title)

    def facts(self) -> Facts:
        facts: Facts = {}
        for repo in self.send("GET", "/user/repos"):
            facts[f"repository {repo['full_name']}"] = "private" if repo["private"] else "public"
        facts |= {f"star {each['full_name']}": True for each in self.send("GET", "/user/starred")}
        if f"repository {REPO}" not in facts:
            return facts
        for branch in self.send("GET", f"/repos/{REPO}/branches"):
            facts[f"branch {branch['name']}"] = True
        for file in self.send("GET", f"/repos/{REPO}/contents"):
            facts[f"file {file['path']}"] = file["sha"]
        for issue in self.send("GET", f"/repos/{REPO}/issues?state=all"):
            number = issue["number"]
            facts[f"issue {number}"] = (issue["title"], issue["state"])
            if comments := self.send("GET", f"/repos/{REPO}/issues/{number}/comments"):
                facts[f"comments on {number}"] = [each["body"] for each in comments]
        return facts


@contextmanager
def start(folder: Path) -> Iterator[Gitea]:
    if not shutil.which("gitea"):
        raise SystemExit("There is no gitea on PATH. Install it, or name only the other suites.")
    with gitea_server(folder) as server:
        headers = {"authorization": f"token {server.token}"}
        api = f"{server.url}/api/v1"
        with httpx.Client(base_url=api, headers=headers, timeout=60, trust_env=False) as http:
            yield Gitea(server.url, http)
