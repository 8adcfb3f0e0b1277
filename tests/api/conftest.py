import pytest

from tests.support.serving import Service


@pytest.fixture(scope="module")
def service(tmp_path_factory, model, module_shop):
    with Service(
        tmp_path_factory.mktemp("api"), model_base_url=model.url, log_format="json"
    ) as running:
        running.add_source("shop", url=module_shop.url, headers={"X-Token": "canary-upstream"})
        yield running
