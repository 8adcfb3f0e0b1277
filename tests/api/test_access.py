"""An instance with no key set."""

import re

import pytest

from tests.support.serving import Service


@pytest.fixture(scope="module")
def open_service(tmp_path_factory):
    with Service(
        tmp_path_factory.mktemp("open"), api_key="", cors_origins="http://chat.test"
    ) as service:
        yield service


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"authorization": "Bearer whatever"}, 200),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"origin": "http://chat.test"}, 200),
        ({"authorization": "Bearer twk_revoked"}, 401),
        ({"x-forwarded-for": "192.0.2.1"}, 401),
        ({"host": "rebound.test", "sec-fetch-site": "same-origin"}, 403),
        ({"origin": "http://other.test"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
    ],
)
def test_loopback_is_open_to_programs_and_closed_to_pages(open_service, headers, status):
    assert open_service.http.get("/v1/keys", headers=headers).status_code == status


def test_cors_is_on_for_the_listed_origin_alone(open_service):
    def allowed(origin):
        headers = {"origin": origin, "access-control-request-method": "POST"}
        response = open_service.http.options("/v1/chat/completions", headers=headers)
        return response.headers.get("access-control-allow-origin")

    assert [allowed("http://chat.test"), allowed("http://other.test")] == ["http://chat.test", None]


def test_any_other_bind_makes_an_admin_key_and_prints_it_once(tmp_path):
    with Service(tmp_path, api_key="", host="0.0.0.0") as service:
        service.stop()
        service.start()
        [key] = re.findall(r"twk_[\w-]+", service.log)
        assert service.http.get("/v1/me").status_code == 401
        assert service.client(key).get("/v1/me").json()["role"] == "admin"
