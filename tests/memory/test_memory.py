import pytest

from toolwharf.builtin.memory import memory_tools
from toolwharf.core.caller import ADMIN, Caller
from toolwharf.store.notes import Notes

ALICE, BOB = Caller(id="alice", name="alice"), Caller(id="bob", name="bob")


@pytest.fixture
async def ask(bench, database):
    await bench.add_tools(*memory_tools(Notes(database, max_per_key=15)), approval="never")

    async def ask(tool, caller=ALICE, **arguments):
        return await bench.call(tool, arguments, caller=caller, origin="model")

    return ask


async def texts(ask, caller=ALICE, **arguments):
    found = (await ask("search_notes", caller, **arguments)).unwrap()
    return [note["text"] for note in found["notes"]]


async def test_a_note_is_saved_found_and_forgotten(ask):
    saved = (await ask("save_note", text="  Prefers metric units. ")).unwrap()["saved"]
    assert await texts(ask, query="units") == ["Prefers metric units."]
    assert (await ask("forget_note", id=saved)).unwrap() == {"forgotten": saved}
    assert await texts(ask) == []
    assert (await ask("forget_note", id=saved)).error.type == "not_found"


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("when do we deploy the server?", "Deploys happen on Fridays."),
        ("MUNCHEN", "The office is in München."),
        ("東京", "出張は東京です"),
        ("100% _", "Discount is 100%."),
    ],
)
async def test_the_best_match_comes_first_and_the_newest_fill_up(ask, query, best):
    older = ["Deploys happen on Fridays.", "The office is in München.", "出張は東京です"]
    for text in (*older, "Discount is 100%.", *(f"Server {n} is fine." for n in range(11))):
        await ask("save_note", text=text)
    found = await texts(ask, query=query)
    assert found[:2] == [best, "Server 10 is fine."] and len(found) == 10


async def test_a_model_reaches_only_its_own_keys_notes_even_for_an_admin(ask):
    saved = (await ask("save_note", text="Alice likes tea.")).unwrap()["saved"]
    for other in (BOB, ADMIN):
        assert await texts(ask, other, query="tea") == []
        assert (await ask("forget_note", other, id=saved)).error.type == "not_found"
    assert await texts(ask) == ["Alice likes tea."]


async def test_the_same_text_is_kept_once(ask):
    first, second = [(await ask("save_note", text="Odd \0 text")).unwrap() for _ in range(2)]
    assert first == second and len(await texts(ask)) == 1


@pytest.mark.parametrize(("text", "hint"), [(" \n", "empty"), ("x" * 1001, "1000 characters")])
async def test_an_empty_or_long_note_is_refused(ask, text, hint):
    assert hint in str((await ask("save_note", text=text)).error)


async def test_full_memory_refuses_and_loses_nothing(ask):
    saved = [(await ask("save_note", text=f"Fact {n}")).unwrap()["saved"] for n in range(15)]
    assert "Forget one" in str((await ask("save_note", text="One more")).error)
    assert (await ask("save_note", BOB, text="One more")).ok
    assert (await ask("forget_note", id=saved[0])).ok
    assert (await ask("save_note", text="One more")).ok
