"""Run a command with the example service beside it: beside.py PORT COMMAND..."""

import signal
import socket
import subprocess
import sys
import threading

import uvicorn

from app import app


def main(port: int, command: list[str]) -> int:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        sys.exit(f"The example cannot use port {port}: {error.strerror}. Set EXAMPLE_PORT.")
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    with subprocess.Popen(command) as child:
        # Ctrl-C reaches the command from the terminal; other signals have to be passed on.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        return child.wait()


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
