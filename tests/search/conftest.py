import pytest

from toolwharf.search.engine import ToolSearch


@pytest.fixture
async def open_search(tmp_path):
    opened = []

    def open_one(model=None, cache_folder=tmp_path / "cache"):
        opened.append(ToolSearch(embedding_model=model, cache_folder=cache_folder))
        return opened[-1]

    yield open_one
    for search in opened:
        await search.close()
