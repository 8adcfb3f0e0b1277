"""Each judge fails an untouched service and passes one where the task was done by plain HTTP."""

from base64 import b64decode

import httpx
import pytest

from diagnostics.evaluation import gitea, inventory
from diagnostics.evaluation.judge import Task

REPO = f"/repos/{gitea.REPO}"


def stock(send):
    return {item["name"]: item for item in send("GET", "/items")}


def adjust(number, change):
    return lambda send: send("POST", f"/items/{number}/stock", change=change)["quantity"]


def names(is_wanted):
    return lambda send: [name for name, item in stock(send).items() if is_wanted(item)]


INVENTORY = {
    "stock": lambda send: stock(send)["Brass lantern"]["quantity"],
    "price": lambda send: stock(send)["Tide clock"]["price"],
    "casual": lambda send: stock(send)["Signal flare"]["quantity"],
    "by-id": lambda send: send("GET", "/items/4")["name"],
    "sold-out": names(lambda item: item["quantity"] == 0),
    "dearest": lambda send: max(send("GET", "/items"), key=lambda item: item["price"])["name"],
    "filter": names(lambda item: item["quantity"] > 100),
    "sum": lambda send: sum(stock(send)[name]["quantity"] for name in ("Anchor", "Compass")),
    "worth": lambda send: (rope := stock(send)["Mooring rope"])["quantity"] * rope["price"],
    "create": lambda send: send("POST", "/items", name="Bilge pump", quantity=14, price=89.5),
    "create-two": lambda send: [
        send("POST", "/items", name="Fender", quantity=30, price=22),
        send("POST", "/items", name="Whistle", quantity=75, price=3.2),
    ],
    "raise-by-id": adjust(8, 6),
    "delete-by-id": lambda send: send("DELETE", "/items/7"),
    "delivery": adjust(6, 25),
    "sale": adjust(3, -3),
    "recount": adjust(4, -8),
    "delete": lambda send: send("DELETE", "/items/8"),
    "sale-and-rest": adjust(5, -40),
    "condition-met": adjust(1, 10),
    "condition-unmet": lambda send: stock(send)["Signal flare"]["quantity"],
}
GITEA = {
    "email": lambda send: send("GET", "/user")["email"],
    "issue-title": lambda send: send("GET", f"{REPO}/issues/2")["title"],
    "read-file": lambda send: b64decode(send("GET", f"{REPO}/contents/berth.txt")["content"]),
    "create-repo": lambda send: send("POST", "/user/repos", name="logbook", private=True),
    "create-issue": lambda send: send("POST", f"{REPO}/issues", title="Gangway is loose"),
    "comment": lambda send: send("POST", f"{REPO}/issues/3/comments", body="Parts are ordered"),
    "close": lambda send: send("PATCH", f"{REPO}/issues/1", state="closed"),
    "branch": lambda send: send("POST", f"{REPO}/branches", new_branch_name="refit"),
    "star": lambda send: send("PUT", f"/user/starred/{gitea.REPO}"),
    "find-and-close": lambda send: send("PATCH", f"{REPO}/issues/3", state="closed"),
}


def check(task, world, solve):
    world.reset()
    before = world.facts()
    assert task.faults(f"Done: {task.question}", before, world.facts())
    answer = str(solve())
    assert task.faults(answer, before, world.facts()) == []
    world.reset()
    assert world.facts() == before


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with inventory.start(tmp_path_factory.mktemp("inventory")) as world:
        yield world


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    with gitea.start(tmp_path_factory.mktemp("gitea")) as world:
        yield world


@pytest.mark.parametrize("task", inventory.TASKS, ids=lambda task: task.name)
def test_an_inventory_task_is_passed_only_once_it_is_done(task, shop):
    def send(method, path, **body):
        return httpx.request(method, shop.url + path, json=body).raise_for_status().json()

    check(task, shop, lambda: INVENTORY[task.name](send))


@pytest.mark.gitea
@pytest.mark.parametrize("task", gitea.TASKS, ids=lambda task: task.name)
def test_a_gitea_task_is_passed_only_once_it_is_done(task, forge):
    check(task, forge, lambda: GITEA[task.name](forge.send))


@pytest.mark.parametrize(
    ("value", "answer", "passes"),
    [
        (42, "There are **42**.", True),
        (42, "There are 142, or 42.5, or 0.42, or 42,000.", False),
        (4937.5, "It is worth $4,937.50.", True),
        ("Life jacket", "The life jackets.", True),
        ("Anchor", "In the anchorage.", False),
    ],
)
def test_a_value_counts_however_it_is_written_but_not_as_part_of_another(value, answer, passes):
    assert (Task("t", "?", says=(value,)).faults(answer, {}, {}) == []) is passes


def test_naming_every_candidate_or_changing_something_else_fails():
    task = Task("t", "?", says=("Paddle",), never_says=("Anchor",), changes={"a": 2})
    assert task.faults("Anchor, Paddle", {"a": 1, "b": 1}, {"a": 2, "c": 1}) == [
        "says Anchor",
        "b is None, not 1",
        "c is 1, not None",
    ]
