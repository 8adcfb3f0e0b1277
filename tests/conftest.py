import pytest

from tests.support.dispatch import open_bench


@pytest.fixture
async def bench():
    async with open_bench() as opened:
        yield opened
