"""Builds packages with coremltools' MIL builder, many ops to a package, and runs them."""

import logging
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load_file, save_file

logging.getLogger("coremltools").setLevel(logging.ERROR)

import coremltools as ct  # noqa: E402
from coremltools.converters.mil import Builder as mb  # noqa: E402
from coremltools.converters.mil.mil import Function, Program, types  # noqa: E402

generator = np.random.default_rng(0)


def normal(*shape):
    return generator.standard_normal(shape).astype(np.float32)


def positive(*shape):
    return generator.uniform(0.1, 0.9, shape).astype(np.float32)


def integers(low, high, *shape, dtype=np.int32):
    return generator.integers(low, high, shape).astype(dtype)


def narrow(name, *shape):
    """Random integers of a type such as uint3, which coremltools knows by a mark on their dtype."""
    bits, dtype = int(name[-1]), types.nptype_from_builtin(types.string_to_builtin(name))
    low = 0 if name.startswith("u") else -(2 ** (bits - 1))
    return integers(low, low + 2**bits, *shape, dtype=dtype)


def i32(*values):
    return np.array(values, np.int32)


@dataclass
class Input:
    """Marks an argument as data. Without the mark, only `x` is."""

    array: np.ndarray


@dataclass
class Case:
    """`build` takes a variable for each input. With no `expected`, coremltools evaluates it on constants."""

    name: str
    build: object
    inputs: list
    expected: object = None
    opset: int = 18


def op(name, expected=None, opset=18, **arguments):
    if "x" in arguments and not isinstance(arguments["x"], Input):
        arguments["x"] = Input(arguments["x"])
    data = {key: value.array for key, value in arguments.items() if isinstance(value, Input)}

    def build(*values):
        return getattr(mb, name)(**arguments | dict(zip(data, values, strict=True)))

    return Case(name, build, list(data.values()), expected, opset)


def as_list(value):
    return list(value) if isinstance(value, list | tuple) else [value]


def target(opset):
    return getattr(ct.target, f"iOS{opset}")


def convert(program, opset=18, **options):
    """With no passes, so that the ops are saved as they were built."""
    return ct.convert(
        program,
        minimum_deployment_target=target(opset),
        pass_pipeline=ct.PassPipeline.EMPTY,
        compute_precision=ct.precision.FLOAT32,
        skip_model_load=True,
        **options,
    )


def evaluate(case):
    with Function({}, opset_version=target(case.opset)):
        results = as_list(case.build(*(mb.const(val=array.copy()) for array in case.inputs)))
        values = [
            result.op.materialized_val_inference() if result.val is None else result.val for result in results
        ]
    assert all(value is not None for value in values), case.name
    return values


def portable(variable):
    """Models give only these types."""
    if variable.dtype in (types.fp32, types.fp16, types.int32):
        return variable
    return mb.cast(x=variable, dtype="int32")


def save_cases(cases, opset, folder):
    """Returns the package, its inputs by name, and each result's expected value by name."""
    inputs = {f"in{i}_{j}": x for i, case in enumerate(cases) for j, x in enumerate(case.inputs)}
    inputs["unused"] = normal(1)
    specs = {
        name: mb.TensorSpec(x.shape, types.numpy_type_to_builtin_type(x.dtype)) for name, x in inputs.items()
    }
    values = [as_list(evaluate(case) if case.expected is None else case.expected) for case in cases]
    expected, outputs = {}, []
    with Function(specs, opset_version=target(opset)) as function:
        for i, case in enumerate(cases):
            results = as_list(case.build(*(function.inputs[f"in{i}_{j}"] for j in range(len(case.inputs)))))
            for j, (result, value) in enumerate(zip(results, values[i], strict=True)):
                outputs.append(mb.identity(x=portable(result), name=f"{case.name}_{i}_result{j}"))
                expected[outputs[-1].name] = value
        function.set_outputs(outputs)
    program = Program()
    program.add_function("main", function)
    convert(program, opset).save(str(folder / "cases.mlpackage"))
    return folder / "cases.mlpackage", inputs, expected


def run(tidemill, model, inputs, *options):
    save_file({name: np.array(x, order="C") for name, x in inputs.items()}, "in.safetensors")
    tidemill("run", model, "--inputs", "in.safetensors", "--outputs", "out.safetensors", *options)
    return load_file("out.safetensors")
