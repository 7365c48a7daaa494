"""Write a Llama of transformers for llama.cpp, read its weights back, and run it through libllama.

llama.cpp's own programs neither give logits nor let a call be timed from outside.
"""

import ctypes
from collections.abc import Iterator, Sequence
from ctypes import POINTER, c_bool, c_float, c_int32, c_void_p
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from commands import BenchmarkError, run

Floats = NDArray[np.float32]
BUILD = "9222"
# It passes over a device that is a CPU unless told. The others make its prefill faster there.
LAVAPIPE_SETTINGS = {
    "GGML_VK_VISIBLE_DEVICES": "0",
    **{f"GGML_VK_DISABLE_{feature}": "1" for feature in ("COOPMAT", "COOPMAT2", "F16")},
}


def _list_weights(model: Any) -> Iterator[tuple[str, Any, NDArray[np.intp]]]:
    """Each with its name in GGUF, and the order of its rows there."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for name, weight in model.named_parameters():
        order = np.arange(len(weight))
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, where transformers pairs the two halves of a head.
            order = order.reshape(-1, 2, model.config.head_dim // 2).swapaxes(1, 2).ravel()
        yield f"{names.get_name(name.removesuffix('.weight'))}.weight", weight, order


def write_model(model: Any, prefix: Path, kind: str, path: Path) -> None:
    """`prefix` is where llama.cpp is installed, and `kind` a type of llama-quantize."""
    config, wide, partial = model.config, path.with_suffix(".f32"), path.with_suffix(".partial")
    writer = gguf.GGUFWriter(wide, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    for name, weight, order in _list_weights(model):
        writer.add_tensor(name, weight.detach().float().numpy()[order])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    run([str(prefix / "bin" / "llama-quantize"), str(wide), str(partial), kind])
    wide.unlink()
    partial.replace(path)


def read_weights(path: Path, model: Any) -> None:
    """Give an f32 model the file's weights, dequantised."""
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    for name, weight, order in _list_weights(model):
        values = gguf.quants.dequantize(stored[name].data, stored[name].tensor_type)
        weight.detach().numpy()[order] = values


class _ModelOptions(ctypes.Structure):
    """It is only passed on, so it need only be large enough."""

    _fields_ = [("rest", ctypes.c_uint64 * 64)]


class _ContextOptions(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_uint32) for name in ("n_ctx", "n_batch", "n_ubatch", "n_seq_max")),
        ("n_rs_seq", ctypes.c_uint32),
        ("n_threads", c_int32),
        ("n_threads_batch", c_int32),
        ("rest", ctypes.c_uint32 * 127),
    ]


class _Batch(ctypes.Structure):
    _fields_ = [("n_tokens", c_int32), ("arrays", c_void_p * 6)]


SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "log_set": (None, [c_void_p, c_void_p]),
    "supports_gpu_offload": (c_bool, []),
    "model_default_params": (_ModelOptions, []),
    "model_load_from_file": (c_void_p, [ctypes.c_char_p, _ModelOptions]),
    "model_get_vocab": (c_void_p, [c_void_p]),
    "vocab_n_tokens": (c_int32, [c_void_p]),
    "context_default_params": (_ContextOptions, []),
    "init_from_model": (c_void_p, [c_void_p, _ContextOptions]),
    "get_memory": (c_void_p, [c_void_p]),
    "memory_seq_rm": (c_bool, [c_void_p, c_int32, c_int32, c_int32]),
    "batch_get_one": (_Batch, [POINTER(c_int32), c_int32]),
    "decode": (c_int32, [c_void_p, _Batch]),
    "get_logits_ith": (POINTER(c_float), [c_void_p, c_int32]),
}


LOG_NOTHING = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, c_void_p)(lambda *_: None)


def check_build(prefix: Path) -> None:
    """The layout of the options above is that of one build."""
    if not any((prefix / "conda-meta").glob(f"llama.cpp-{BUILD}-*.json")):
        raise BenchmarkError(f"{prefix} does not hold llama.cpp {BUILD}; see docs/benchmarks.md")


class Context:
    """By llama.cpp's defaults, all layers are on the device and the cache is f16."""

    def __init__(self, prefix: Path, path: Path, capacity: int, chunk: int) -> None:
        library = self.library = ctypes.CDLL(str(prefix / "lib" / "libllama.so"))
        for name, (result, arguments) in SIGNATURES.items():
            function = getattr(library, f"llama_{name}")
            function.restype, function.argtypes = result, arguments
        library.llama_log_set(LOG_NOTHING, None)
        library.llama_backend_init()
        if not library.llama_supports_gpu_offload():
            raise BenchmarkError("llama.cpp finds no Vulkan device, and would run on the CPU")
        options = library.llama_context_default_params()
        options.n_ctx, options.n_batch, options.n_ubatch = capacity, chunk, chunk
        options.n_threads = options.n_threads_batch = 1
        model = library.llama_model_load_from_file(
            bytes(path), library.llama_model_default_params()
        )
        self.context = model and library.llama_init_from_model(model, options)
        if not self.context:
            raise BenchmarkError(f"llama.cpp cannot load {path}")
        self.vocabulary = library.llama_vocab_n_tokens(library.llama_model_get_vocab(model))

    def __call__(self, tokens: Sequence[int], position: int) -> Floats:
        library, array = self.library, (c_int32 * len(tokens))(*tokens)
        # A batch goes after the last token that is left in the cache.
        library.llama_memory_seq_rm(library.llama_get_memory(self.context), 0, position, -1)
        if library.llama_decode(self.context, library.llama_batch_get_one(array, len(array))):
            raise BenchmarkError("llama_decode failed")
        logits = library.llama_get_logits_ith(self.context, -1)
        return np.array(np.ctypeslib.as_array(logits, [self.vocabulary]), np.float32)
