"""Folders as ZIPs, a small shop to call, and chats."""

import io
import textwrap
import zipfile
from contextlib import contextmanager

from fastapi import FastAPI

from tests.support.serving import serve_app


def folder(files):
    return {
        path: data if isinstance(data, bytes) else textwrap.dedent(data).lstrip("\n").encode()
        for path, data in files.items()
    }


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for path, data in folder(files).items():
            archive.writestr(path, data)
    return buffer.getvalue()


def publish(service, name, files, **params):
    response = service.http.put(f"/v1/toolsets/{name}", content=zipped(files), params=params)
    assert response.status_code == 200, response.text
    return response.json()


def chat(http, text, **fields):
    """Return the reply's text and its `toolwharf` member."""
    body = {"messages": [{"role": "user", "content": text}], **fields}
    response = http.post("/v1/chat/completions", json=body)
    assert response.status_code == 200, response.text
    return response.json()["choices"][0]["message"]["content"], response.json()["toolwharf"]


def approve(http, report, **fields):
    [approval] = report["approvals"]
    return chat(
        http, f"approve {approval['id']}", conversation_id=report["conversation_id"], **fields
    )


@contextmanager
def shop_server():
    """Yields an app whose `url` is its address, and whose `sold` lists its writes."""
    app = FastAPI()
    app.sold = []

    @app.get("/items/{id}", operation_id="get_item")
    def get_item(id: int):
        """Get an item's name and price."""
        return {"id": id, "name": "Anchor", "price": 149}

    @app.post("/items/{id}/sales", operation_id="sell_item")
    def sell_item(id: int):
        """Sell one of an item."""
        app.sold.append(id)
        return {"sold": id}

    with serve_app(app) as app.url:
        yield app
