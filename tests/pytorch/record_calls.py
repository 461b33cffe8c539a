"""Records calls of each ATen op that docs/ops.md lists, with PyTorch's results, as lines for tests/mlir.

    python tests/pytorch/record_calls.py tests/mlir/recorded_calls.txt [--all FILE]

It watches the dispatcher while PyTorch's op samples run forwards and backwards. An alias that is never
dispatched borrows the arguments of an op with a similar name.
"""

import argparse
import contextlib
import difflib
import itertools
import re
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from extra_calls import make_extra_calls
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

OPS_PAGE = Path(__file__).parents[2] / "docs/ops.md"
SAMPLES_PER_TYPE, CALLS_PER_NAME, MAX_ELEMENTS = 24, 40, 1500
#: Each type's name in a line, and its code as an operand.
TYPES = {
    torch.uint8: ("ui8", 0),
    torch.int8: ("i8", 1),
    torch.int16: ("i16", 2),
    torch.int32: ("i32", 3),
    torch.int64: ("i64", 4),
    torch.float32: ("f32", 6),
    torch.float64: ("f64", 7),
    torch.complex64: ("cf64", 9),
    torch.bool: ("i1", 11),
}
CODES = {torch.strided: 0, torch.contiguous_format: 0, torch.preserve_format: 1, torch.channels_last: 2}
#: What each type of a schema takes.
KINDS = {"ScalarType": [torch.dtype], "Layout": [torch.layout], "MemoryFormat": [torch.memory_format]}
KINDS |= {"Tensor": [torch.Tensor], "Device": [torch.device], "str": [str], "bool": [bool]}
KINDS |= {"int": [int], "SymInt": [int], "float": [float], "number": [int, float]}
#: Results for which PyTorch promises no values, by name and position: memory that was never written, which of
#: equal elements is meant, signs of vectors, and what only a backward pass reads.
UNSPECIFIED = re.compile(
    r"(new_)?empty\S*:.|resize\S*:.|(topk|sort|mode|kthvalue|(nan)?median)\S*:1|argsort:0|\w*svd\S*:[02]"
    r"|\w*eigh\S*:1|_ctc_loss(\.\w+)?:1|\w*embedding_bag(_forward_only)?(\.\w+)?:[123]|log_sigmoid_forward\S*:1"
)


#: Results that depend on strides, and so are refused if they are read.
UNREAD = re.compile(r"_linalg_(det|solve_ex):[12]|_linalg_slogdet:[23]")
#: Ops whose own error in f32 is beyond the tests' tolerance, on some samples.
NEED_F64 = re.compile(r"\w*matrix_exp|native_layer_norm_backward")


def listed_names(section=""):
    page = OPS_PAGE.read_text().split(f"\n## {section}", 1)[1]
    for stem, overloads in re.findall(
        r"`([\w.]+)`(?: \(([^)]*)\))?", page.split("\n## ")[0] if section else page
    ):
        yield from (
            f"{stem}.{overload}".removesuffix(".default") for overload in (overloads or "default").split(", ")
        )


def op_named(name):
    """None if this PyTorch lacks it."""
    parts = (
        name.split(".")
        if name.startswith(("prims.", "quantized_decomposed."))
        else ["aten", *name.split(".")]
    )
    namespace, stem, overload, *_ = [*parts, "default"]
    return getattr(getattr(getattr(torch.ops, namespace), stem, None), overload, None)


def name_of(op):
    return str(op).removeprefix("aten.").removesuffix(".default")


def copied(values):
    def copy(x):
        return x.detach().resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)

    return pytree.tree_map_only(torch.Tensor, copy, values)


def tensors_in(values):
    return list(filter(torch.is_tensor, pytree.tree_leaves(values)))


def element_count(values):
    return sum(x.numel() for x in tensors_in(values))


def default_of(argument):
    if not argument.has_default_value() and argument.type.kind() != "OptionalType":
        raise TypeError(f"{argument.name} has no default")
    return argument.default_value


class Watcher(TorchDispatchMode):
    """Keeps every operand of each call, in its schema's order."""

    def __init__(self):
        super().__init__()
        self.calls = defaultdict(list)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if element_count((args, kwargs)) <= MAX_ELEMENTS:
            rest = op._schema.arguments[len(args) :]
            operands = [*args, *(kwargs[a.name] if a.name in kwargs else default_of(a) for a in rest)]
            with contextlib.suppress(RuntimeError):
                self.calls[name_of(op)].append(copied(operands))
        with self:
            result = op.decompose(*args, **kwargs) if op.namespace == "aten" else NotImplemented
        return op(*args, **kwargs) if result is NotImplemented else result


