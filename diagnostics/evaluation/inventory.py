"""Tasks against the example service, whose five tools fit any model's context."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from fastapi import FastAPI

from diagnostics.evaluation.judge import Facts, Task
from stacks.inventory.app import FIRST_STOCK, SCHEMA, create_app, transaction
from tests.support.serving import serve_app


def _names(name: str, question: str, *items: str) -> Task:
    others = tuple(each for each, _, _ in FIRST_STOCK if each not in items)
    return Task(name, question, says=items, never_says=others)


# A fact is an item's name, with its quantity and price.
TASKS = (
    Task("stock", "How many brass lanterns are in stock?", says=(42,)),
    Task("price", "What does a tide clock cost?", says=(67,)),
    Task("casual", "got any signal flares left? how many", says=(86,)),
    _names("by-id", "What is item 4 called?", "Life jacket"),
    _names("sold-out", "Which item is sold out? Name only that one.", "Paddle"),
    _names("dearest", "Which of our items has the highest price? Name only that one.", "Anchor"),
    _names(
        "filter",
        "Name only the items of which we have more than 100 in stock.",
        *("Life jacket", "Mooring rope"),
    ),
    Task("sum", "How many anchors and compasses do we have in stock, taken together?", says=(80,)),
    Task("worth", "What is our stock of mooring rope worth, at its price?", says=(4937.5,)),
    Task(
        "create",
        "Add a new item called Bilge pump: 14 in stock, at 89.50 each.",
        changes={"bilge pump": (14, 89.5)},
    ),
    Task(
        "create-two",
        "We now also sell Fender (30 in stock, price 22) and Whistle (75 in stock, price 3.20). "
        "Add both.",
        changes={"fender": (30, 22), "whistle": (75, 3.2)},
    ),
    Task("raise-by-id", "Raise the stock of item 8 by 6.", changes={"tide clock": (15, 67)}),
    Task("delete-by-id", "Delete item 7.", changes={"signal flare": None}),
    Task(
        "delivery",
        "A delivery of 25 paddles has arrived. Add them to the stock.",
        changes={"paddle": (25, 31)},
    ),
    Task("sale", "We sold 3 compasses. Update the stock.", changes={"compass": (60, 24.9)}),
    Task(
        "recount",
        "I counted the life jackets, and there are only 120. Correct the stock.",
        changes={"life jacket": (120, 54)},
    ),
    Task(
        "delete", "We no longer sell tide clocks. Delete that item.", changes={"tide clock": None}
    ),
    Task(
        "sale-and-rest",
        "Take 40 mooring ropes out of stock, and tell me how many are left.",
        says=(210,),
        changes={"mooring rope": (210, 19.75)},
    ),
    Task(
        "condition-met",
        "If we have fewer than 20 anchors, add 10 to their stock.",
        changes={"anchor": (27, 149)},
    ),
    Task(
        "condition-unmet",
        "If we have fewer than 50 signal flares, add 30 to their stock. How many do we have then?",
        says=(86,),
    ),
)


class Inventory:
    def __init__(self, app: FastAPI, url: str) -> None:
        self._app = app
        self.url = url
        self.source = {"url": url}

    def reset(self) -> None:
        with transaction(self._app) as database:
            database.execute("DROP TABLE items")
            database.execute(SCHEMA)
            database.executemany("INSERT INTO items VALUES (NULL, ?, ?, ?)", FIRST_STOCK)

    def facts(self) -> Facts:
        items = httpx.get(f"{self.url}/items", trust_env=False).raise_for_status().json()
        return {item["name"].lower(): (item["quantity"], item["price"]) for item in items}


@contextmanager
def start(folder: Path) -> Iterator[Inventory]:
    app = create_app(folder / "stock.sqlite3")
    with serve_app(app) as url:
        yield Inventory(app, url)
