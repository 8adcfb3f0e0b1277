"""An ordinary small service to try toolwharf on. It knows nothing of toolwharf.

python -m uvicorn --app-dir stacks/inventory app:app --port 8081
"""

import os
import re
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import Annotated

import fastapi
from fastapi import APIRouter, FastAPI, HTTPException, Query, Request
from pydantic import BaseModel, ConfigDict, Field

MAX_QUANTITY = 1_000_000_000
SCHEMA = f"""
    CREATE TABLE items (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE COLLATE NOCASE,
        quantity INTEGER NOT NULL CHECK (quantity BETWEEN 0 AND {MAX_QUANTITY}),
        price REAL NOT NULL
    )
"""
FIRST_STOCK = [
    ("Anchor", 17, 149.0),
    ("Brass lantern", 42, 38.5),
    ("Compass", 63, 24.9),
    ("Life jacket", 128, 54.0),
    ("Mooring rope", 250, 19.75),
    ("Paddle", 0, 31.0),
    ("Signal flare", 86, 12.4),
    ("Tide clock", 9, 67.0),
]


class NewItem(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    name: str = Field(min_length=1, max_length=100)
    quantity: int = Field(0, ge=0, le=MAX_QUANTITY)
    price: float = Field(0, ge=0, allow_inf_nan=False)


class Item(BaseModel):
    id: int
    name: str
    quantity: int = Field(description="How many are in stock.")
    price: float


class Adjustment(BaseModel):
    change: int = Field(ge=-MAX_QUANTITY, le=MAX_QUANTITY, description="Negative to take away.")


ItemId = Annotated[int, fastapi.Path(ge=1, lt=2**31)]
router = APIRouter()


@router.get("/items", summary="Find items, with their quantity in stock and price.")
def list_items(
    request: Request,
    name: Annotated[str, Query(max_length=100, description="Omit to list all.")] = "",
) -> list[Item]:
    # "life-jackets" finds "Life jacket", and "compasses" finds "Compass".
    stems = [re.sub(r"(?<=\w\w)(ies|es|s)$", "", w) for w in re.findall(r"[^\W_]+", name.lower())]
    with transaction(request.app) as database:
        items = [Item(**row) for row in database.execute("SELECT * FROM items ORDER BY id")]
    return [item for item in items if all(stem in item.name.lower() for stem in stems)]


@router.get("/items/{id}", summary="Get one item by its numeric id.")
def get_item(request: Request, id: ItemId) -> Item:
    with transaction(request.app) as database:
        return find(database, id)


@router.post("/items", summary="Add a new kind of item.", status_code=201)
def create_item(request: Request, item: NewItem) -> Item:
    with transaction(request.app) as database:
        try:
            added = database.execute(
                "INSERT INTO items VALUES (NULL, :name, :quantity, :price)", item.model_dump()
            )
        except sqlite3.IntegrityError:
            raise HTTPException(409, f"{item.name} exists. Adjust its stock instead.") from None
        return find(database, added.lastrowid)


@router.post("/items/{id}/stock", summary="Raise or lower an item's stock.")
def adjust_stock(request: Request, id: ItemId, adjustment: Adjustment) -> Item:
    with transaction(request.app) as database:
        try:
            database.execute(
                "UPDATE items SET quantity = quantity + ? WHERE id = ?", (adjustment.change, id)
            )
        except sqlite3.IntegrityError:
            stock = f"There are {find(database, id).quantity} in stock"
            raise HTTPException(409, f"{stock}; it must stay within 0 to {MAX_QUANTITY}.") from None
        return find(database, id)


@router.delete("/items/{id}", summary="Delete an item for good.")
def delete_item(request: Request, id: ItemId) -> Item:
    with transaction(request.app) as database:
        item = find(database, id)
        database.execute("DELETE FROM items WHERE id = ?", (id,))
        return item


def find(database: sqlite3.Connection, id: int | None) -> Item:
    row = database.execute("SELECT * FROM items WHERE id = ?", (id,)).fetchone()
    if not row:
        raise HTTPException(404, f"There is no item {id}. Find it by name to get its id.")
    return Item(**row)


@contextmanager
def transaction(app: FastAPI) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(app.state.database_path)) as database, database:
        database.row_factory = sqlite3.Row
        database.execute("BEGIN IMMEDIATE")
        yield database


@asynccontextmanager
async def stock_once(app: FastAPI) -> AsyncIterator[None]:
    app.state.database_path.parent.mkdir(parents=True, exist_ok=True)
    with transaction(app) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'items'").fetchone():
            database.execute(SCHEMA)
            database.executemany("INSERT INTO items VALUES (NULL, ?, ?, ?)", FIRST_STOCK)
    yield


def create_app(database_path: str | Path) -> FastAPI:
    app = FastAPI(
        title="Inventory",
        description="The stock of a small shop for boating supplies.",
        version="1.0",
        lifespan=stock_once,
        # The operation ids, and so the tools' names, are the functions' names.
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.database_path = Path(database_path)
    app.include_router(router)
    return app


app = create_app(os.environ.get("INVENTORY_DATABASE") or "inventory.sqlite3")
