from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwharf.core.errors import SourceError
from toolwharf.core.source import check_source_name
from toolwharf.sources.docker.labels import Labels, as_source_name, is_labelled, parse_labels


def prefixed(**labels):
    return {f"toolwharf.{key}": value for key, value in ({"openapi": "/doc"} | labels).items()}


@pytest.mark.parametrize(
    ("labels", "wanted"),
    [
        (prefixed(), Labels("/doc")),
        (prefixed(openapi="v3/api-docs?group=a:b"), Labels("/v3/api-docs?group=a:b")),
        (prefixed(openapi="True"), Labels("")),
        (prefixed(openapi=""), Labels("")),
        ({"Toolwharf.OpenAPI ": ' "/Doc"\r', "other.port": "x"}, Labels("/Doc")),
        (prefixed(port="3000/tcp", network="back"), Labels("/doc", 3000, "back")),
        (prefixed(port="", name="", include=""), Labels("/doc")),
        (prefixed(base_path="api/v1"), Labels("/doc", base_path="/api/v1")),
        (
            prefixed(include="GET /items*, orders,\nstock", exclude='["a", "b"]'),
            Labels(
                "/doc",
                settings={"include": ["GET /items*", "orders", "stock"], "exclude": ["a", "b"]},
            ),
        ),
        (
            prefixed(**{"defer-loading": "yes"}, approval="Always"),
            Labels("/doc", settings={"defer_loading": True, "approval": "always"}),
        ),
    ],
)
def test_labels_are_read_as_people_type_them(labels, wanted):
    assert parse_labels(labels) == wanted


@pytest.mark.parametrize(
    ("labels", "remedy"),
    [
        ({"toolwharf.opneapi": "/doc"}, r"unknown\. Use toolwharf\.openapi\.$"),
        ({"toolwharf.port": "80"}, "Add toolwharf.openapi="),
        (prefixed(openapi="http://other.example/doc"), "with no host"),
        (prefixed(openapi="//other.example/doc"), "with no host"),
        (prefixed(openapi=":8000/doc"), "toolwharf.port"),
        (prefixed(openapi="file:///doc.json"), "path that the container serves"),
        (prefixed(base_path="https://other.example"), "with no host"),
        (prefixed(port="8080:80"), "listens on inside"),
        (prefixed(port="70000"), "listens on inside"),
        (prefixed(defer_loading="maybe"), "true or false"),
        (prefixed(include=" , "), "names no pattern"),
        (prefixed(include="x" * 20_000), "Shorten"),
        (prefixed(approval="never"), "in the config file"),
        (prefixed(effects="*=read"), "in the config file"),
        (prefixed(**{"credentials.key": "hunter2"}), "in the config file"),
    ],
)
def test_a_bad_label_names_its_remedy_and_not_its_value(labels, remedy):
    with pytest.raises(SourceError, match=remedy) as refusal:
        parse_labels(labels)
    assert "hunter2" not in str(refusal.value)


def test_only_labelled_containers_count():
    assert is_labelled(prefixed())
    assert not is_labelled({"traefik.enable": "true"})
    assert not is_labelled(prefixed(openapi="false", port="80"))


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_no_path_leaves_the_container(value):
    with suppress(SourceError):
        assert parse_labels(prefixed(openapi=value)).path[:1] in ("", "/")


@settings(derandomize=True, deadline=None)
@given(st.text("ab1_.-", min_size=1, max_size=70))
def test_any_container_name_gives_a_source_name(name):
    assert check_source_name(as_source_name(name))
