"""Which service a command talks to, and with which key."""

import io
import json
import os
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import dotenv
import platformdirs

from toolwharf.cli.output import Exit, Failure
from toolwharf.core.jsontext import Json
from toolwharf.core.textfile import decode_text


def service_url(given: str | None) -> str:
    """The flag, else TOOLWHARF_URL, else the last login, else this machine."""
    local = _dotenv() | os.environ
    url = given or local.get("TOOLWHARF_URL") or _saved().get("url")
    url = (url or f"127.0.0.1:{local.get('TOOLWHARF_PORT') or 8080}").strip()
    return (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1")


def key_for(url: str) -> str:
    """The key in `.env` is that of a service on this machine, so it goes nowhere else."""
    in_dotenv = _dotenv().get("TOOLWHARF_API_KEY") if is_local(url) else None
    key = os.environ.get("TOOLWHARF_API_KEY") or _saved().get("keys", {}).get(url) or in_dotenv
    return (key or "").strip()


def is_local(url: str) -> bool:
    try:
        return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
    except ValueError:
        raise Failure(
            f"{url} is not an address. Write it like http://host:8080.", Exit.USAGE
        ) from None


def save_login(url: str, key: str) -> Path:
    return _save({"url": url, "keys": _saved().get("keys", {}) | {url: key}})


def forget_login(url: str) -> Path:
    saved = _saved()
    saved.get("keys", {}).pop(url, None)
    return _save(saved | ({"url": None} if saved.get("url") == url else {}))


def _path() -> Path:
    return platformdirs.user_config_path("toolwharf") / "logins.json"


def _saved() -> Json:
    try:
        return dict(json.loads(decode_text(_path().read_bytes())))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise Failure(f"{_path()} cannot be read: {error}. Delete it and log in again.") from None


def _save(logins: Json) -> Path:
    path = _path()
    path.parent.mkdir(parents=True, exist_ok=True)
    # A temporary file is private from its first byte, and replaces the old one whole.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        json.dump(logins, draft, indent=2)
    return Path(draft.name).replace(path)


def _dotenv() -> dict[str, str | None]:
    path = Path(".env")
    text = decode_text(path.read_bytes()) if path.is_file() else ""
    return dotenv.dotenv_values(stream=io.StringIO(text))