def run_sample(watcher, entry, sample):
    def shorten(x):
        is_exact = re.search("linalg|chol|lu_|orm|orgqr", entry.name) or not x.is_floating_point()
        return x if is_exact else x.round(decimals=2)

    x, args, kwargs = pytree.tree_map_only(
        torch.Tensor, shorten, copied((sample.input, sample.args, sample.kwargs))
    )
    # Without autograd, composite ops reach the dispatcher whole.
    with watcher, torch.inference_mode():
        entry(x, *args, **kwargs)
    variables = [t.requires_grad_() for t in tensors_in((x, args)) if t.is_floating_point()]
    if variables and entry.supports_autograd:
        results = [t for t in tensors_in(entry(x, *args, **kwargs)) if t.requires_grad]
        seeds = [torch.randn(t.shape, dtype=t.dtype).round(decimals=1) for t in results]
        with watcher:
            torch.autograd.grad(results, variables, seeds, allow_unused=True)


def watch_samples(watcher):
    complex_stems = {name.partition(".")[0] for name in listed_names("Ops that also take complex")}
    for entry in op_db:
        dtypes = [torch.float32, torch.int64] + [torch.complex64] * (
            entry.name in complex_stems or "fft" in entry.name
        )
        for dtype in (dtype for dtype in dtypes if dtype in entry.supported_dtypes("cpu")):
            torch.manual_seed(0)
            samples = [
                s
                for s in entry.sample_inputs("cpu", dtype)
                if element_count((s.input, s.args)) <= MAX_ELEMENTS
            ]
            for sample in spread(samples, SAMPLES_PER_TYPE):
                with contextlib.suppress(Exception):
                    run_sample(watcher, entry, sample)


def spread(items, count):
    return (
        [items[i] for i in sorted({int(0.618 * k % 1 * len(items)) for k in range(count)})]
        if len(items) > count
        else items
    )


def spell(value, with_elements=True):
    """A KeyError for what a line cannot hold."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, torch.Tensor):
        head = f"{TYPES[value.dtype][0]}[{','.join(map(str, value.shape))}]"
        flat = copied(value).reshape(-1)
        elements = (torch.view_as_real(flat).reshape(-1) if flat.is_complex() else flat).numpy()
        words = [
            str(x).removesuffix(".0")
            for x in elements.astype(np.uint8 if value.dtype == torch.bool else elements.dtype)
        ]
        return (
            f"{head}{{{' '.join(words[:1] if len(set(words)) == 1 else words)}}}"
            if words and with_elements
            else head
        )
    if isinstance(value, str | torch.device):
        return f'"{value}"'
    if isinstance(value, float):
        return np.format_float_scientific(value, trim="0") if "e" in repr(value) else repr(value)
    if value is None or isinstance(value, int):
        return "N" if value is None else str(value).lower()
    return str(TYPES[value][1] if isinstance(value, torch.dtype) else CODES[value])


def spell_result(value, is_specified):
    if isinstance(value, list | tuple):
        return f"[{', '.join(spell_result(item, is_specified) for item in value)}]"
    if isinstance(value, int | float):
        return "=" + spell(torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None))
    if value is not None and not torch.is_tensor(value):
        raise KeyError(value)
    return spell(value) if is_specified or value is None else "~" + spell(value, with_elements=False)


def call(op, operands):
    named = list(zip(op._schema.arguments, copied(operands), strict=True))
    results = op(*(x for a, x in named if not a.kwarg_only), **{a.name: x for a, x in named if a.kwarg_only})
    return [results] if len(op._schema.returns) == 1 else list(results or ())


def line_for(op, operands):
    """None if PyTorch refuses the call, or if a line cannot hold it."""
    try:
        state = torch.get_rng_state()
        results = call(op, operands)
        is_random = not torch.equal(state, torch.get_rng_state())
        labelled = ((f"{name_of(op)}:{i}", result) for i, result in enumerate(results))
        spelled = (
            "_"
            if UNREAD.fullmatch(label)
            else spell_result(result, not is_random and not UNSPECIFIED.fullmatch(label))
            for label, result in labelled
        )
        line = f"{name_of(op)} {', '.join(map(spell, operands))} -> {', '.join(spelled)}"
    except Exception:
        return None
    return line if element_count(results) <= MAX_ELEMENTS else None


def required_type(argument):
    # TorchScript's own ops declare a dtype as an integer.
    spelled = "ScalarType" if argument.name == "dtype" else str(argument.real_type)
    return re.sub(r"Optional\[(.*)]", r"\1", spelled)


def coerced(value, argument):
    """Overloads differ mostly in which operands are numbers. PyTorch would take far more, and crash."""
    wanted = required_type(argument)
    if wanted == "Tensor" and type(value) in (int, float):
        return torch.tensor(value)
    if wanted in ("number", "float") and torch.is_tensor(value):
        value = value.reshape(-1)[0].item()
    kinds = [list] if wanted.startswith("List") else KINDS.get(wanted, [])
    if type(value) not in kinds and not (value is None and str(argument.type).startswith("Optional")):
        raise TypeError(f"{argument.name} cannot be {value}")
    return value


def borrowed_calls(op, calls):
    arguments = op._schema.arguments
    stem = name_of(op).rpartition("s.")[2] if op.namespace == "prims" else name_of(op)
    for donor in difflib.get_close_matches(stem, calls, 8, 0.45):
        for operands in spread(calls[donor], CALLS_PER_NAME):
            with contextlib.suppress(TypeError, IndexError):
                yield [*map(coerced, operands, arguments), *map(default_of, arguments[len(operands) :])]


def calls_on_numbers(op):
    """For Python's own arithmetic, which never reaches the dispatcher."""
    x = torch.tensor([[1.5, -2.0, 0.0], [4.0, 0.5, 3.0]])
    choices = {
        "int": [7, -3, 1],
        "float": [2.5, -0.75, 7.0],
        "number": [-1.5, 3],
        "bool": [True, False],
        "str": ["a", "b"],
        "List[int]": [[7, 1], [7, 2]],
        "List[t]": [[7, 1, 4]],
        "List[bool]": [[True, False], [True]],
        "Tensor": [x, x[0, 1], x[1, 2].long()],
    }
    # That one op reads past a None.
    if not torch._C._dispatch_has_kernel(op.name()) and name_of(op) != "to.prim_Device":
        options = [choices.get(required_type(a), [None]) for a in op._schema.arguments]
        yield from map(list, itertools.product(*options))


