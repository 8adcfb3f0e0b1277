"""Scripts call tools through the dispatcher, as their caller."""

import asyncio
from dataclasses import replace

import pytest

from tests.sandbox.support import open_scripts, tool_of
from toolwharf.core.caller import Caller

LIMITED = Caller(id="key", name="limited", tools=("run_code", "shop__get_item"))


@pytest.mark.parametrize(
    "code",
    [
        "from generated.servers.shop import get_item\nawait get_item(id=2)",
        "from generated.servers.shop import get_item as get\nawait get({'id': 2})",
        "from generated.servers.shop import shop__get_item\nawait shop__get_item(id=2)",
        "from generated.servers.shop import *\nawait get_item(id=2)",
        "from generated.servers import shop\nawait shop.get_item(id=2)",
        "import generated.servers.shop\nawait generated.servers.shop.get_item(id=2)",
    ],
)
async def test_every_form_of_import_reaches_the_tool(any_scripts, code):
    assert await any_scripts.value(code) == {"id": 2, "stock": 20}
    inner, outer = (finished.call for finished in any_scripts.bench.finished)
    assert (inner.tool, inner.parent_id) == ("shop__get_item", outer.id)


async def test_calls_run_together(any_scripts):
    code = """
        import asyncio
        from generated.servers.shop import meet
        sorted(await asyncio.gather(*[meet() for _ in range(8)]))
    """
    assert await any_scripts.value(code) == list(range(8))


async def test_large_values_cross_both_ways_at_once(scripts):
    code = """
        import asyncio
        from generated.servers.shop import echo, repeat
        calls = [repeat(times=20_000_000), *(echo(value="é" * 10**6) for _ in range(8))]
        [len(each) for each in await asyncio.gather(*calls)]
    """
    assert await scripts.value(code) == [20_000_000] + [10**6] * 8


async def test_tools_work_from_threads_and_from_loops_of_the_scripts_own(scripts):
    code = """
        import asyncio, concurrent.futures
        from generated.servers.shop import echo
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            values = list(pool.map(lambda n: asyncio.run(echo(value=n)), range(8)))
        values
    """
    assert await scripts.value(code) == list(range(8))


async def test_a_failed_call_can_be_caught(any_scripts):
    code = """
        from generated import ToolError
        from generated.servers.shop import get_item
        try:
            await get_item(id=-1)
        except ToolError as error:
            said = str(error)
        said
    """
    assert await any_scripts.value(code) == "No such item."


async def test_a_failed_call_carries_its_type_and_details(scripts):
    code = """
        import asyncio
        from generated.servers.shop import get_item
        errors = await asyncio.gather(get_item(id=-1), get_item(id="a"), return_exceptions=True)
        [(error.type, error.details) for error in errors]
    """
    assert await scripts.value(code) == [["http_error", {"status": 404}], ["invalid_arguments", {}]]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("await get_item(1)", "keyword arguments, or one dict"),
        ("get_item(id=1)['stock']", "put `await` before"),
        ("await get_item(id=object())", "Convert it first"),
        ("from generated.servers.shop import getitem", "There are: delete_item, echo, get_item"),
        ("from generated.servers.store import get_item", "There are: local, shop"),
    ],
)
async def test_common_mistakes_get_advice(scripts, line, advice):
    error = await scripts.error(f"from generated.servers.shop import get_item\n{line}")
    assert advice in str(error)


async def test_a_hidden_tool_is_the_same_as_none(any_scripts):
    code = "from generated.servers.shop import {}"
    hidden = await any_scripts.error(code.format("delete_item"), caller=LIMITED)
    absent = await any_scripts.error(code.format("delete_itex"), caller=LIMITED)
    assert str(hidden) == str(absent).replace("itex", "item")
    assert str(hidden).endswith("There are: get_item.")


async def test_dir_lists_what_the_caller_may_use(scripts):
    code = """
        from generated import servers
        dir(servers), dir(servers.shop), servers.shop.get_item.__doc__
    """
    listed = await scripts.value(code, caller=LIMITED)
    assert listed == [["local", "shop"], ["get_item"], "Fetch one item."]


