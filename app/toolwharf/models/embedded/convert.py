"""Turn the safetensors of a SmolLM model into a 4-bit GGUF file, without torch."""

import ctypes
import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import xllamacpp
from numpy.typing import NDArray

from toolwharf.core.errors import ModelError
from toolwharf.core.jsontext import Json

Kind = gguf.GGMLQuantizationType

# Everything beside the weights that a conversion reads. The last is optional.
DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
# Bounds the memory that a conversion takes.
ROWS_AT_ONCE = 4096

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


@dataclass(frozen=True)
class _Tensor:
    name: str
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    @property
    def kind(self) -> Kind:
        if len(self.shape) == 1 or self.shape[-1] % 32:
            return Kind.F32
        return Kind.Q8_0 if "embed_tokens" in self.name or "lm_head" in self.name else Kind.Q4_0

    @property
    def packed_bytes(self) -> int:
        return math.prod(gguf.quant_shape_to_byte_shape(self.shape, self.kind))

    def read(self, start: int, count: int) -> NDArray[np.float32]:
        dtype, width = np.dtype(_STORED_AS[self.dtype]), self.shape[-1]
        offset = self.offset + start * width * dtype.itemsize
        stored = np.fromfile(self.path, dtype, count * width, offset=offset).reshape(count, width)
        if self.dtype == "BF16":
            return (stored.astype(np.uint32) << 16).view(np.float32)
        return stored.astype(np.float32)


class Converter:
    """Made from the small files alone, so a model that it cannot convert is never downloaded."""

    def __init__(self, repository: str, files: Mapping[str, Path]) -> None:
        self._repository = repository
        texts = {name: path.read_text("utf-8") for name, path in files.items()}
        self._config = json.loads(texts.get("config.json", "{}"))
        self._tokenizer = json.loads(texts.get("tokenizer.json", "{}"))
        settings = json.loads(texts.get("tokenizer_config.json", "{}"))
        self._template: Any = texts.get("chat_template.jinja") or settings.get("chat_template")
        self._splitter = _splitter(self._config, self._tokenizer)
        if not (self._splitter and isinstance(self._template, str)):
            raise ModelError(
                f"{repository} has no GGUF file, and only SmolLM chat models can be converted. "
                "Name a repository of GGUF files instead."
            )

    def write(self, weights: list[Path], target: Path, report: Callable[[int, int], None]) -> None:
        architecture = _ARCHITECTURES[self._config["model_type"]]
        names = gguf.get_tensor_name_map(architecture, self._config["num_hidden_layers"])
        tensors = [tensor for path in weights for tensor in _tensors(path)]
        writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
        self._describe_model(writer)
        self._describe_tokenizer(writer)
        for tensor in tensors:
            name = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
            if name is None or tensor.dtype not in _STORED_AS:
                raise ModelError(f"{self._repository} cannot be converted: it has {tensor.name}.")
            unpacked = np.dtype(np.float32)
            writer.add_tensor_info(name, tensor.shape, unpacked, tensor.packed_bytes, tensor.kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done, total = 0, sum(tensor.packed_bytes for tensor in tensors)
        for tensor in tensors:
            report(done, total)
            blocks = [_quantize(rows, tensor.kind) for rows in self._rows(tensor)]
            writer.write_tensor_data(np.concatenate(blocks))
            done += tensor.packed_bytes
        writer.close()

    def _rows(self, tensor: _Tensor) -> Iterator[NDArray[np.float32]]:
        count = math.prod(tensor.shape[:-1])
        if ".q_proj.weight" in tensor.name or ".k_proj.weight" in tensor.name:
            # Transformers keeps the two halves of each rotary pair apart; llama.cpp, side by side.
            heads = self._key_heads if ".k_proj" in tensor.name else self._heads
            halves = tensor.read(0, count).reshape(heads, 2, -1, tensor.shape[-1])
            yield halves.swapaxes(1, 2).reshape(tensor.shape)
            return
        for start in range(0, count, ROWS_AT_ONCE):
            yield tensor.read(start, min(ROWS_AT_ONCE, count - start))

    @property
    def _heads(self) -> int:
        return int(self._config["num_attention_heads"])

    @property
    def _key_heads(self) -> int:
        return int(self._config.get("num_key_value_heads", self._heads))

    def _describe_model(self, writer: gguf.GGUFWriter) -> None:
        config = self._config
        writer.add_name(self._repository)
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(self._heads)
        writer.add_head_count_kv(self._key_heads)
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        rope = config.get("rope_parameters") or config
        writer.add_rope_freq_base(rope.get("rope_theta", 10_000))
        writer.add_rope_dimension_count(config["hidden_size"] // self._heads)
        writer.add_vocab_size(config["vocab_size"])

    def _describe_tokenizer(self, writer: gguf.GGUFWriter) -> None:
        size = self._config["vocab_size"]
        tokens = [f"[PAD{number}]" for number in range(size)]
        kinds = [gguf.TokenType.UNUSED] * size
        for text, number in self._tokenizer["model"]["vocab"].items():
            tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
        for added in self._tokenizer["added_tokens"]:
            kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
            tokens[added["id"]], kinds[added["id"]] = added["content"], kind
        merges = self._tokenizer["model"]["merges"]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(str(self._splitter))
        writer.add_token_list(tokens)
        writer.add_token_types(kinds)
        writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
        writer.add_bos_token_id(self._config["bos_token_id"])
        writer.add_eos_token_id(self._config["eos_token_id"])
        writer.add_add_bos_token(False)
        writer.add_chat_template(self._template)


def _splitter(config: Json, tokenizer: Json) -> str | None:
    """Give llama.cpp's name for the way that text is split, if this is a model known to work."""
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())
    shape = (config.get("model_type"), *(step.get("type") for step in steps))
    known: dict[object, str] = {
        ("llama", "Digits", "ByteLevel"): "smollm",
        ("smollm3", "Split", "ByteLevel"): "smaug-bpe",
    }
    return None if config.get("rope_scaling") else known.get(shape)


def _tensors(path: Path) -> list[_Tensor]:
    # https://github.com/huggingface/safetensors#format
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    header.pop("__metadata__", None)
    return [
        _Tensor(name, path, start + entry["data_offsets"][0], entry["dtype"], (*entry["shape"],))
        for name, entry in header.items()
    ]


def _quantize(rows: NDArray[np.float32], kind: Kind) -> NDArray[Any]:
    # llama.cpp's own routine is five times as fast, where the wheel exports it.
    native = getattr(ctypes.CDLL(xllamacpp.xllamacpp.__file__), "ggml_quantize_chunk", None)
    if native is None or kind == Kind.F32:
        return gguf.quantize(rows, kind)
    rows = np.ascontiguousarray(rows)
    packed = np.empty(gguf.quant_shape_to_byte_shape(rows.shape, kind), np.uint8)
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    native.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    native(kind, rows.ctypes.data, packed.ctypes.data, 0, *rows.shape, None)
    return packed