def cropped(operands):
    """Elementwise ops come with hundreds of elements, of which a few are enough."""
    is_large_unary = len(operands) == 1 and torch.is_tensor(operands[0]) and operands[0].shape == (20, 20)
    return [operands[0][0, :8]] if is_large_unary else operands


def recorded(op, calls):
    """Lines with their operands, from the first source that has any."""
    for source in (calls.get(name_of(op), []), calls_on_numbers(op), borrowed_calls(op, calls)):
        source = list(map(cropped, source))
        if NEED_F64.fullmatch(name_of(op)):
            source = pytree.tree_map_only(torch.Tensor, torch.Tensor.double, source)
        found = {
            line: operands
            for operands in spread(source, 3 * CALLS_PER_NAME)
            if (line := line_for(op, operands))
        }
        if found:
            return dict(spread(list(found.items()), CALLS_PER_NAME))
    return {}


def lines_with_outs(op, operands, line):
    given, _, results = line.removeprefix(name_of(op)).partition(" -> ")
    signature = [(a.name, str(a.type)) for a in op._schema.arguments]
    for form in (getattr(op.overloadpacket, overload) for overload in op.overloadpacket.overloads()):
        plain = [(a.name, str(a.type)) for a in form._schema.arguments if not a.is_out]
        outs = call(op, operands)
        if (
            plain == signature
            and len(form._schema.arguments) > len(plain)
            and all(map(torch.is_tensor, outs))
        ):
            zeros = ", ".join(spell(torch.zeros_like(x)) for x in outs)
            yield f"{name_of(form)}{given}, {zeros} -> {results}"


def best_line(lines):
    """The shortest of those that have enough different numbers on both sides to show a mistake."""

    def variety(line):
        operands, _, results = line.partition(" -> ")
        counts = [len(set(" ".join(re.findall(r"\{(.*?)}", side)).split())) for side in (operands, results)]
        return min(counts[0], 4) + min(counts[1], 2)

    return min(lines, key=lambda line: (-variety(line), len(line)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path, help="for a line or two of each op")
    parser.add_argument("--all", type=Path, metavar="FILE", help="for many lines, with `out=` forms too")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    watcher = Watcher()
    watch_samples(watcher)
    torch.manual_seed(0)
    make_extra_calls(watcher)
    write_lines(watcher.calls, arguments.file, arguments.all)


def write_lines(calls, file, file_of_all):
    takes_complex = set(listed_names("Ops that also take complex"))
    chosen, everything = [], []
    for name in sorted(set(listed_names())):
        # PyTorch lets `dequantize` pass floats through, and has no way to record its quantised types here.
        op = None if name.startswith("dequantize") else op_named(name)
        found = recorded(op, calls) if op else {}
        real = [line for line in found if "cf64" not in line]
        others = [line for line in found if "cf64" in line and (name in takes_complex or not real)]
        chosen += [best_line(lines) for lines in (real, others) if lines]
        everything += real + others
        everything += [line for one in real[:3] for line in lines_with_outs(op, found[one], one)]
    file.write_text("".join(f"{line}\n" for line in chosen))
    if file_of_all:
        file_of_all.write_text("".join(f"{line}\n" for line in everything))


if __name__ == "__main__":
    main()
