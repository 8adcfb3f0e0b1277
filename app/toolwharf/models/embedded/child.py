"""The child process: fetch the model, then serve it on loopback until the service is gone.

It reads one line of JSON, its order, and writes a line of JSON for each change of state. The
system closes its input however the service ends, and that ends the child.
"""

import json
import math
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from toolwharf.core.errors import ModelError
from toolwharf.core.jsontext import Json
from toolwharf.models.embedded.weights import HubWeights

# Earlier prompts are kept in this much memory, so that one chat does not cost another its prefix.
PROMPT_CACHE_MIB = 1024
# A request can be cancelled only between batches, and a processor reads few tokens a second.
CPU_BATCH_TOKENS = 64
REPORT_SECONDS = 0.25


class _Reporter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._last = ("", 0.0)

    def progress(self, state: str, detail: str, done: int = 0, total: int = 0) -> None:
        now = time.monotonic()
        if detail != self._last[0] or now - self._last[1] >= REPORT_SECONDS:
            self._last = (detail, now)
            sizes = {"done_bytes": done, "total_bytes": total} if total else {}
            self.send(state=state, detail=detail, **sizes)

    def send(self, **fields: object) -> None:
        print(json.dumps(fields), file=self._stream, flush=True)


def main() -> None:
    order = json.loads(sys.stdin.readline())
    # llama.cpp prints, too: keep it away from the reports.
    reporter = _Reporter(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)
    watcher = threading.Thread(target=_end_with_the_service, daemon=True)
    watcher.start()
    if hasattr(os, "nice"):
        os.nice(5)
    try:
        path = _weights(order, reporter)
        reporter.progress("starting", f"Loading {path.name}")
        server = _serve(path, order)
    except Exception as error:
        reporter.send(state="failed", detail=_explain(error))
        os._exit(1)
    reporter.send(state="ready", url=server.listening_address)
    watcher.join()


def _end_with_the_service() -> None:
    sys.stdin.read()
    os._exit(0)


def _weights(order: Json, reporter: _Reporter) -> Path:
    if "path" in order:
        return Path(order["path"])
    from toolwharf.models.embedded.hub import fetch

    weights = HubWeights(order["repository"], order["variant"])
    return fetch(weights, Path(order["folder"]), reporter.progress)


def _serve(path: Path, order: Json) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [order["key"]]
    params.ui = params.endpoint_slots = params.warmup = params.prefill_assistant = False
    params.verbosity = 1
    params.n_ctx = order["context_tokens"]
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = order["threads"] or _cores()
    kinds = xllamacpp.ggml_backend_dev_type
    on_cpu = (kinds.GGML_BACKEND_DEVICE_TYPE_CPU, kinds.GGML_BACKEND_DEVICE_TYPE_ACCEL)
    if all(device["type"] in on_cpu for device in xllamacpp.get_device_info()):
        params.n_batch = params.n_ubatch = CPU_BATCH_TOKENS
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelError(
            f"llama.cpp cannot load {path}. If the file is damaged, delete it; "
            "if memory is short, lower the profile's context_tokens."
        ) from error


def _cores() -> int:
    """Count real cores within any container's quota. One thread too many slows all the others."""
    if sys.platform != "linux":
        logical = os.cpu_count() or 1
        return logical if logical <= 4 else max(4, logical // 2)
    allowed = os.sched_getaffinity(0)
    count = len(allowed)
    with suppress(OSError):
        siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        count = len({Path(siblings.format(cpu)).read_text() for cpu in allowed})
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        count = min(count, math.ceil(int(quota) / int(period)))
    return count


def _explain(error: Exception) -> str:
    if isinstance(error, ModelError):
        return str(error)
    if isinstance(error, ImportError):
        remedy = "Install libgomp1." if "libgomp" in str(error) else "Reinstall toolwharf."
        return f"llama.cpp cannot be imported: {error}. {remedy}"
    cause = f"{type(error).__name__}: {error}".rstrip(".")
    if isinstance(error, OSError) and error.filename:
        return f"{cause}. Check the cache folder's permissions and free space."
    return f"The model cannot be fetched ({cause}). Check the network, or HF_ENDPOINT."


if __name__ == "__main__":
    main()
