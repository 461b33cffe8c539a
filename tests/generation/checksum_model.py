"""A language model that forgives no mistake in paging, as a paged program and as plain Python.

Its cache holds the tokens themselves, and a checksum of all of them picks a row of logits from a table.
"""

from pathlib import Path

import numpy as np

PAGE, MOST_PAGES, VOCABULARY = 4, 6, 131
TABLE = np.random.default_rng(0).normal(size=(VOCABULARY, VOCABULARY)).astype(np.float32)
ANY, INT = "!torch.vtensor", "!torch.int"


def continuation(prompt, count, table=TABLE):
    tokens = list(prompt)
    for _ in range(count):
        checksum = sum(token * place for place, token in enumerate(tokens, 1))
        tokens.append(int(table[checksum % VOCABULARY].argmax()))
    return tokens[len(prompt) :]


class Body:
    """Writes ops. A value is its name and its type."""

    def __init__(self):
        self.lines = []

    def add(self, text, result):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}", result

    def value(self, x):
        if isinstance(x, list):
            items = [self.value(item) for item in x]
            return self.op(
                "prim.ListConstruct", *items, result=f"!torch.list<{items[0][1][7:].split('<')[0]}>"
            )
        if isinstance(x, tuple):
            return x
        kind = {type(None): "none", bool: "bool", int: "int"}[type(x)]
        return self.add(f"torch.constant.{kind} {'' if x is None else str(x).lower()}", f"!torch.{kind}")

    def op(self, name, *operands, result=ANY):
        names, types = zip(*map(self.value, operands), strict=True)
        return self.add(f"torch.{name} {', '.join(names)} : {', '.join(types)} -> {result}", result)

    def __getattr__(self, name):
        return lambda *operands, **result: self.op("aten." + name.replace("__", "."), *operands, **result)


def function(kind, rows, dtype, takes_starts=False, gives_last=False, gives_best=False, shows_page=True):
    prefills = kind == "prefill"
    shapes = {"tokens": ",?" if prefills else ",1", "lengths": "", "starts": ""}
    order = ["tokens", *["starts"] * takes_starts, "lengths"] if prefills else ["tokens", "lengths", "starts"]
    given = {
        name: (f"%{name}", f"{ANY}<[{rows}{shapes.get(name, ',?')}],si64>") for name in [*order, "pages"]
    }
    tokens, lengths, pages = given["tokens"], given["lengths"], given["pages"]
    variable = ("%cache", f"!torch.tensor<[?,{PAGE}],si64>")

    b = Body()
    count, _ = b.add(f'torch.symbolic_int "n" {{min_val = 2, max_val = {MOST_PAGES}}} : {INT}', INT)
    for (name, spelled), factor in [(pages, 1), *[(tokens, PAGE)] * (prefills and shows_page)]:
        shape = f"affine_map<()[s0] -> ({rows}, s0 * {factor})>"
        b.lines.append(f"torch.bind_symbolic_shape {name}, [{count}], {shape} : {spelled}")
    held = f"{ANY}<[?,{PAGE}],si64>"
    cache = b.add(f"torch.copy.to_vtensor %cache : {held}", held)
    if prefills:
        paged = b.view(tokens, [rows, b.size__int(pages, 1, result=INT), PAGE])
        cache = b.index_put(cache, [pages], paged, False)
    else:
        starts = b.unsqueeze(given["starts"], 1)
        page = b.gather(pages, 1, b.floor_divide__Scalar(starts, PAGE), False)
        cache = b.index_put(cache, [page, b.remainder__Scalar(starts, PAGE)], tokens, False)
    b.lines.append(f"torch.overwrite.tensor.contents {cache[0]} overwrites %cache : {held}, {variable[1]}")

    seen = b.view(b.index__Tensor(cache, [pages]), [rows, 1, -1])
    places = b.arange(b.size__int(seen, 2, result=INT), None, None, None, None)
    places = b.add__Scalar(places, 1, 1)
    terms = b.mul__Tensor(b.mul__Tensor(seen, places), b.le__Tensor(places, b.view(lengths, [rows, 1, 1])))
    if prefills and not gives_last:
        terms = b.mul__Tensor(terms, b.le__Tensor(places, b.unsqueeze(places, 1)))
    checksum = b.sum__dim_IntList(terms, [2], False, None)
    if prefills and takes_starts:
        checksum = b.add__Tensor(checksum, b.unsqueeze(given["starts"], 1), 1)
    stored = f"tensor<{VOCABULARY}x{VOCABULARY}x{dtype}>"
    table, _ = b.add(f"util.global.load @table : {stored}", stored)
    spelled = f"{ANY}<[{VOCABULARY},{VOCABULARY}],{dtype}>"
    table = b.add(f"torch_c.from_builtin_tensor {table} : {stored} -> {spelled}", spelled)
    results = [b.index__Tensor(table, [b.remainder__Scalar(checksum, VOCABULARY)])]
    if gives_best:
        results = [b.amax(results[0], [2], True), b.argmax(results[0], 2, True)]

    names, types = (", ".join(column) for column in zip(*results, strict=True))
    parameters = ", ".join(map(": ".join, [*given.values(), variable]))
    lines = [
        f"func.func @{kind}_bs{rows}({parameters}) -> ({types}) {{",
        *b.lines,
        f"return {names} : {types}",
    ]
    return "\n  ".join(lines) + "\n}\n"


def write_program(prefill_rows=(3,), decode_rows=(3,), dtype="f32", **variant):
    stored = f"tensor<{VOCABULARY}x{VOCABULARY}x{dtype}>"
    text = f'util.global private @table = #flow.parameter.named<"model"::"table"> : {stored}\n'
    for kind, sizes in {"prefill": prefill_rows, "decode": decode_rows}.items():
        text += "".join(function(kind, rows, dtype, **variant) for rows in sizes)
    Path("model.mlir").write_text(f"module {{\n{text}}}\n")
    return "model.mlir"
