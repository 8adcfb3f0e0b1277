import sys

import pytest

from tests.sandbox.support import open_scripts, open_worker


@pytest.fixture(scope="session")
def shared_worker():
    if sys.platform != "linux":
        pytest.skip("the worker needs Linux")
    with open_worker() as worker:
        yield worker


@pytest.fixture
async def scripts(shared_worker):
    async with open_scripts(socket=shared_worker.socket) as opened:
        yield opened


@pytest.fixture(params=["cpython", "monty"])
def either(request):
    """The config of each interpreter in turn."""
    if request.param == "monty":
        return {"mode": "monty"}
    return {"socket": request.getfixturevalue("shared_worker").socket}


@pytest.fixture
async def any_scripts(either):
    async with open_scripts(**either) as opened:
        yield opened
