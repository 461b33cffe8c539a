"""Programs for the tests of the module."""

from pathlib import Path

import tidemill
from harness import PAIR, f32

LINEAR_WEIGHTS = {"w:qs": f32([1, 0, 0], [1, 1, 1]), "b": f32(10, 20)}


def pair(weights=LINEAR_WEIGHTS, **options):
    return tidemill.load(PAIR, weights, **options)


def negate_in_place(shape):
    value, variable = f"!torch.vtensor<[{shape}],f32>", f"!torch.tensor<[{shape}],f32>"
    Path("negate.mlir").write_text(f"""
        func.func @main(%arg0: {variable}) {{
          %0 = torch.copy.to_vtensor %arg0 : {value}
          %1 = torch.aten.neg %0 : {value} -> {value}
          torch.overwrite.tensor.contents %1 overwrites %arg0 : {value}, {variable}
          return
        }}""")
    return tidemill.load("negate.mlir")


def matrix_power(weight, count, **options):
    """Multiplies the rows of its input by `weight`, `count` times over, and only then overwrites them."""
    size = len(weight)
    stored, matrix = f"tensor<{size}x{size}xf32>", f"!torch.vtensor<[{size},{size}],f32>"
    value, variable = f"!torch.vtensor<[?,{size}],f32>", f"!torch.tensor<[?,{size}],f32>"
    products = "\n".join(
        f"%{i + 1} = torch.aten.mm %{i}, %w : {value}, {matrix} -> {value}" for i in range(count)
    )
    Path("power.mlir").write_text(f"""
        module {{
          util.global private @w = #stream.parameter.named<"model"::"w"> : {stored}
          func.func @main(%arg0: {variable}) {{
            %stored = util.global.load @w : {stored}
            %w = torch_c.from_builtin_tensor %stored : {stored} -> {matrix}
            %0 = torch.copy.to_vtensor %arg0 : {value}
            {products}
            torch.overwrite.tensor.contents %{count} overwrites %arg0 : {value}, {variable}
            return
          }}
        }}""")
    return tidemill.load("power.mlir", {"w": weight}, **options)
