"""A hub on loopback, holding a model so tiny that llama.cpp loads it at once. It talks nonsense."""

import hashlib
import json
from urllib.parse import unquote

import numpy as np
from tokenizers.pre_tokenizers import ByteLevel

from tests.models.wire import Answer, as_json

WIDTH = 32
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def tiny_model():
    """The files of a repository, by name."""
    special = ["<|im_start|>", "<|im_end|>"]
    tokens = [*special, *sorted(ByteLevel.alphabet()), "ab"]
    config = {
        "model_type": "llama",
        "vocab_size": len(tokens),
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    tokenizer = {
        "added_tokens": [{"id": n, "content": t, "special": True} for n, t in enumerate(special)],
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {token: n for n, token in enumerate(tokens)}, "merges": [["a", "b"]]},
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "chat_template.jinja": TEMPLATE.encode(),
        "model.safetensors": safetensors(tokens),
    }


def safetensors(tokens):
    """Its layer does nothing, and it always favours "x"."""
    squares = [f"self_attn.{n}_proj" for n in "qkvo"] + [
        f"mlp.{n}_proj" for n in ("up", "gate", "down")
    ]
    norms = ["input_layernorm", "post_attention_layernorm"]
    head = np.zeros((len(tokens), WIDTH))
    head[tokens.index("x")] = 1
    tensors = {f"model.layers.0.{name}": np.zeros((WIDTH, WIDTH)) for name in squares}
    tensors |= {f"model.layers.0.{name}": np.ones(WIDTH) for name in norms}
    tensors |= {"model.norm": np.ones(WIDTH), "model.embed_tokens": np.ones(head.shape)}
    header, data = {}, b""
    for name, values in (tensors | {"lm_head": head}).items():
        stored = (values.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        span = [len(data), len(data) + len(stored)]
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": values.shape, "data_offsets": span}
        data += stored
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


class Hub:
    """An answer for `Wire.play`."""

    def __init__(self, repositories):
        self.repositories = repositories
        # Given a file's name and its proper answer, returns the answer to send.
        self.meddle = lambda name, answer: answer

    def __call__(self, seen):
        path = unquote(seen.path.partition("?")[0])
        maker, model, action, _, *name = path.removeprefix("/api/models").split("/")[1:]
        files = self.repositories.get(f"{maker}/{model}")
        if files is None:
            return as_json({"error": "Repository not found"}, 404)
        if action == "tree":
            return as_json([entry(name, data) for name, data in files.items()])
        start = int(seen.headers.get("range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        data = files[name[0]][start:]
        headers = {"content-length": str(len(data))}
        answer = Answer([data], 206 if start else 200, "application/octet-stream", headers)
        return self.meddle(name[0], answer)


def entry(name, data):
    digest, size = hashlib.sha256(data).hexdigest(), len(data)
    stored = {"oid": digest, "size": size, "pointerSize": 1}
    return {"type": "file", "path": name, "size": size, "oid": digest[:40], "lfs": stored}
