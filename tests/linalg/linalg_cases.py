"""Programs in the dialects of builtin tensors, each with its inputs and NumPy's answers.

In a program, `T[2x?xf32]` is short for a tensor type, and `M[a, b -> b]` for an affine map. Its arguments are
%a, %b and so on; its last line lists the results.
"""

import re
from dataclasses import dataclass

import numpy as np

RANDOM = np.random.default_rng(5)
CONSTANTS = (
    "".join(f"%c{i} = arith.constant {i} : index\n" for i in range(4)) + "%zero = arith.constant 0.0 : f32\n"
)


@dataclass
class Case:
    types: str
    body: str
    inputs: list
    answers: object

    def text(self):
        arguments = ", ".join(
            f"%{name}: T[{text}]" for name, text in zip("abcd", self.types.split(), strict=False)
        )
        results = self.body.rsplit(" : ", 1)[1].strip()
        text = f"func.func @main({arguments}) -> ({results}) {{\n{CONSTANTS}{self.body}\n}}\n"
        text = re.sub(r"M\[(.*?) -> (.*?)\]", r"affine_map<(\1) -> (\2)>", text)
        return re.sub(r"T\[(.*?)\]", r"tensor<\1>", text)

    def expected(self):
        with np.errstate(all="ignore"):
            answers = self.answers(*self.inputs)
        return answers if isinstance(answers, list) else [answers]


