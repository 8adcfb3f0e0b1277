import pytest

from tests.mcp.shop import create_shop
from tests.support.scripted import scripted_model
from tests.support.serving import Service, serve_app


@pytest.fixture(scope="session")
def shop():
    app = create_shop()
    with serve_app(app) as app.state.url:
        yield app.state


@pytest.fixture(scope="session")
def agent_model():
    with scripted_model() as model:
        yield model


@pytest.fixture(scope="session")
def service(shop, agent_model, tmp_path_factory):
    with Service(
        tmp_path_factory.mktemp("service"),
        config={"sources": {"shop": {"type": "openapi", "url": shop.url}}},
        model_base_url=agent_model.url,
    ) as service:
        yield service


@pytest.fixture
def deleted(shop):
    shop.deleted.clear()
    return shop.deleted
