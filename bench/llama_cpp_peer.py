"""llama.cpp, which cannot read the program, on a made-up Llama 3.1 8B in its own nearest format."""

import ctypes
import time
from pathlib import Path
from typing import Any

import numpy as np

LAYERS, WIDTH, HIDDEN, HEADS, KEY_HEADS, VOCABULARY = 32, 4096, 14336, 32, 8, 128256
SEQUENCES, PROMPT, CONTEXT = 4, 128, 512


def write_model(scratch: Path) -> Path:
    import gguf

    kinds = gguf.GGMLQuantizationType
    keys = WIDTH // HEADS * KEY_HEADS
    layer = {
        "attn_q": (WIDTH, WIDTH),
        "attn_k": (keys, WIDTH),
        "attn_v": (keys, WIDTH),
        "attn_output": (WIDTH, WIDTH),
        "ffn_gate": (HIDDEN, WIDTH),
        "ffn_up": (HIDDEN, WIDTH),
        "ffn_down": (WIDTH, HIDDEN),
    }
    random = np.random.default_rng(0)

    def matrix(rows: int, columns: int, kind: Any) -> Any:
        some = gguf.quantize(
            (random.standard_normal((256, columns)) * columns**-0.5).astype(np.float32), kind
        )
        return np.tile(some, (rows // 256, 1))

    path = scratch / "llama.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LAYERS)
    writer.add_context_length(131072)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")
    table = matrix(VOCABULARY, WIDTH, kinds.BF16)
    for name in ("token_embd", "output"):
        writer.add_tensor(f"{name}.weight", table, raw_dtype=kinds.BF16)
    ones = np.ones(WIDTH, np.float32)
    writer.add_tensor("output_norm.weight", ones)
    matrices = {name: matrix(*shape, kinds.Q8_0) for name, shape in layer.items()}
    for i in range(LAYERS):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{i}.{name}.weight", ones)
        for name, values in matrices.items():
            writer.add_tensor(f"blk.{i}.{name}.weight", values, raw_dtype=kinds.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


class Llama:
    """Four sequences: their prompts with every position's logits, or one step at a context of 512."""

    def __init__(self, path: Path, threads: int, decodes: bool) -> None:
        import llama_cpp

        self.api = api = llama_cpp
        start = time.perf_counter()
        api.llama_backend_init()
        model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        settings = api.llama_context_default_params()
        settings.n_ctx, settings.n_seq_max = SEQUENCES * CONTEXT, SEQUENCES
        settings.n_threads = settings.n_threads_batch = threads
        self.context = api.llama_init_from_model(model, settings)
        self.memory = api.llama_get_memory(self.context)
        self.batch = api.llama_batch_init(CONTEXT, 0, 1)
        self.load_s = time.perf_counter() - start
        self.positions = range(CONTEXT - 1, CONTEXT) if decodes else range(PROMPT)
        if decodes:
            self.decode([(0, position) for position in range(CONTEXT - 1)], logits=False)
            for sequence in range(1, SEQUENCES):
                api.llama_memory_seq_cp(self.memory, 0, sequence, -1, -1)

    def decode(self, places: list[tuple[int, int]], logits: bool) -> None:
        batch = self.batch
        batch.n_tokens = len(places)
        for i, (sequence, position) in enumerate(places):
            batch.token[i], batch.pos[i], batch.logits[i] = i, position, logits
            batch.n_seq_id[i], batch.seq_id[i][0] = 1, sequence
        if self.api.llama_decode(self.context, batch) != 0:
            raise RuntimeError("llama_decode fails")

    def call(self) -> list[Any]:
        for sequence in range(SEQUENCES):
            self.api.llama_memory_seq_rm(self.memory, sequence, self.positions[0], -1)
        self.decode(
            [(sequence, position) for sequence in range(SEQUENCES) for position in self.positions],
            logits=True,
        )
        last = ctypes.cast(self.api.llama_get_logits_ith(self.context, -1), ctypes.POINTER(ctypes.c_float))
        if not np.isfinite(np.ctypeslib.as_array(last, (VOCABULARY,))).all():
            raise RuntimeError("its logits are not finite")
        return []
