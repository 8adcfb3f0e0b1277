import pytest
from fastapi.testclient import TestClient

from stacks.inventory.app import create_app


@pytest.fixture
def shop(tmp_path):
    with TestClient(create_app(tmp_path / "stock.sqlite3")) as client:
        yield client


@pytest.mark.parametrize(
    ("name", "quantities"),
    [("Life-Jackets", [128]), ("compasses", [63]), ("compass", [63]), ("submarine", [])],
)
def test_items_are_found_as_people_name_them(shop, name, quantities):
    found = shop.get("/items", params={"name": name}).json()
    assert [item["quantity"] for item in found] == quantities


def test_an_item_is_created_adjusted_and_deleted(shop):
    item = shop.post("/items", json={"name": "Buoy", "quantity": 3}).json()
    path = f"/items/{item['id']}"
    assert shop.post("/items", json={"name": "buoy"}).status_code == 409
    assert shop.post(f"{path}/stock", json={"change": -4}).status_code == 409
    assert shop.post(f"{path}/stock", json={"change": -1}).json() == {**item, "quantity": 2}
    assert shop.delete(path).is_success
    assert shop.get(path).status_code == 404


def test_a_restart_does_not_restock(shop, tmp_path):
    shop.delete("/items/1")
    with TestClient(create_app(tmp_path / "stock.sqlite3")) as restarted:
        assert restarted.get("/items", params={"name": "anchor"}).json() == []
