"""A sentence embedding model on onnxruntime."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MAX_TOKENS = 128
_TOKENIZER = "tokenizer.json"
# Smallest first. These are the layouts of Transformers.js, sentence-transformers and Optimum.
_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")


class Encoder:
    """Mean-pooled vectors of unit length. Runs on the calling thread, without the GIL."""

    def __init__(self, model: str) -> None:
        """Load a folder or a hub repository. Blocks, for as long as a download takes."""
        network, tokenizer = _locate(model)
        # Imported here, so that keyword search never pays for them.
        import onnxruntime
        from tokenizers import Tokenizer

        self.files = (network, tokenizer)
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self.size = len(self.encode("tool"))

    def encode(self, text: str) -> NDArray[np.float32]:
        # One text at a time: a quantised model scales by batch, so others would change a vector.
        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        ids = np.array([tokens.ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        vector: NDArray[np.float32] = np.atleast_2d(output).mean(axis=0, dtype=np.float32)
        vector /= np.linalg.norm(vector) or 1
        return vector


def _locate(model: str) -> tuple[Path, Path]:
    folder = Path(model).expanduser()
    if folder.is_dir():
        network = next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)
        if not network or not (folder / _TOKENIZER).is_file():
            raise FileNotFoundError(f"The folder needs {_TOKENIZER} and model.onnx.")
        return network, folder / _TOKENIZER
    if folder.is_absolute() or model.startswith("."):
        raise FileNotFoundError("There is no such folder.")
    return _download(model)


def _download(repository: str) -> tuple[Path, Path]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    def cached(name: str) -> Path | None:
        path = try_to_load_from_cache(repository, name)
        return Path(path) if isinstance(path, str) else None

    # What is on disk is used without asking the hub, so that a restart needs no network.
    tokenizer = cached(_TOKENIZER) or Path(hf_hub_download(repository, _TOKENIZER))
    if network := next(filter(None, map(cached, _NETWORKS)), None):
        return network, tokenizer
    for name in _NETWORKS:
        try:
            return Path(hf_hub_download(repository, name)), tokenizer
        except EntryNotFoundError:
            continue
    raise FileNotFoundError(f"No ONNX file could be fetched. Tried: {', '.join(_NETWORKS)}.")
