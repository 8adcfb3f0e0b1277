"""A script can write anything to its connection."""

import json

import pytest

from toolwharf.core.caller import Caller


def sending(line, times=1):
    return f"import os\nwith open(3, 'wb', closefd=False) as link: link.write({line} * {times})\n"


def as_line(**message):
    return repr(json.dumps(message).encode() + b"\n")


@pytest.mark.parametrize(
    "line",
    [
        r"b'not json\n'",
        r"b'\xff\xfe\n'",
        r"(b'[' * 5000 + b'\n')",
        as_line(kind="call", id=1, tool=["shop__echo"], arguments={}),
        as_line(kind="call", id=1, tool="shop__echo", arguments=[]),
        as_line(kind="call", id=1, tool="shop__echo", arguments={"value": float("nan")}),
        as_line(kind="started"),
        as_line(kind="result", value=1),
        as_line(kind="names", id=1, module="shop"),
        "b'x' * 10_000",
    ],
    ids=lambda line: line[:60],
)
async def test_a_stream_of_nonsense_ends_the_run_and_nothing_else(scripts, line):
    error = await scripts.error(sending(line, 1000) + "import time; time.sleep(9)")
    assert "misusing its link" in str(error)
    assert [done.call.tool for done in scripts.bench.finished] == ["run_code"]
    assert await scripts.value("1 + 1") == 2


@pytest.mark.parametrize(
    ("tools", "refusal"), [(("*",), "denied"), (("run_code", "shop__echo"), "unknown_tool")]
)
async def test_a_forged_call_still_meets_the_dispatcher(scripts, tools, refusal):
    call = as_line(kind="call", id=1, tool="shop__delete_item", arguments={"id": 1})
    code = sending(call) + "import json\njson.loads(os.read(3, 9999))['error']['type']"
    caller = Caller(id="key", name="key", tools=tools)
    assert await scripts.value(code, origin="model", caller=caller) == refusal
    assert scripts.shop.deleted == []


async def test_a_forged_ending_is_held_to_the_output_limit(scripts):
    ending = """b'{"kind":"result"}\\n{"kind":"ended","stdout":"' + b'x' * 2**22 + b'"}\\n'"""
    outcome = await scripts.call(sending(f"({ending})") + "import time; time.sleep(9)")
    assert len(outcome.result["stdout"]) < 2**18 + 100


async def test_results_do_not_pile_up_for_a_script_that_reads_none(scripts):
    call = as_line(kind="call", id=1, tool="shop__repeat", arguments={"times": 2**20})
    error = await scripts.error(
        sending(call, 500) + "import time; time.sleep(9)", timeout_seconds=0.5
    )
    assert error.type == "timeout" and len(scripts.bench.finished) < 50
