"""Small documents, written in few words."""

from toolwharf.sources.openapi.config import OpenAPIConfig
from toolwharf.sources.openapi.source import OpenAPISource

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
BASE_URL = "http://127.0.0.1:9"


def document(paths, version="3.1.0", **root):
    key = "swagger" if version == "2.0" else "openapi"
    return {key: version, "info": {"title": "Shop", "version": "1"}, "paths": paths, **root}


def one(method="get", path="/things", *, version="3.1.0", root=None, **operation):
    """A document whose one operation is the tool shop__op."""
    return document({path: {method: {"operationId": "op", **operation}}}, version, **root or {})


def parameter(name, location="query", schema=None, **fields):
    return {"name": name, "in": location, "schema": schema or {}, **fields}


def body(schema, media_type="application/json", **fields):
    return {"required": True, "content": {media_type: {"schema": schema, **fields}}}


def members(**properties):
    return {"type": "object", "properties": properties}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def source(*, folder=None, confined=False, **config):
    return OpenAPISource("shop", OpenAPIConfig(**config), folder=folder, confined=confined)


async def listing_of(written, **config):
    return await source(document=written, **{"base_url": BASE_URL, **config}).load()