def normal(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def integers(*shape, dtype=np.int32, low=-100, high=100):
    return RANDOM.integers(low, high, shape).astype(dtype)


def filled(name, shape, element="f32", value="0.0", sizes=""):
    return f"""
        %{name}_value = arith.constant {value} : {element}
        %{name}_empty = tensor.empty({sizes}) : T[{shape}x{element}]
        %{name} = linalg.fill ins(%{name}_value : {element})
            outs(%{name}_empty : T[{shape}x{element}]) -> T[{shape}x{element}]
    """


def each_op(element, values, ops, result=None):
    """Each op on every pair of the values."""
    a, b = (x.ravel() for x in np.meshgrid(values, values))
    operand = f"T[{a.size}x{element}]"
    lines = [f"%r{i} = {op} : {operand}" for i, op in enumerate(ops)]
    names = ", ".join(f"%r{i}" for i in range(len(ops)))
    types = ", ".join([f"T[{a.size}x{result or element}]"] * len(ops))
    body = "\n".join([*lines, f"return {names} : {types}"])
    return Case(
        f"{a.size}x{element} " * 2, body, [a, b], lambda a, b: [answer(a, b) for answer in ops.values()]
    )


def unsigned(formula):
    def answer(a, b):
        result = formula(a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}"))
        return result if result.dtype == bool else result.view(a.dtype)

    return answer


def integer_ops(dtype):
    bits = np.iinfo(dtype).bits
    values = np.array([1, 2, 7, -3, -100, np.iinfo(dtype).max, np.iinfo(dtype).min + 1], dtype)
    arithmetic = {
        "arith.addi %a, %b overflow<none>": np.add,
        "arith.subi %a, %b": np.subtract,
        "arith.muli %a, %b": np.multiply,
        "arith.divsi %a, %b": lambda a, b: (a - np.fmod(a, b)) // b,
        "arith.remsi %a, %b": np.fmod,
        "arith.floordivsi %a, %b": np.floor_divide,
        "arith.ceildivsi %a, %b": lambda a, b: -(-a // b),
        "arith.divui %a, %b": unsigned(np.floor_divide),
        "arith.remui %a, %b": unsigned(np.remainder),
        "arith.ceildivui %a, %b": unsigned(lambda a, b: (a - 1) // b + 1),
        "arith.minui %a, %b": unsigned(np.minimum),
        "arith.maxsi %a, %b": np.maximum,
        "arith.xori %a, %b": np.bitwise_xor,
        "math.absi %a": lambda a, _: np.abs(a),
        "math.ctpop %a": unsigned(lambda a, _: np.bitwise_count(a).astype(a.dtype)),
    }
    comparisons = {
        "arith.cmpi ne, %a, %b": np.not_equal,
        "arith.cmpi sle, %a, %b": np.less_equal,
        "arith.cmpi sgt, %a, %b": np.greater,
        "arith.cmpi ult, %a, %b": unsigned(np.less),
        "arith.cmpi uge, %a, %b": unsigned(np.greater_equal),
    }
    shifts = each_op(
        f"i{bits}",
        values,
        {
            "arith.shli %a, %b": np.left_shift,
            "arith.shrsi %a, %b": np.right_shift,
            "arith.shrui %a, %b": unsigned(np.right_shift),
        },
    )
    shifts.inputs[1] = (shifts.inputs[1] - 1) & (bits - 1)
    return {
        f"i{bits} arithmetic": each_op(f"i{bits}", values, arithmetic),
        f"i{bits} comparisons": each_op(f"i{bits}", values, comparisons, "i1"),
        f"i{bits} shifts": shifts,
    }


FLOATS = np.array([0, -0.5, 2.5, 0.49999997, -7, np.inf, np.nan], np.float32)
BYTES = integers(4, 2, 8, dtype=np.int8, low=-128, high=128)


def nibbles(packed):
    return np.stack([packed & 15, packed >> 4 & 15], -1).reshape(*packed.shape[:-1], -1)


def windows(x, size, stride=(1, 1), dilation=(1, 1), axes=(2, 3)):
    reach = [(k - 1) * d + 1 for k, d in zip(size, dilation, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(x, reach, axes)[..., :: dilation[0], :: dilation[1]]
    for axis, step in zip(axes, stride, strict=True):
        views = views.take(range(0, views.shape[axis], step), axis)
    return views


def replaced(x, where, values):
    x = x.copy()
    x[where] = values
    return x


def added_at(x, where, values):
    x = x.copy()
    np.add.at(x, where, values)
    return x


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(n // 2 if n % 2 == 0 else 3 * n + 1)


CASES = {
    **integer_ops(np.int8),
    **integer_ops(np.int64),
    "float arithmetic": each_op(
        "f32",
        FLOATS,
        {
            "arith.addf %a, %b fastmath<none>": np.add,
            "arith.divf %a, %b": np.divide,
            "arith.maximumf %a, %b": np.maximum,
            "arith.minnumf %a, %b": np.fmin,
            "math.atan2 %a, %b": np.arctan2,
            "math.fma %a, %b, %a": lambda a, b: a * b + a,
            "math.round %a": lambda a, _: np.trunc(a + np.copysign(np.float64(0.5), a)).astype(np.float32),
            "math.roundeven %a": lambda a, _: np.round(a),
            "math.rsqrt %a": lambda a, _: 1 / np.sqrt(a),
            "math.log1p %a": lambda a, _: np.log1p(a),
        },
    ),
    "float comparisons": each_op(
        "f32",
        FLOATS,
        {
            "arith.cmpf oeq, %a, %b": np.equal,
            "arith.cmpf une, %a, %b": np.not_equal,
            "arith.cmpf one, %a, %b": lambda a, b: (a < b) | (a > b),
            "arith.cmpf oge, %a, %b": np.greater_equal,
            "arith.cmpf ugt, %a, %b": lambda a, b: ~(a <= b),
            "arith.cmpf uno, %a, %b": lambda a, b: np.isnan(a) | np.isnan(b),
        },
        "i1",
    ),
    "conversions": Case(
        "5xi8 5xi64",
        """%0 = arith.extui %a : T[5xi8] to T[5xi32]
        %1 = arith.trunci %a : T[5xi8] to T[5xi1]
        %2 = arith.extsi %1 : T[5xi1] to T[5xi32]
        %3 = arith.uitofp %b : T[5xi64] to T[5xf32]
        %4 = arith.bitcast %3 : T[5xf32] to T[5xi32]
        %5 = arith.select %1, %0, %4 : T[5xi1], T[5xi32]
        return %2, %3, %5 : T[5xi32], T[5xf32], T[5xi32]""",
        [np.array([-1, 2, 3, -128, 0], np.int8), np.array([-1, 5, -(2**63), 0, 2**40], np.int64)],
        lambda a, b: [
            -(a & 1).astype(np.int32),
            b.view(np.uint64).astype(np.float32),
            np.where(a & 1, a.view(np.uint8), b.view(np.uint64).astype(np.float32).view(np.int32)),
        ],
    ),
    "a rotation that reads by index": Case(
        "?x6xf32 6xi32",
        """%n = tensor.dim %a, %c0 : T[?x6xf32]
        %out = tensor.empty(%n) : T[6x?xf32]
        %0 = linalg.generic {
            indexing_maps = [M[i, j -> j], M[i, j -> j, i]],
            iterator_types = ["parallel", "parallel"]}
            ins(%b : T[6xi32]) outs(%out : T[6x?xf32]) {
          ^bb0(%place: i32, %unused: f32):
            %i = linalg.index 0 : index
            %j = linalg.index 1 : index
            %partner = affine.apply M[d -> d + 1 - (d mod 2) * 2](%j)
            %chosen = arith.index_cast %place : i32 to index
            %x = tensor.extract %a[%i, %partner] : T[?x6xf32]
            %y = tensor.extract %a[%i, %chosen] : T[?x6xf32]
            %parity = arith.remui %j, %c2 : index
            %is_even = arith.cmpi eq, %parity, %c0 : index
            %z = scf.if %is_even -> f32 {
              %negated = arith.negf %x : f32
              scf.yield %negated : f32
            } else {
              scf.yield %y : f32
            }
            linalg.yield %z : f32
        } -> T[6x?xf32]
        return %0 : T[6x?xf32]""",
        [normal(3, 6), integers(6, low=0, high=6)],
        lambda a, b: np.where(np.arange(6) % 2, a[:, b], -a[:, np.arange(6) ^ 1]).T,
    ),
    "a product with 4-bit blocks": Case(
        "?x2x16xf32 4x2x8xi8 4x2xf32",
        """%n = tensor.dim %a, %c0 : T[?x2x16xf32]
        %codes = flow.tensor.bitcast %b : T[4x2x8xi8] -> T[4x2x16xi4]
        %blank = tensor.empty() : T[4x2x16xf32]
        %w = linalg.generic {
            indexing_maps = [M[n, g, k -> n, g, k], M[n, g, k -> n, g], M[n, g, k -> n, g, k]],
            iterator_types = ["parallel", "parallel", "parallel"]}
            ins(%codes, %c : T[4x2x16xi4], T[4x2xf32]) outs(%blank : T[4x2x16xf32]) {
          ^bb0(%code: i4, %scale: f32, %unused: f32):
            %u = arith.uitofp %code : i4 to f32
            %wide = arith.extsi %code : i4 to i32
            %s = arith.sitofp %wide : i32 to f32
            %scaled = arith.mulf %u, %scale : f32
            %sum = arith.addf %scaled, %s : f32
            linalg.yield %sum : f32
        } -> T[4x2x16xf32]"""
        + filled("out", "?x4", value="1.5", sizes="%n")
        + """%0 = linalg.generic {
            indexing_maps = [M[m, n, g, k -> m, g, k], M[m, n, g, k -> n, g, k], M[m, n, g, k -> m, n]],
            iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
            ins(%a, %w : T[?x2x16xf32], T[4x2x16xf32]) outs(%out : T[?x4xf32]) {
          ^bb0(%x: f32, %y: f32, %total: f32):
            %term = arith.mulf %x, %y : f32
            %sum = arith.addf %term, %total : f32
            linalg.yield %sum : f32
        } -> T[?x4xf32]
        return %0 : T[?x4xf32]""",
        [normal(3, 2, 16), BYTES, normal(4, 2)],
        lambda a, b, c: 1.5 + np.einsum("mgk,ngk->mn", a, nibbles(b) * c[..., None] + ((nibbles(b) ^ 8) - 8)),
    ),
    "a generic convolution": Case(
        "9x3xf32 2x3x5xf32",
        filled("out", "4x5")
        + """%0 = linalg.generic {
            indexing_maps = [M[x, f, w, c -> x * 2 + w, c], M[x, f, w, c -> w, c, f], M[x, f, w, c -> x, f]],
            iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
            ins(%a, %b : T[9x3xf32], T[2x3x5xf32]) outs(%out : T[4x5xf32]) {
          ^bb0(%x: f32, %y: f32, %total: f32):
            %term = arith.mulf %x, %y : f32
            %sum = arith.addf %total, %term : f32
            linalg.yield %sum : f32
        } -> T[4x5xf32]
        return %0 : T[4x5xf32]""",
        [normal(9, 3), normal(2, 3, 5)],
        lambda a, b: a[0:8:2] @ b[0] + a[1:8:2] @ b[1],
    ),
    "reductions that keep their axis or skip NaN": Case(
        "2x?xf32",
        filled("sums", "2x1", value="2.0")
        + filled("peaks", "2x1", value="0x7FC00000")
        + """%0:2 = linalg.generic {
            indexing_maps = [M[i, j -> i, j], M[i, j -> i, 0], M[i, j -> i, 0]],
            iterator_types = ["parallel", "reduction"]}
            ins(%a : T[2x?xf32]) outs(%sums, %peaks : T[2x1xf32], T[2x1xf32]) {
          ^bb0(%x: f32, %count: f32, %peak: f32):
            %one = arith.constant 1.0 : f32
            %more = arith.addf %count, %one : f32
            %higher = arith.maxnumf %x, %peak : f32
            linalg.yield %more, %higher : f32, f32
        } -> (T[2x1xf32], T[2x1xf32])
        return %0#0, %0#1 : T[2x1xf32], T[2x1xf32]""",
        [np.array([[-3, np.nan, -2], [np.nan] * 3], np.float32)],
        lambda a: [np.array([[5.0], [5.0]]), np.array([[-2], [np.nan]])],
    ),
    "an argmax": Case(
        "?x3xf32",
        filled("peaks", "3", value="0xFF800000")
        + filled("places", "3", "i64", "0")
        + """%0:2 = linalg.generic {
            indexing_maps = [M[i, j -> i, j], M[i, j -> j], M[i, j -> j]],
            iterator_types = ["reduction", "parallel"]}
            ins(%a : T[?x3xf32]) outs(%peaks, %places : T[3xf32], T[3xi64]) {
          ^bb0(%x: f32, %peak: f32, %place: i64):
            %i = linalg.index 0 : index
            %here = arith.index_cast %i : index to i64
            %higher = arith.maximumf %x, %peak : f32
            %wins = arith.cmpf ogt, %x, %peak : f32
            %best = arith.select %wins, %here, %place : i64
            linalg.yield %higher, %best : f32, i64
        } -> (T[3xf32], T[3xi64])
        return %0#0, %0#1 : T[3xf32], T[3xi64]""",
        [np.round(normal(20, 3))],
        lambda a: [a.max(0), a.argmax(0)],
    ),
    "map, reduce, transpose and broadcast": Case(
        "2x3xf32 2x3xf32",
        filled("rows", "2", value="1.0")
        + """%turned = tensor.empty() : T[3x2xf32]
        %0 = linalg.map { arith.subf } ins(%a, %b : T[2x3xf32], T[2x3xf32]) outs(%a : T[2x3xf32])
        %1 = linalg.reduce { arith.mulf } ins(%0 : T[2x3xf32]) outs(%rows : T[2xf32]) dimensions = [1]
        %2 = linalg.reduce ins(%a : T[2x3xf32]) outs(%rows : T[2xf32]) dimensions = [1]
          (%x: f32, %total: f32) {
            %less = arith.subf %total, %x : f32
            linalg.yield %less : f32
          }
        %3 = linalg.broadcast ins(%1 : T[2xf32]) outs(%a : T[2x3xf32]) dimensions = [1]
        %4 = linalg.softmax dimension(1) ins(%b : T[2x3xf32]) outs(%a : T[2x3xf32]) -> T[2x3xf32]
        %5 = linalg.elementwise <add> ins(%3, %4 : T[2x3xf32], T[2x3xf32]) outs(%a : T[2x3xf32]) -> T[2x3xf32]
        %6 = linalg.transpose ins(%5 : T[2x3xf32]) outs(%turned : T[3x2xf32]) permutation = [1, 0]
        return %2, %6 : T[2xf32], T[3x2xf32]""",
        [normal(2, 3), normal(2, 3)],
        lambda a, b: [1 - a.sum(1), (a - b).prod(1) + np.exp(b).T / np.exp(b).sum(1)],
    ),
    "integer products": Case(
        "2x5xi8 5x3xi8",
        filled("out", "2x3", "i32", "7")
        + """%0 = linalg.matmul ins(%a, %b : T[2x5xi8], T[5x3xi8]) outs(%out : T[2x3xi32]) -> T[2x3xi32]
        %1 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : T[2x5xi8], T[5x3xi8])
            outs(%out : T[2x3xi32]) -> T[2x3xi32]
        %2 = linalg.quantized_matmul ins(%a, %b, %out_value, %out_value : T[2x5xi8], T[5x3xi8], i32, i32)
            outs(%out : T[2x3xi32]) -> T[2x3xi32]
        return %0, %1, %2 : T[2x3xi32], T[2x3xi32], T[2x3xi32]""",
        [integers(2, 5, dtype=np.int8), integers(5, 3, dtype=np.int8)],
        lambda a, b: [
            7 + a.astype(int) @ b,
            7 + a.view(np.uint8).astype(int) @ b.view(np.uint8),
            7 + (a.astype(int) - 7) @ (b.astype(int) - 7),
        ],
    ),
    "a generic product of bytes": Case(
        "20x1500xi8 30x1500xi8",
        """%seven = arith.constant 7 : i32
        %empty = tensor.empty() : T[20x30xi32]
        %out = linalg.fill ins(%seven : i32) outs(%empty : T[20x30xi32]) -> T[20x30xi32]
        %0 = linalg.generic {indexing_maps = [M[i, j, k -> i, k], M[i, j, k -> j, k], M[i, j, k -> i, j]],
                             iterator_types = ["parallel", "parallel", "reduction"]}
            ins(%a, %b : T[20x1500xi8], T[30x1500xi8]) outs(%out : T[20x30xi32]) {
        ^bb0(%x: i8, %y: i8, %sum: i32):
          %1 = arith.extui %x : i8 to i32
          %2 = arith.extsi %y : i8 to i32
          %3 = arith.muli %1, %2 : i32
          %4 = arith.addi %sum, %3 : i32
          linalg.yield %4 : i32
        } -> T[20x30xi32]
        return %0 : T[20x30xi32]""",
        [integers(20, 1500, dtype=np.int8), integers(30, 1500, dtype=np.int8, low=60, high=128)],
        lambda a, b: 7 + a.view(np.uint8).astype(int) @ b.T,
    ),
    "named convolutions and pooling": Case(
        "1x2x7x8xf32 3x2x2x3xf32 2x2x8xf32",
        filled("conv", "1x3x3x4")
        + filled("pool", "1x2x3x3", value="0xFF800000")
        + filled("depth", "1x1x6x8")
        + """%0 = linalg.conv_2d_nchw_fchw
            {dilations = dense<[1, 2]> : vector<2xi64>, strides = dense<[2, 1]> : vector<2xi64>}
            ins(%a, %b : T[1x2x7x8xf32], T[3x2x2x3xf32]) outs(%conv : T[1x3x3x4xf32]) -> T[1x3x3x4xf32]
        %window = tensor.empty() : T[3x3xf32]
        %1 = linalg.pooling_nchw_max
            {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>}
            ins(%a, %window : T[1x2x7x8xf32], T[3x3xf32]) outs(%pool : T[1x2x3x3xf32]) -> T[1x2x3x3xf32]
        %2 = linalg.depthwise_conv_2d_nhwc_hwc ins(%a, %c : T[1x2x7x8xf32], T[2x2x8xf32])
            outs(%depth : T[1x1x6x8xf32]) -> T[1x1x6x8xf32]
        return %0, %1, %2 : T[1x3x3x4xf32], T[1x2x3x3xf32], T[1x1x6x8xf32]""",
        [normal(1, 2, 7, 8), normal(3, 2, 2, 3), normal(2, 2, 8)],
        lambda a, b, c: [
            np.einsum("nchwij,fcij->nfhw", windows(a, (2, 3), (2, 1), (1, 2)), b),
            windows(a, (3, 3), (2, 2)).max((4, 5)),
            np.einsum("nhwcij,ijc->nhwc", windows(a, (2, 2), axes=(1, 2)), c),
        ],
    ),
    "slices at offsets that are data": Case(
        "?x6xf32 i64",
        """%given = tensor.extract %b[] : T[i64]
        %i = arith.index_cast %given : i64 to index
        %row = tensor.extract_slice %a[%i, 1] [1, 3] [1, 2] : T[?x6xf32] to T[3xf32]
        %0 = tensor.insert_slice %row into %a[0, %i] [1, 3] [1, 1] : T[3xf32] into T[?x6xf32]
        %1 = tensor.extract_slice %0[0, 0] [%i, 6] [1, 1] : T[?x6xf32] to T[?x6xf32]
        %2 = tensor.insert %zero into %1[%c1, %i] : T[?x6xf32]
        return %2 : T[?x6xf32]""",
        [normal(4, 6), np.array(2)],
        lambda a, b: replaced(replaced(a, np.s_[0, 2:5], a[2, 1::2])[:2], (1, 2), 0),
    ),
    "tensors that are built": Case(
        "2x?xf32",
        """%n = tensor.dim %a, %c1 : T[2x?xf32]
        %padded = tensor.pad %a low[1, 0] high[0, %c2] {
          ^bb0(%i: index, %j: index):
            tensor.yield %zero : f32
        } : T[2x?xf32] to T[3x?xf32]
        %counted = tensor.generate %n {
          ^bb0(%i: index, %j: index):
            %sum = arith.addi %i, %j : index
            %integer = arith.index_cast %sum : index to i32
            %x = arith.sitofp %integer : i32 to f32
            tensor.yield %x : f32
        } : T[3x?xf32]
        %0 = tensor.concat dim(1) %padded, %counted : (T[3x?xf32], T[3x?xf32]) -> T[3x?xf32]
        %shape = tensor.from_elements %n, %c2 : T[2xindex]
        %1 = tensor.reshape %a(%shape) : (T[2x?xf32], T[2xindex]) -> T[?x2xf32]
        return %0, %1 : T[3x?xf32], T[?x2xf32]""",
        [normal(2, 3)],
        lambda a: [
            np.hstack([np.pad(a, [(1, 0), (0, 2)]), np.add.outer(range(3), range(3))]),
            a.reshape(3, 2),
        ],
    ),
    "flow": Case(
        "?x4xf32",
        """%n = tensor.dim %a, %c0 : T[?x4xf32]
        %part = flow.tensor.slice %a[%c2, %c1 for %c1, %c2] : T[?x4xf32]{%n} -> T[1x2xf32]
        %kept = util.optimization_barrier %part : T[1x2xf32]
        %row = flow.tensor.reshape %kept : T[1x2xf32] -> T[1x?xf32]{%c2}
        %x = flow.tensor.load %a[%c2, %c3] : T[?x4xf32]{%n}
        %same = flow.tensor.splat %x : T[?x4xf32]{%n}
        %0 = flow.tensor.update %row, %same[%c1, %c0] : T[1x?xf32]{%c2} -> %same as T[?x4xf32]{%n}
        %1 = flow.tensor.store %zero, %0[%c0, %c1] : T[?x4xf32]{%n}
        %bytes = flow.tensor.bitcast %a : T[?x4xf32]{%n} -> T[?x16xi8]{%n}
        %2 = flow.tensor.bitcast %bytes : T[?x16xi8]{%n} -> T[?x2xi64]{%n}
        return %1, %2 : T[?x4xf32], T[?x2xi64]""",
        [normal(3, 4)],
        lambda a: [
            replaced(replaced(np.full_like(a, a[2, 3]), np.s_[1, :2], a[2, 1:3]), (0, 1), 0),
            a.view(np.int64),
        ],
    ),
    "gather and scatter": Case(
        "4x3x2xf32 5x2xi32 2x2xi64",
        """%out = tensor.empty() : T[5x2xf32]
        %0 = iree_linalg_ext.gather dimension_map = [0, 1] ins(%a, %b : T[4x3x2xf32], T[5x2xi32])
            outs(%out : T[5x2xf32]) -> T[5x2xf32]
        %1 = iree_linalg_ext.scatter dimension_map = [0, 1] unique_indices(false)
            ins(%0, %b : T[5x2xf32], T[5x2xi32])
            outs(%a : T[4x3x2xf32]) {
          ^bb0(%update: f32, %old: f32):
            %sum = arith.addf %old, %update : f32
            iree_linalg_ext.yield %sum : f32
        } -> T[4x3x2xf32]
        %pages = tensor.empty() : T[2x2x3x2xf32]
        %2 = iree_linalg_ext.gather dimension_map = [0] ins(%a, %c : T[4x3x2xf32], T[2x2xi64])
            outs(%pages : T[2x2x3x2xf32]) -> T[2x2x3x2xf32]
        return %1, %2 : T[4x3x2xf32], T[2x2x3x2xf32]""",
        [
            normal(4, 3, 2),
            np.array([[3, 0], [1, 2], [3, 0], [0, 1], [2, 2]], np.int32),
            np.array([[3, 0], [1, 1]]),
        ],
        lambda a, b, c: [added_at(a, tuple(b.T), a[tuple(b.T)]), a[c]],
    ),
    "top-k, sort and scan": Case(
        "2x9xf32 2x9xi32",
        filled("best", "2x3", value="0xFF800000")
        + filled("places", "2x3", "i32", "0")
        + filled("start", "9", "i32", "10")
        + """%0:2 = iree_linalg_ext.topk dimension(1)
            ins(%a : T[2x9xf32]) outs(%best, %places : T[2x3xf32], T[2x3xi32]) {
          ^bb0(%x: f32, %y: f32):
            %first = arith.cmpf ogt, %x, %y : f32
            iree_linalg_ext.yield %first : i1
        } -> T[2x3xf32], T[2x3xi32]
        %1:2 = iree_linalg_ext.sort dimension(1)
            ins(%a, %b : T[2x9xf32], T[2x9xi32]) outs(%a, %b : T[2x9xf32], T[2x9xi32]) {
          ^bb0(%x: f32, %y: f32, %i: i32, %j: i32):
            %before = arith.cmpi sle, %i, %j : i32
            %after = arith.cmpi sle, %j, %i : i32
            %differ = arith.xori %before, %after : i1
            %greater = arith.cmpf ogt, %x, %y : f32
            %first = arith.select %differ, %before, %greater : i1
            iree_linalg_ext.yield %first : i1
        } -> T[2x9xf32], T[2x9xi32]
        %blank = tensor.empty() : T[2x9xi32]
        %2:2 = iree_linalg_ext.scan dimension(0) inclusive(false)
            ins(%b : T[2x9xi32]) outs(%blank, %start : T[2x9xi32], T[9xi32]) {
          ^bb0(%x: i32, %y: i32):
            %sum = arith.addi %x, %y : i32
            iree_linalg_ext.yield %sum : i32
        } -> T[2x9xi32], T[9xi32]
        return %0#1, %1#0, %2#0, %2#1 : T[2x3xi32], T[2x9xf32], T[2x9xi32], T[9xi32]""",
        [np.round(normal(2, 9)), integers(2, 9, low=-3, high=3)],
        lambda a, b: [
            np.argsort(-a, stable=True)[:, :3],
            np.take_along_axis(a, np.lexsort([-a, b]), 1),
            np.stack([np.full(9, 10), 10 + b[0]]),
            10 + b[0],
        ],
    ),
    "a counted loop": Case(
        "?xf32",
        """%n = tensor.dim %a, %c0 : T[?xf32]
        %0:2 = scf.for %i = %c1 to %n step %c2 iter_args(%all = %a, %total = %zero) -> (T[?xf32], f32) {
          %x = tensor.extract %a[%i] : T[?xf32]
          %sum = arith.addf %total, %x : f32
          %next = tensor.insert %sum into %all[%i] : T[?xf32]
          scf.yield %next, %sum : T[?xf32], f32
        }
        return %0#0 : T[?xf32]""",
        [normal(8)],
        lambda a: replaced(a, np.s_[1::2], a[1::2].cumsum()),
    ),
    "a while loop with a branch": Case(
        "i32",
        """%one = arith.constant 1 : i32
        %three = arith.constant 3 : i32
        %none = arith.constant 0 : i32
        %start = tensor.extract %a[] : T[i32]
        %0:2 = scf.while (%n = %start, %steps = %none) : (i32, i32) -> (i32, i32) {
          %goes_on = arith.cmpi ne, %n, %one : i32
          scf.condition(%goes_on) %n, %steps : i32, i32
        } do {
          ^bb0(%n: i32, %steps: i32):
            %is_odd = arith.trunci %n : i32 to i1
            %next = scf.if %is_odd -> (i32) {
              %tripled = arith.muli %n, %three : i32
              %up = arith.addi %tripled, %one : i32
              scf.yield %up : i32
            } else {
              %down = arith.shrui %n, %one : i32
              scf.yield %down : i32
            }
            %more = arith.addi %steps, %one : i32
            scf.yield %next, %more : i32, i32
        }
        %1 = tensor.splat %0#1 : T[1xi32]
        return %1 : T[1xi32]""",
        [np.array(27, np.int32)],
        lambda a: np.array([collatz_steps(int(a))]),
    ),
}
