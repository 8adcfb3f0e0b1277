"""A real Gitea, driven through nothing but its address and a token."""

import base64

import httpx
import pytest

from tests.openapi.gitea import gitea_server
from tests.support.serving import Service

pytestmark = pytest.mark.gitea


def test_a_repository_is_made_filled_paged_through_and_deleted(tmp_path):
    def call(name, **arguments):
        reply = service.call(f"git__{name}", arguments)
        assert reply["ok"], reply
        return reply["result"]

    with gitea_server(tmp_path) as gitea, Service(tmp_path / "toolwharf") as service:
        credentials = {"AuthorizationHeaderToken": f"token {gitea.token}"}
        source = service.add_source("git", url=gitea.url, credentials=credentials)
        assert (source["tool_count"] > 400, source["skipped"]) == (True, [])

        made = call(
            "createCurrentUserRepo", body={"name": "log", "auto_init": True, "private": True}
        )
        assert made["full_name"] == f"{gitea.user}/log"
        repo = {"owner": gitea.user, "repo": "log"}

        path, text = "notes/día 1.md", "# Fog at the bar\n"
        content = base64.b64encode(text.encode()).decode()
        call("repoCreateFile", **repo, filepath=path, body={"content": content})
        assert call("repoGetRawFile", **repo, filepath=path) == text

        for number in range(1, 6):
            call("issueCreateIssue", **repo, body={"title": f"Leak {number}"})
        picture = b"\x89PNG\r\n\x1a\n\x00\xff"
        upload = {"filename": "leak.png", "content_base64": base64.b64encode(picture).decode()}
        asset = call("issueCreateIssueAttachment", **repo, index=1, body={"attachment": upload})
        assert (asset["name"], asset["size"]) == ("leak.png", len(picture))

        titles, page = [], 1
        while page:
            result = call("issueListIssues", **repo, limit=2, page=page)
            titles += [issue["title"] for issue in result["body"]]
            links = httpx.Response(200, headers=result["_headers"]).links
            page = "next" in links and int(httpx.URL(links["next"]["url"]).params["page"])
        assert sorted(titles) == [f"Leak {number}" for number in range(1, 6)]

        assert call("repoDelete", **repo) == {"status": 204}
        assert service.call("git__repoGet", repo)["error"]["status"] == 404
        assert gitea.token not in service.log + service.http.get("/v1/sources").text
