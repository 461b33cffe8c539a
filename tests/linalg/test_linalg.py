import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from linalg_cases import CASES


def arguments(case, text=None):
    Path("model.mlir").write_text(text or case.text())
    for i, x in enumerate(case.inputs):
        np.save(f"in{i}.npy", x)
    return [
        *(f"--input=@in{i}.npy" for i in range(len(case.inputs))),
        *(f"--output=@out{i}.npy" for i in range(len(case.expected()))),
    ]


def check_outputs(case):
    for i, wanted in enumerate(case.expected()):
        got = np.load(f"out{i}.npy")
        assert got.shape == wanted.shape, i
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5, err_msg=f"result {i}")
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=f"result {i}")


@pytest.mark.parametrize("name", CASES)
def test_matches_numpy(tidemill, name):
    tidemill("run", "model.mlir", *arguments(CASES[name]))
    check_outputs(CASES[name])


@pytest.mark.heavy
@pytest.mark.parametrize("name", CASES)
def test_generic_syntax_as_iree_prints_it(tidemill, name):
    command = [Path(sys.executable).with_name("iree-opt"), "--mlir-print-op-generic", "-"]
    text = subprocess.run(
        command, input=CASES[name].text(), stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    tidemill("run", "model.mlir", *arguments(CASES[name], text))
    check_outputs(CASES[name])


def test_a_product_of_bytes_reaches_the_product_kernels(tidemill):
    arguments(CASES["a generic product of bytes"])
    assert " = contract " in tidemill("inspect", "model.mlir", "--graph=final").stdout


def test_a_quantised_product_is_one_kernel_with_nothing_stored(tidemill):
    arguments(CASES["a product with 4-bit blocks"])
    (function,) = json.loads(tidemill("inspect", "model.mlir", "--json").stdout)["functions"]
    assert function["flops"] > 0
    assert function["kernel_launches"] == 1


@pytest.mark.parametrize(
    ("name", "old", "new", "saying"),
    [
        (
            "a generic convolution",
            "x * 2 + w",
            "x * 3 + w",
            "linalg.generic: an indexing map runs past its operand",
        ),
        ("a generic convolution", "-> (x, f)", "-> (x, f, w)", "3 indices for [4,5]"),
        ("an argmax", "linalg.index 0", "linalg.index 2", "linalg.index: there is no dimension 2"),
        ("a rotation that reads by index", "d + 1 -", "d + 2 -", "tensor.extract: index 6 is out of range"),
        ("slices at offsets that are data", "[%i, 6]", "[%i, 7]", "a slice ends past its tensor"),
        ("a counted loop", "step %c2", "step %c0", "scf.for: the step is not positive"),
        ("top-k, sort and scan", "sle, %i, %j", "sle, %i, %i", "pair by pair"),
    ],
)
def test_refuses(tidemill, name, old, new, saying):
    text = CASES[name].text()
    assert old in text
    given = arguments(CASES[name], text.replace(old, new))
    tidemill.refuses("run", "model.mlir", *given, saying=[saying])


def test_an_offset_from_data_is_checked(tidemill):
    case = CASES["slices at offsets that are data"]
    beyond = replace(case, inputs=[case.inputs[0], np.array(4)])
    tidemill.refuses("run", "model.mlir", *arguments(beyond), saying=["model.mlir:9: tensor.extract_slice"])
