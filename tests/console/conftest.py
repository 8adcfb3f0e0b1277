import pytest

from stacks.inventory.app import create_app
from tests.console.browser import chromium
from tests.support.serving import serve_app


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def inventory(tmp_path):
    with serve_app(create_app(tmp_path / "stock.sqlite3")) as url:
        yield url
