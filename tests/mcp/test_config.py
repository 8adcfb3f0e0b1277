import pytest
from pydantic import ValidationError

from toolwharf.core.redaction import Scrubber
from toolwharf.sources.mcp.config import McpConfig, from_mcp_servers

NPX = {"command": "npx", "args": ["-y", "files"]}
URL = "http://localhost:3001/mcp"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"mcpServers": {"files": NPX}, "globalShortcut": ""}, NPX),
        ({"files": NPX}, NPX),
        ({"mcpServers": {"files": NPX | {"autoApprove": ["write"], "timeout": 60}}}, NPX),
        (
            {"servers": {"files": NPX | {"type": "stdio"}}, "inputs": []},
            NPX | {"transport": "stdio"},
        ),
        ({"mcp": {"servers": {"files": {"url": URL}}}}, {"url": URL}),
        (
            {"context_servers": {"files": {"command": {"path": "npx", "args": ["-y", "files"]}}}},
            NPX,
        ),
        ({"mcp": {"files": {"command": ["npx", "-y", "files"]}}}, NPX),
        ({"files": {"serverUrl": URL, "env": {"UNUSED": "1"}}}, {"url": URL}),
        ({"files": {"url": URL, "type": "streamable-http"}}, {"url": URL, "transport": "http"}),
        ({"files": {"url": URL, "transportType": "SSE"}}, {"url": URL, "transport": "sse"}),
        ({"files": NPX | {"disabledTools": ["rm"]}}, NPX | {"exclude": ["rm"]}),
        ({"files": NPX | {"approval": "never"}}, NPX | {"approval": "never"}),
        ({"files": NPX | {"env": {"A": "${env:B}"}}}, NPX | {"env": {"A": "${B}"}}),
        ({"files": NPX, "off": NPX | {"disabled": True}}, NPX),
    ],
)
def test_the_files_of_other_hosts_are_read_as_they_are(theirs, ours):
    assert from_mcp_servers(theirs) == {"files": {"type": "mcp", **ours}}


def test_any_label_becomes_a_source_name():
    labels = ["My Files", "@acme/db.v2", "a__b", "21st-dev", "local", "servers", "x" * 40]
    assert list(from_mcp_servers({"mcpServers": dict.fromkeys(labels, NPX)})) == [
        "My_Files",
        "acme_db_v2",
        "a_b",
        "mcp_21st-dev",
        "mcp_local",
        "servers",
        "x" * 32,
    ]


@pytest.mark.parametrize(
    ("servers", "message"),
    [
        ([NPX], "Write MCP servers as"),
        ({"files": "npx"}, "'files' must be a mapping"),
        ({"files": {"args": []}}, "'files': give either `command`"),
        ({"files": NPX | {"args": "-y files"}}, "'files': `args`: .* valid list"),
        ({"files": {"url": URL, "type": "websocket"}}, "`transport`: .*'http' or 'sse'"),
        ({"files": NPX | {"env": {"A": "${input:key}"}}}, r"write \$\{NAME\} and set NAME"),
        ({"files": NPX | {"envFile": ".env"}}, "put its variables under `env`"),
        ({"a b": NPX, "a.b": NPX}, "would both be called 'a_b'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_a_remedy(servers, message):
    with pytest.raises(ValueError, match=message):
        from_mcp_servers({"mcpServers": servers})


@pytest.mark.parametrize(
    "declaration",
    [
        NPX | {"url": URL},
        NPX | {"transport": "sse"},
        {"url": URL, "env": {"TOKEN": "hunter2"}},
        {"url": "ftp://me:hunter2@host"},
        {"url": "http://me:hunter2@host:port"},
        {"url": URL, "headers": {"Authorization": "hunter2\r\nX: 1"}},
        {"url": URL, "headers": {"Authorization: hunter2": ""}},
    ],
)
def test_a_declaration_that_cannot_work_is_refused_without_quoting_it(declaration):
    with pytest.raises(ValidationError) as refusal:
        McpConfig(**declaration)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "declaration",
    [
        {"url": URL, "headers": {"Authorization": "Bearer hunter2"}},
        {"url": URL, "headers": {"X-Whatever": "hunter2"}},
        {"url": "http://me:hunter2@host/mcp"},
        {"url": "http://host/mcp?a=1&api_key=hunter2"},
        {"url": "http://host/s/hunter2hunter2hunter2/mcp"},
        {"command": "db", "env": {"GITHUB_PAT": "hunter2"}},
        {"command": "db", "env": {"ANYTHING": "hunter2hunter2hunter2"}},
        {"command": "db", "env": {"DATABASE": "postgres://me:hunter2@db/shop"}},
        {"command": "db", "env": {"OPTIONS": '{"Authorization": "Bearer hunter2"}'}},
        {"command": "db", "args": ["--api-key", "hunter2"]},
        {"command": "db --token=hunter2"},
        {"command": "db", "args": ["--header", "Authorization: Bearer hunter2"]},
    ],
)
def test_a_secret_is_neither_shown_nor_let_through(declaration):
    config = McpConfig(**declaration)
    echoed = Scrubber(config.secrets())("hunter2hunter2hunter2")
    assert "hunter2" not in f"{config.shown()} {config!r} {echoed}"


def test_ordinary_settings_are_left_in_results():
    env = {"NODE_ENV": "production", "ROOT": "/srv/projects/2024/reports", "AUTHOR": "Ada Byron"}
    config = McpConfig(command="npx", args=["-y", "server-files@2026.8.31", "/srv/keys"], env=env)
    text = " ".join([*env.values(), *config.args])
    assert Scrubber(config.secrets())(text) == text
