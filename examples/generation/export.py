"""Exports a Llama-architecture model from Hugging Face as paged prefill_bsN and decode_bsN functions.

Needs torch, iree-turbine and transformers. The program names its weights as the download does, so the
download's own files serve as they are.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from iree.turbine import aot
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM

PAGE = 16
FILES = ["*.safetensors", "*.safetensors.index.json", "tokenizer*.json", "*config.json", "chat_template.*"]

# Given a layer's number and its new keys and values, stores them and returns all that the queries may see.
Remember = Callable[[int, Tensor, Tensor], tuple[Tensor, Tensor]]


class PagedLlama(nn.Module):
    """A page of the cache is [layer, keys or values, position, head, head size]."""

    def __init__(self, llama: Any) -> None:
        super().__init__()
        self.model = llama.model
        self.lm_head = None if llama.config.tie_word_embeddings else llama.lm_head
        self.frequencies = llama.model.rotary_emb.inv_freq.tolist()
        self.head_size = llama.model.layers[0].self_attn.head_dim
        self.kv_heads = llama.config.num_key_value_heads
        self.planes = 2 * llama.config.num_hidden_layers
        self.page_elements = self.planes * PAGE * self.kv_heads * self.head_size

    def hidden_states(self, tokens: Tensor, positions: Tensor, visible: Tensor, remember: Remember) -> Tensor:
        x = self.model.embed_tokens(tokens)
        angles = positions[..., None, None].float() * torch.tensor(self.frequencies)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)

        def heads(projected: Tensor) -> Tensor:
            return projected.unflatten(-1, (-1, self.head_size))

        def rotate(vectors: Tensor) -> Tensor:
            low, high = vectors[..., : self.head_size // 2], vectors[..., self.head_size // 2 :]
            return torch.cat([low * cos - high * sin, high * cos + low * sin], dim=-1)

        for number, layer in enumerate(self.model.layers):
            attention, normal = layer.self_attn, layer.input_layernorm(x)
            queries = rotate(heads(attention.q_proj(normal))).transpose(1, 2)
            seen = remember(number, rotate(heads(attention.k_proj(normal))), heads(attention.v_proj(normal)))
            group = queries.shape[1] // self.kv_heads
            keys, values = (
                part.transpose(1, 2)[:, :, None].expand(-1, -1, group, -1, -1).flatten(1, 2) for part in seen
            )
            mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, visible[:, None])
            x = x + attention.o_proj(mixed.transpose(1, 2).flatten(2))
            x = x + layer.mlp(layer.post_attention_layernorm(x))
        return x

    def logits(self, x: Tensor) -> Tensor:
        head = self.model.embed_tokens if self.lm_head is None else self.lm_head
        return nn.functional.linear(self.model.norm(x), head.weight)

    def prefill(self, tokens: Tensor, lengths: Tensor, pages: Tensor, cache: Tensor) -> Tensor:
        """Gives logits for each row's last token alone, as sharktank's prefill_final_logits does."""
        planes = cache.view(-1, self.planes, PAGE, self.kv_heads, self.head_size)

        def remember(layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
            nonlocal planes
            for plane, part in enumerate((keys, values), 2 * layer):
                where = (pages, torch.full_like(pages, plane))
                planes = planes.index_put(where, part.unflatten(1, (-1, PAGE)))
            return keys, values

        positions = torch.arange(tokens.shape[1])[None]
        x = self.hidden_states(tokens, positions, positions[:, None] <= positions[..., None], remember)
        cache.copy_(planes.flatten(1))
        return self.logits(x[torch.arange(len(x)), lengths - 1][:, None])

    def decode(self, tokens: Tensor, lengths: Tensor, starts: Tensor, pages: Tensor, cache: Tensor) -> Tensor:
        planes = cache.view(-1, self.planes, PAGE, self.kv_heads, self.head_size)
        positions = starts[:, None]
        page, slot = pages.gather(1, positions // PAGE), positions % PAGE

        def remember(layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
            nonlocal planes
            for plane, part in enumerate((keys, values), 2 * layer):
                planes = planes.index_put((page, torch.full_like(page, plane), slot), part)
            return planes[:, 2 * layer][pages].flatten(1, 2), planes[:, 2 * layer + 1][pages].flatten(1, 2)

        visible = torch.arange(pages.shape[1] * PAGE) < lengths[:, None, None]
        x = self.hidden_states(tokens, positions, visible, remember)
        cache.copy_(planes.flatten(1))
        return self.logits(x)


def add_functions(builder: Any, model: PagedLlama, rows: int, context: int, dtype: torch.dtype) -> None:
    def integers(*shape: int) -> Tensor:
        return torch.ones(rows, *shape, dtype=torch.int64)

    cache = torch.zeros(5, model.page_elements, dtype=dtype)
    pages = torch.export.Dim("pages", max=context // PAGE)
    paged = ({1: pages}, {0: torch.export.Dim("cache_pages")})

    def prefill(module: PagedLlama, tokens: Tensor, lengths: Tensor, pages: Tensor, cache: Tensor) -> Tensor:
        return module.prefill(tokens, lengths, pages, cache)

    def decode(
        module: PagedLlama, tokens: Tensor, lengths: Tensor, starts: Tensor, pages: Tensor, cache: Tensor
    ) -> Tensor:
        return module.decode(tokens, lengths, starts, pages, cache)

    builder.export_program(
        prefill,
        name=f"prefill_bs{rows}",
        args=(integers(3 * PAGE), integers(), integers(3), cache),
        dynamic_shapes=({1: PAGE * pages}, None, *paged),
        strict=False,
    )
    builder.export_program(
        decode,
        name=f"decode_bs{rows}",
        args=(integers(1), integers(), integers(), integers(3), cache),
        dynamic_shapes=(None, None, None, *paged),
        strict=False,
    )


def export(source: Path, folder: Path, batch_sizes: list[int], dtype: torch.dtype) -> None:
    config = AutoConfig.from_pretrained(source)
    if config.model_type != "llama":
        raise SystemExit(f"{source}: this is a {config.model_type} model, and not a Llama")
    model = PagedLlama(AutoModelForCausalLM.from_pretrained(source, dtype=dtype)).requires_grad_(False)
    aot.externalize_module_parameters(model, external_scope="model")
    builder = aot.FxProgramsBuilder(model)
    for rows in batch_sizes:
        add_functions(builder, model, rows, config.max_position_embeddings, dtype)
    program = aot.export(builder, import_symbolic_shape_expressions=True)

    folder.mkdir(parents=True, exist_ok=True)
    program.save_mlir(folder / "model.mlir")
    settings = {"max_seq_len": config.max_position_embeddings, "paged_kv_cache": {"block_seq_stride": PAGE}}
    (folder / "config.json").write_text(json.dumps(settings, indent=2) + "\n")
    for file in {file for pattern in FILES for file in source.glob(pattern)} - {source / "config.json"}:
        (folder / file.name).unlink(missing_ok=True)
        (folder / file.name).symlink_to(file.resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the program and links to the download go")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4], metavar="N")
    parser.add_argument("--dtype", choices=["float32", "float16", "bfloat16"], default="float32")
    options = parser.parse_args()
    source = Path(options.model)
    if not source.is_dir():
        source = Path(snapshot_download(options.model, allow_patterns=FILES))
    if source.resolve() == options.folder.resolve():
        parser.error("the export needs a folder of its own")
    export(source, options.folder, options.batch_sizes, getattr(torch, options.dtype))


if __name__ == "__main__":
    main()
