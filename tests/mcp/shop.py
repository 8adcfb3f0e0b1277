"""A small service with an OpenAPI document, for toolwharf to offer over MCP."""

from fastapi import FastAPI, HTTPException, Response

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def create_shop():
    app = FastAPI(title="Shop")
    app.state.deleted = []

    @app.get("/items/{id}", operation_id="get_item", summary="Get one item")
    def get_item(id: int):
        if id > 100:
            raise HTTPException(404, "No such item")
        return {"id": id, "name": "Anchor", "note": None}

    @app.get("/items", operation_id="list_items", summary="List the items")
    def list_items(count: int = 2):
        return [{"id": id, "name": "Anchor"} for id in range(count)]

    @app.delete("/items/{id}", operation_id="delete_item", summary="Delete an item")
    def delete_item(id: int):
        app.state.deleted.append(id)
        return {"deleted": id}

    @app.get("/logo", operation_id="get_logo", summary="Get the logo", response_class=Response)
    def get_logo():
        return Response(PNG, media_type="image/png")

    @app.get("/echo", operation_id="echo", summary="Repeat a JSON value")
    def echo(value: str):
        return Response(value, media_type="application/json")

    @app.get("/wide.json", include_in_schema=False)
    def wide():
        return wide_document(1500)

    return app


def wide_document(count):
    """A document with many operations, none of which is ever called."""
    parameter = {"name": "q", "in": "query", "description": "Words. " * 100, "schema": {}}
    paths = {
        f"/things{n}": {"get": {"operationId": f"get_thing{n}", "parameters": [parameter]}}
        for n in range(count)
    }
    return {"openapi": "3.1.0", "info": {"title": "Wide", "version": "1"}, "paths": paths}
