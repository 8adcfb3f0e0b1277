"""A make-believe Docker engine on a Unix socket."""

import asyncio
import json

from aiohttp import web


async def until(condition):
    async with asyncio.timeout(30):
        while not (value := condition()):  # noqa: ASYNC110 - the state is another task's
            await asyncio.sleep(0.01)
    return value


class FakeEngine:
    def __init__(self, path):
        self.path = str(path)
        self.containers, self.requests, self.followers = [], [], []

    async def start(self):
        server = web.Server(self._answer, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.UnixSite(self._runner, self.path).start()

    async def stop(self):
        await self._runner.cleanup()

    def announce(self, action, container):
        for follower in self.followers:
            follower.put_nowait({"Action": action, "Actor": {"ID": container["Id"]}})

    def run(self, container):
        self.containers.append(container)
        self.announce("start", container)
        return container

    def remove(self, container):
        self.containers.remove(container)
        self.announce("die", container)

    async def _answer(self, request):
        self.requests.append(request)
        if request.path.endswith("/containers/json"):
            return web.json_response(self.containers)
        if not request.path.endswith("/events"):
            return web.json_response({"ApiVersion": "1.44"})
        self.followers.append(events := asyncio.Queue())
        try:
            response = web.StreamResponse()
            await response.prepare(request)
            while True:
                await response.write(json.dumps(await events.get()).encode() + b"\n")
        finally:
            self.followers.remove(events)
