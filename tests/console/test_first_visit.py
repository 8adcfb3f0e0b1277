"""A new instance that needs no key, as `toolwharf serve` starts it."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.browser import open_console
from tests.support.serving import Service

pytestmark = pytest.mark.browser


def test_a_newcomer_adds_an_api_asks_sees_the_call_and_approves_a_write(
    browser, model, inventory, tmp_path
):
    def lanterns():
        return httpx.get(f"{inventory}/items/2").json()["quantity"]

    with (
        Service(tmp_path, api_key="", model_base_url=model.url) as service,
        open_console(browser, service.url) as console,
    ):
        console.page.goto(service.url)
        console.press("Add a source")
        console.field("Address").fill(inventory.removeprefix("http://"))
        console.press("Continue")
        expect(console.dialog).to_contain_text("5 tools")
        expect(console.field("Name")).to_have_value("inventory")
        console.press("Add source")
        console.press("Ask a question")

        model.play([("inventory__list_items", {"name": "lantern"})], "There are **42**.")
        turn = console.ask("How many lanterns are in stock?")
        expect(turn.locator("strong")).to_have_text("42")
        turn.get_by_text("inventory__list_items").click()
        expect(turn.locator("pre")).to_contain_text(['"name": "lantern"', '"quantity": 42'])

        model.play([("inventory__adjust_stock", {"id": 2, "body": {"change": -2}})], "40 are left.")
        turn = console.ask("Take two out.")
        expect(turn).to_contain_text('"change": -2')
        assert lanterns() == 42
        console.press("Approve")
        expect(console.turn).to_contain_text("40 are left.")
        expect(turn).to_contain_text("Approved")
        assert lanterns() == 40

        turn.get_by_title("See this run’s timeline").click()
        expect(console.dialog).to_contain_text("inventory__adjust_stock")
