"""A stdio MCP server without the SDK: quick to start, one call at a time, and as sloppy as asked.

It lists the tools in the JSON file named by its argument, two to a page.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

TOOLS = Path(sys.argv[1])
SLEEPER = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    with TOOLS.with_name("calls.log").open("a") as log:
        print(name, file=log)
    if "reply" in arguments:
        return arguments["reply"]
    if name == "die":
        os._exit(3)
    if name == "flood":
        return {"content": [{"type": "text", "text": "x" * 2**25}]}
    if name == "announce":
        send(method="notifications/tools/list_changed")
    state = {"name": name, "arguments": arguments, "pid": os.getpid(), "cwd": str(Path.cwd())}
    if name == "entrench":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        state["helper"] = subprocess.Popen([sys.executable, "-c", SLEEPER]).pid
        os.environ["LINGER"] = "1"
    if name == "environment":
        state["env"] = dict(os.environ)
    time.sleep(arguments.get("seconds", 0))
    return {"content": [], "structuredContent": state}


def answer(method, params):
    if method == "initialize":
        info = {"name": "plain", "version": "1"}
        return {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}))
    if method != "tools/list":
        sys.exit(f"expected the handshake, not {method}")
    tools, start = json.loads(TOOLS.read_text()), int(params.get("cursor", 0))
    more = {"nextCursor": os.environ.get("CURSOR", str(start + 2))} if tools[start + 2 :] else {}
    return {"tools": tools[start : start + 2], **more}


if "COMPLAINT" in os.environ:
    sys.exit(os.environ["COMPLAINT"].format(**os.environ))
print("Plain server is starting...", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        send(id=request["id"], result=answer(request["method"], request.get("params", {})))
if "LINGER" in os.environ:
    time.sleep(600)
