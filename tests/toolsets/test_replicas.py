"""Toolsets and skills in a shared database."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.serving import Service, wait_for
from tests.toolsets.support import publish, zipped

ONE = "from toolwharf import tool\n@tool\ndef number(): return {}"
SKILL = {"SKILL.md": "---\nname: knots\ndescription: Tie knots.\n---\nUse a bowline."}


def test_instances_share_toolsets_and_skills_from_their_start_and_as_they_change(
    database_url, tmp_path
):
    def has(service, tool):
        return service.http.get(f"/v1/tools/{tool}").is_success

    shared = {"database_url": database_url, "secret_key": "a secret key for tests"}
    with Service(tmp_path / "a", **shared) as first:
        publish(first, "kit", {"m.py": ONE.format(0)})
        first.http.post("/v1/skills", content=zipped(SKILL))
        with Service(tmp_path / "b", **shared) as second, ThreadPoolExecutor() as threads:
            wait_for(lambda: has(second, "kit__number") and has(second, "skills__knots"))
            assert second.call("skills__knots")["result"] == "Use a bowline."

            both = [first, second] * 3
            list(
                threads.map(
                    lambda n: publish(both[n], "kit", {"m.py": ONE.format(n + 1)}), range(6)
                )
            )
            versions = first.http.get("/v1/toolsets/kit/versions").json()["data"]
            assert [each["version"] for each in versions] == [7, 6, 5, 4, 3, 2, 1]
            first.http.patch("/v1/toolsets/kit", json={"version": 1})
            wait_for(lambda: second.call("kit__number").get("result") == 0)

            second.http.delete("/v1/toolsets/kit")
            second.http.delete("/v1/skills/knots")
            wait_for(lambda: not has(first, "kit__number") and not has(first, "skills__knots"))
