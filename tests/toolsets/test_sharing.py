"""One instance as another's registry."""

import pytest
from fastapi import FastAPI, Response

from tests.support.serving import CLOSED_URL, Service, serve_app
from tests.toolsets.support import publish, zipped

TIDES = "from toolwharf import tool\n@tool\ndef height():\n    'Water level.'\n    return {}"


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("far")) as service:
        yield service


@pytest.fixture(scope="module")
def tampered():
    app = FastAPI()
    entry = {"name": "x", "description": "", "category": "", "version": 1, "size_bytes": 1}
    app.get("/v1/registry/x")(lambda: entry | {"sha256": "0" * 64, "tools": []})
    app.get("/v1/registry/x/1")(lambda: Response(zipped({"m.py": TIDES.format(1)})))
    app.get("/v1/registry")(lambda: "not an index")
    with serve_app(app) as url:
        yield url


@pytest.fixture(scope="module")
def near(far, tampered, tmp_path_factory):
    registries = {
        "team": {"url": f"{far.url}/", "key": far.new_key()},
        "keyless": far.url,
        "tampered": tampered,
        "down": CLOSED_URL,
    }
    with Service(tmp_path_factory.mktemp("near"), config={"registries": registries}) as service:
        yield service


def browse(near, **params):
    return near.http.get("/v1/registries/team/toolsets", params=params).json()["data"]


def test_a_toolset_published_on_one_instance_is_installed_run_and_updated_on_another(far, near):
    publish(far, "tides", {"m.py": TIDES.format(1)}, category="sea")
    publish(far, "other", {"m.py": "from toolwharf import tool\n@tool\ndef f(): ..."})
    assert [each["name"] for each in browse(near, query="water levels")] == ["tides"]
    view = near.http.post("/v1/registries/team/toolsets/tides/install").json()
    assert (view["origin"], view["registry"], view["category"]) == ("installed", "team", "sea")
    assert near.call("tides__height")["result"] == 1
    assert near.http.post("/v1/toolsets/tides/update").json()["updated"] is False
    assert near.http.get("/v1/registry").json()["data"] == []

    publish(far, "tides", {"m.py": TIDES.format(2)})
    [offered] = browse(near, query="tides")
    assert (offered["installed_as"], offered["update_available"]) == ("tides", True)
    assert near.call("tides__height")["result"] == 1
    assert near.http.post("/v1/toolsets/tides/update").json()["updated"] is True
    assert near.call("tides__height")["result"] == 2
    assert browse(near, query="tides")[0]["update_available"] is False


def test_installing_never_replaces_another_toolset(far, near):
    publish(far, "depth", {"m.py": TIDES.format(1)})
    publish(near, "depth", {"m.py": TIDES.format(2)})
    path = "/v1/registries/team/toolsets/depth/install"
    assert near.http.post(path).status_code == 409
    assert near.http.post("/v1/toolsets/depth/update").status_code == 409
    near.http.post(path, json={"name": "theirs"})
    assert [near.call(f"{name}__height")["result"] for name in ("depth", "theirs")] == [2, 1]


def test_the_index_holds_only_what_is_shared_with_the_key(far):
    two = TIDES.format(1) + "\n@tool\ndef secret(): ..."
    publish(far, "pair", {"m.py": TIDES.format(1)})
    publish(far, "pair", {"m.py": two})
    assert far.http.get("/v1/registry/pair/1").status_code == 404
    with far.client(far.new_key(tools=["pair__height"])) as user, far.client(None) as stranger:
        assert user.get("/v1/registry").json()["data"] == []
        assert user.get("/v1/registry/pair/2").status_code == 404
        assert user.get("/v1/registries").status_code == 403
        assert stranger.get("/v1/registry").status_code == 401
    assert far.http.get("/v1/registry/pair/2").status_code == 200
    far.http.patch("/v1/toolsets/pair", json={"shared": False})
    assert far.http.get("/v1/registry/pair/2").status_code == 404


def test_an_archive_that_does_not_match_its_checksum_is_not_installed(near):
    response = near.http.post("/v1/registries/tampered/toolsets/x/install")
    assert response.status_code == 502 and "checksum" in response.text
    assert near.http.get("/v1/toolsets/x").status_code == 404


@pytest.mark.parametrize(
    ("registry", "status", "words"),
    [
        ("keyless", 502, "Check its `key`"),
        ("down", 502, "cannot be had"),
        ("tampered", 502, "did not answer with an index"),
        ("unknown", 404, "`registries` has: "),
    ],
)
def test_a_registry_that_cannot_be_read_says_why(near, registry, status, words):
    response = near.http.get(f"/v1/registries/{registry}/toolsets")
    assert response.status_code == status and words in response.json()["error"]["message"]
