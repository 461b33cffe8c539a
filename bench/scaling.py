"""Compiles programs at one size and at ten times that, to show that time and memory grow in proportion.

python -m bench.scaling [--build FOLDER] [PROGRAM ...]
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LLAMA = ROOT.parent / "shared/programs/llama-8b-fp8.mlir"
T = "!torch.vtensor<[?,8],f32>"
ONE = "%one = torch.constant.int 1"


def llama(copies: int) -> str:
    """Each copy has its own text and weights. A new function calls their decoding steps on one cache."""
    aliases, module = LLAMA.read_text().split('"builtin.module"', 1)
    body = module[module.index("\n") : module.rindex("})")]
    body = body.replace('_bs4"}>', '_bs4", sym_visibility = "private"}>')
    signature = re.search(r'function_type = \(([^\n]*?)\) -> (\S+), sym_name = "decode_bs4"', body)
    assert signature
    types, result = signature.groups()
    names = [f"%a{i}" for i in range(types.count("!"))]
    arguments = ", ".join(f"{name}: {text}" for name, text in zip(names, types.split(", "), strict=True))
    results = ", ".join([result] * copies)
    lines = [aliases, "module {"]
    lines += [re.sub(r'(sym_name = "|@"?|"model"::")', rf"\1c{i}.", body) for i in range(copies)]
    lines.append(f"func.func @main({arguments}) -> ({results}) {{")
    lines += [
        f"%r{i} = call @c{i}.decode_bs4({', '.join(names)}) : ({types}) -> {result}" for i in range(copies)
    ]
    return "\n".join([*lines, f"return {', '.join(f'%r{i}' for i in range(copies))} : {results}", "}}"])


def chain(step: str, count: int, before: str = "") -> str:
    """In `step`, %x is the value so far and %y the next, and other names end in #, for the step's number."""
    steps = [
        step.replace("%x", f"%v{i}").replace("%y", f"%v{i + 1}").replace("#", str(i)) for i in range(count)
    ]
    return "\n".join(
        [before, f"func.func @main(%v0: {T}) -> {T} {{", ONE, *steps, f"return %v{count} : {T} }}"]
    )


def elementwise(scale: int) -> str:
    return chain(f"%y = torch.aten.add.Tensor %x, %v0, %one : {T}, {T}, !torch.int -> {T}", 5000 * scale)


def calls(scale: int) -> str:
    softmax = f"%s = torch.aten.softmax.int %a, %one, %none : {T}, !torch.int, !torch.none -> {T}"
    body = f"(%a: {T}) -> {T} {{\n{ONE}\n%none = torch.constant.none\n{softmax}\nreturn %s : {T} }}"
    functions = "\n".join(f"func.func private @f{i}{body}" for i in range(1000 * scale))
    return chain(f"%y = call @f#(%x) : ({T}) -> {T}", 1000 * scale, functions)


def branches(scale: int) -> str:
    scalar = "!torch.vtensor<[],f32>"
    step = f"""%m# = torch.aten.max %x : {T} -> {scalar}
        %b# = torch.aten.Bool.Tensor %m# : {scalar} -> !torch.bool
        %y = torch.prim.If %b# -> ({T}) {{
          %n# = torch.aten.neg %x : {T} -> {T}
          torch.prim.If.yield %n# : {T}
        }} else {{
          torch.prim.If.yield %x : {T}
        }}"""
    return chain(step, 500 * scale)


def assertions(scale: int) -> str:
    step = f"""%m# = torch.aten.max %x : {T} -> !torch.vtensor<[],f32>
        %b# = torch.aten.Bool.Tensor %m# : !torch.vtensor<[],f32> -> !torch.bool
        torch.runtime.assert %b#, "not all zero"
        %y = torch.aten.neg %x : {T} -> {T}"""
    return chain(step, 1000 * scale)


def arguments(scale: int) -> str:
    """As a backward pass has, each with a size of its own and a result."""
    count = 100 * scale
    types = ", ".join([T] * count)
    lines = [f"func.func @main({', '.join(f'%a{i}: {T}' for i in range(count))}) -> ({types}) {{"]
    lines += [f"%r{i} = torch.aten.neg %a{i} : {T} -> {T}" for i in range(count)]
    return "\n".join([*lines, f"return {', '.join(f'%r{i}' for i in range(count))} : {types} }}"])


def core_ml(scale: int) -> str:
    count, tensor = 2000 * scale, "tensor<fp32, [4, 8]>"
    steps = [f"{tensor} v{i + 1} = softmax(x = v{i});" for i in range(count)]
    return "\n".join([f"program(1.3) {{ func main<ios18>({tensor} v0) {{", *steps, f"}} -> (v{count}); }}"])


PROGRAMS: dict[str, Callable[[int], str]] = {
    maker.__name__: maker for maker in (llama, elementwise, calls, branches, assertions, arguments, core_ml)
}


def write(name: str, scale: int, path: str) -> None:
    Path(path).write_text(PROGRAMS[name](scale))


def compile_cost(command: Path, name: str, scale: int) -> tuple[float, float]:
    """Processor seconds and peak megabytes, the mapped text included."""
    with tempfile.NamedTemporaryFile() as file:
        # A child's peak starts at its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write, name, scale, file.name).result()
        process = subprocess.Popen([command, "check", file.name, "--no-cache"], stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0:
        raise SystemExit("the program was refused")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "programs", nargs="*", default=[name for name in PROGRAMS if name != "llama" or LLAMA.exists()]
    )
    options = parser.parse_args()
    print("| Program | Seconds | At ten times | MB | At ten times |\n|---|---|---|---|---|")
    for name in options.programs:
        small, large = (compile_cost(options.build / "tidemill", name, scale) for scale in (1, 10))
        print(f"| {name} | {small[0]:.2f} | {large[0]:.2f} | {small[1]:.0f} | {large[1]:.0f} |", flush=True)


if __name__ == "__main__":
    main()
