"""Exports PyTorch's own op samples with iree-turbine, and records what PyTorch makes of them.

    python tests/pytorch/export_opinfo.py FOLDER [--rounds N] [ENTRY ...]

Each case is a folder ENTRY-VARIANT that holds one program over several samples. Cases that are there already
are kept, and one that cannot be exported holds only the reason.
"""

import argparse
import contextlib
import logging
import re
import warnings
import zlib
from pathlib import Path

import torch
from iree.turbine import aot
from layers import LAYERS
from safetensors.torch import save_file
from torch.testing._internal import common_methods_invocations as opinfo
from torch.utils import _pytree as pytree

SAMPLES_PER_CASE = 5
MAX_ELEMENTS = 20_000
NEED_REGULAR_MATRICES = re.compile("linalg|svd|pca|inverse|qr|matrix_exp|^lu|cholesky|solve|det")
VARIANTS = {
    "f32": torch.float32,
    "dynamic": torch.float32,
    "f16": torch.float16,
    "i64": torch.int64,
    "bf16": torch.bfloat16,
    "bool": torch.bool,
    "i32": torch.int32,
    "c64": torch.complex64,
    "core": torch.float32,
}
# One entry in so many is also exported in Core ATen's ops.
CORE_PERIOD = 5
REJECTIONS = (RuntimeError, ValueError, IndexError)

# It would hide from us that an op draws random numbers.
opinfo.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)


class Samples(torch.nn.Module):
    """Applies an op to several samples. Their tensors are its arguments."""

    def __init__(self, op, samples):
        super().__init__()
        self.apply_op = lambda x, args, kwargs: op(x, *args, **kwargs)
        self.leaves, self.tree = pytree.tree_flatten([(s.input, s.args, s.kwargs) for s in samples])

    def inputs(self):
        tensors = filter(torch.is_tensor, self.leaves)
        return tuple(x.detach().resolve_conj().clone(memory_format=torch.contiguous_format) for x in tensors)

    def forward(self, *inputs):
        remaining = iter(inputs)
        leaves = [next(remaining) if torch.is_tensor(leaf) else leaf for leaf in self.leaves]
        results = [self.apply_op(*sample) for sample in pytree.tree_unflatten(leaves, self.tree)]
        return tuple(filter(torch.is_tensor, pytree.tree_leaves(results)))


def is_small_and_dense(sample):
    tensors = list(filter(torch.is_tensor, pytree.tree_leaves((sample.input, sample.args, sample.kwargs))))
    return all(x.layout == torch.strided for x in tensors) and sum(x.numel() for x in tensors) <= MAX_ELEMENTS


def spread_samples(op, dtype, offset):
    samples = list(filter(is_small_and_dense, op.sample_inputs("cpu", dtype)))
    # The golden ratio keeps the choice from falling into step with the loops that made the samples.
    places = {
        int((0.618 * (i + offset * SAMPLES_PER_CASE)) % 1 * len(samples)) for i in range(SAMPLES_PER_CASE)
    }
    return samples if len(samples) <= SAMPLES_PER_CASE else [samples[i] for i in sorted(places)]


def with_ties(x):
    return x.round() if x.is_floating_point() else x


def with_specials(x):
    if not x.is_floating_point():
        return x
    x = x.clone()
    for start, value in ((1, torch.nan), (3, torch.inf), (6, -torch.inf)):
        x.view(-1)[start::17] = value
    return x


def widened(x):
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x.clone()


def save(file, prefix, tensors):
    dense = [x.detach().resolve_conj().resolve_neg().contiguous().clone() for x in tensors]
    save_file({f"{prefix}{i}": x for i, x in enumerate(dense)}, file)


def record(module, inputs, stem):
    """Outputs that are random are named so, because only their types can be compared."""
    state = torch.get_rng_state()
    outputs = module(*(x.clone() for x in inputs))
    if not outputs:
        raise ValueError("no result is a tensor")
    save(f"{stem}.inputs.safetensors", "arg", inputs)
    prefix = "result" if torch.equal(state, torch.get_rng_state()) else "random"
    save(f"{stem}.expected.safetensors", prefix, outputs)


def export(module, folder, variant, relates_sizes):
    inputs = module.inputs()
    record(module, inputs, folder / "plain")
    dynamic = tuple(dict.fromkeys(range(x.dim()), torch.export.Dim.AUTO) for x in inputs)
    program = torch.export.export(
        module,
        tuple(x.clone() for x in inputs),
        dynamic_shapes=(dynamic,) if variant == "dynamic" and inputs else None,
        strict=False,
    )
    if variant != "whole":
        # These are PyTorch's to its Core ATen set, or the few that the exporter applies by default.
        program = program.run_decompositions(None if variant == "core" else aot.current_aot_decompositions())
    if variant == "core":
        # A few of those decompositions change a result.
        record(program.module(), inputs, folder / "plain")
    exported = aot.export(program, import_symbolic_shape_expressions=relates_sizes)
    exported.mlir_module.verify()
    exported.save_mlir(folder / "model.mlir")


def write_case(op, variant, folder):
    samples = spread_samples(op, VARIANTS[variant], list(VARIANTS).index(variant))
    folder.mkdir(parents=True)
    for chosen, relates_sizes in ((samples, True), (samples[-1:], False)):
        try:
            module = Samples(op, chosen)
            export(module, folder, variant, relates_sizes)
            break
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
    else:
        for file in folder.iterdir():
            file.unlink()
        (folder / "unexportable.txt").write_text(reason)
        return
    if variant in ("f16", "bf16"):
        with contextlib.suppress(*REJECTIONS):
            save(folder / "plain.wide.safetensors", "result", module(*map(widened, module.inputs())))
    if variant == "f32" and not NEED_REGULAR_MATRICES.search(op.name):
        for name, change in (("ties", with_ties), ("specials", with_specials)):
            with contextlib.suppress(*REJECTIONS):
                record(module, tuple(map(change, module.inputs())), folder / name)


def write_layers(function, folder):
    torch.manual_seed(0)
    first, *rest = LAYERS[function]()
    folder.mkdir(parents=True)
    export(Samples(function, [opinfo.SampleInput(first, args=tuple(rest))]), folder, "whole", True)


def variants_of(op):
    """f32 where the op has it, and then the others in an order that differs from op to op."""
    names = [name for name, dtype in VARIANTS.items() if dtype in op.supported_dtypes("cpu")]
    others = [name for name in names[1:] if name not in ("c64", "core")]
    turn = zlib.crc32(op.name.encode()) % max(len(others), 1)
    return names[:1] + others[turn:] + others[:turn]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("entries", nargs="*")
    parser.add_argument("--rounds", type=int, default=2, help="how many variants of each entry")
    arguments = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    logging.disable()
    for function in LAYERS:
        if not (folder := arguments.folder / f"layers.{function.__name__}-whole").exists():
            write_layers(function, folder)
    for position, op in enumerate(opinfo.op_db):
        entry = ".".join(filter(None, (op.name, op.variant_test_name)))
        if arguments.entries and entry not in arguments.entries:
            continue
        variants = variants_of(op)[: arguments.rounds]
        if position % CORE_PERIOD == 0 and "f32" in variants:
            variants.append("core")
        for variant in variants:
            if not (folder := arguments.folder / f"{entry}-{variant}").exists():
                write_case(op, variant, folder)


if __name__ == "__main__":
    main()
