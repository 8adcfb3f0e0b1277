"""The package as a user gets it, in a new environment away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.serving import Service

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_installs_and_serves(tmp_path, programs, shop, way):
    target = f"git+{ROOT.as_uri()}"
    if way == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True
        )
        [target] = tmp_path.glob("*.whl")
    subprocess.run([programs / "pip", "uninstall", "--quiet", "--yes", "toolwharf"], check=True)
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", target], check=True)
    with Service(tmp_path, program=programs / "toolwharf") as service:
        service.add_source("shop", url=shop.url)
        assert service.call("shop__get_item", {"id": 2})["result"]["stock"] == 14
        assert service.call("run_code", {"code": "6 * 7"})["result"]["value"] == 42
        assert service.http.post("/v1/tools/search", json={"query": "stock"}).json()["data"]
        assert "<title>" in service.http.get("/").text