async def test_a_models_script_that_imports_a_write_waits_as_a_whole(any_scripts):
    code = "from generated.servers.shop import delete_item\nawait delete_item(id=1)"
    error = await any_scripts.error(code, origin="model")
    assert error.details["approval"]["tools"] == ["shop__delete_item"]
    assert any_scripts.shop.deleted == []
    await any_scripts.value(code, origin="model", approved=frozenset({"shop__delete_item"}))
    assert any_scripts.shop.deleted == [1]


async def test_a_write_picked_at_run_time_is_denied(scripts):
    code = "from generated.servers import shop\nawait getattr(shop, 'delete' + '_item')(id=1)"
    assert "needs approval" in str(await scripts.error(code, origin="model"))
    assert scripts.shop.deleted == []


async def test_a_failed_run_tells_of_the_writes_that_it_sent(any_scripts):
    code = """
        from generated.servers.shop import delete_item
        await delete_item(id=1)
        await delete_item(id="not sent")
    """
    assert (await any_scripts.error(code)).details["writes"] == {"shop__delete_item": 1}


async def test_calls_count_against_the_run_and_the_key(either):
    code = "from generated.servers.shop import get_item\nfor n in range(9): await get_item(id=n)"
    async with open_scripts(**either, max_calls=5) as scripts:
        assert "may make 5 tool calls" in str(await scripts.error(code))
        slow = replace(LIMITED, requests_per_minute=2)
        assert "2 requests a minute" in str(await scripts.error(code, caller=slow))


async def test_a_timeout_cuts_off_the_calls_in_flight(any_scripts):
    code = "from generated.servers.shop import hold\nawait hold()"
    assert (await any_scripts.error(code, timeout_seconds=0.5)).type == "timeout"
    assert [done.outcome.error.type for done in any_scripts.bench.finished] == [
        "outcome_unknown",
        "timeout",
    ]


async def test_a_write_in_flight_may_finish_after_its_script_fails(scripts):
    async def slow_write():
        scripts.shop.release.set()
        await asyncio.sleep(0.3)

    await scripts.bench.add_tools(tool_of("bank", "pay", slow_write, effect="write"))
    code = """
        import asyncio
        from generated.servers import bank, shop
        paying = asyncio.create_task(bank.pay())
        await shop.hold()
        1 / 0
    """
    await scripts.error(code)
    assert [d.outcome.ok for d in scripts.bench.finished if d.call.tool == "bank__pay"] == [True]


async def test_awkward_names_are_importable(any_scripts):
    def answering(name):
        return tool_of("my-api", name, lambda: name)

    names = ["get-item", "import", "2fa", "shop__list", "_private"]
    await any_scripts.bench.add_tools(*map(answering, names))
    code = """
        from generated.servers.my_api import get_item, import_, tool_2fa, shop__list, tool__private
        [await f() for f in (get_item, import_, tool_2fa, shop__list, tool__private)]
    """
    assert await any_scripts.value(code) == names


async def test_an_import_builds_no_schema_but_those_of_the_tools_called(any_scripts):
    built = []
    model = tool_of("big", "model", lambda: "called")

    def lazy(name):
        return replace(model, name=name, build_schemas=lambda: built.append(name) or model.schemas)

    await any_scripts.bench.add_tools(*(lazy(f"big__op{n}") for n in range(10_000)))
    code = "from generated.servers.big import op1, op9999\nawait op9999()"
    assert (await any_scripts.value(code), built) == ("called", ["big__op9999"])


async def test_a_script_can_run_a_script_though_every_slot_is_taken(either):
    nest = (
        "from generated.servers.local import run_code\n(await run_code(code={!r}))['value']".format
    )
    async with open_scripts(**either, slots=1, queue=0) as scripts:
        assert await scripts.value(nest(nest("7"))) == 7
        assert "3 deep" in str(await scripts.error(nest(nest(nest("7")))))


async def test_writes_made_by_an_inner_script_are_told_of_too(scripts):
    await scripts.bench.add_tools(*scripts.shop.tools(), approval="never")
    inner = "from generated.servers.shop import delete_item\nawait delete_item(id=1)"
    outer = f"from generated.servers.local import run_code\nawait run_code(code={inner!r})\n1 / 0"
    assert (await scripts.error(outer)).details["writes"] == {"shop__delete_item": 1}
