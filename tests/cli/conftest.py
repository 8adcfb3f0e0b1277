import pytest
from typer.testing import CliRunner

from tests.support.serving import ADMIN_KEY, Service
from toolwharf.cli import app


@pytest.fixture(scope="module")
def service(tmp_path_factory, model, module_shop):
    with Service(tmp_path_factory.mktemp("cli"), model_base_url=model.url) as running:
        running.add_source("shop", url=module_shop.url)
        yield running


@pytest.fixture
def cli(service, tmp_path, monkeypatch):
    """Run a command in an empty folder, as a user with no saved logins."""
    monkeypatch.chdir(tmp_path)

    def run(*words, input=None, **env):
        usual = {"TOOLWHARF_URL": service.url, "TOOLWHARF_API_KEY": ADMIN_KEY}
        home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
        return CliRunner().invoke(
            app, words, input=input, env=usual | home | env, catch_exceptions=False
        )

    return run
