"""Notes through a real service: saved in a chat, listed and deleted through the API."""

import pytest

from tests.support.serving import Service


@pytest.fixture(scope="module")
def service(model, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("memory"), model_base_url=model.url) as service:
        yield service


def save(http, text):
    reply = http.post("/v1/tools/save_note/call", json={"arguments": {"text": text}}).json()
    return reply["result"]["saved"]


def test_a_note_needs_no_approval_and_outlives_its_conversation(service, model):
    def ask(text):
        messages = [{"role": "user", "content": text}]
        return client.chat.completions.create(model="toolwharf", messages=messages)

    with service.openai(service.new_key(may_approve=False)) as client:
        model.play([("save_note", {"text": "Deploys on Fridays."})], "Noted.")
        assert ask("Remember that I deploy on Fridays").toolwharf["approvals"] == []
        model.play([("search_notes", {"query": "deploy"})], "On Fridays.")
        ask("When do I deploy?")
    assert "Deploys on Fridays." in model.tool_results()[0]


def test_notes_are_listed_in_pages_and_deleted_by_their_key_or_an_admin(service):
    with service.client(service.new_key()) as alice, service.client(service.new_key()) as bob:
        first, second, third = (save(alice, text) for text in ("One", "Two", "Three"))
        page = alice.get("/v1/notes", params={"limit": 2}).json()
        assert ([note["text"] for note in page["data"]], page["has_more"]) == (
            ["Three", "Two"],
            True,
        )
        [last] = alice.get("/v1/notes", params={"after": second}).json()["data"]
        assert last["id"] == first and last.keys() == {"id", "key_id", "text", "created_at"}

        hers = {"key_id": last["key_id"]}
        assert bob.get("/v1/notes", params=hers).json() == {"data": [], "has_more": False}
        assert bob.delete(f"/v1/notes/{first}").status_code == 404
        assert alice.delete(f"/v1/notes/{first}").is_success
        assert service.http.delete(f"/v1/notes/{second}").is_success
        left = service.http.get("/v1/notes", params=hers).json()["data"]
        assert [note["id"] for note in left] == [third]
