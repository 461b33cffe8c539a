"""Public exports from 2022 to 2026. tests/linalg scores the toy Llamas."""

import json
import re

import numpy as np
import pytest
from harness import SHARED, needs_shared

CORPUS = SHARED / "corpus/torch"
pytestmark = needs_shared
OBJECT_GRAPH = "minigpt4-torchscript"
LARGE = re.compile("sdxl-(?!euler)|tinyllama|flex|ltc|conv-backward|opinfo|cached|llama")
FOLDERS = [
    pytest.param(folder, id=folder.name, marks=[pytest.mark.heavy] if LARGE.search(folder.name) else [])
    for folder in sorted(CORPUS.glob("*"))
    if folder.name != OBJECT_GRAPH
]


def program_in(folder):
    (program,) = (CORPUS / folder).glob("*.mlir")
    return program


def functions_of(program):
    return re.findall(r"^\s*(?:\w+\.)?func (?:public )?@([\w$]+)", program.read_text(), re.MULTILINE)


def result_of(tidemill, program, *options):
    tidemill("run", program, *options, "--output=@result.npy")
    return np.load("result.npy")


@pytest.mark.parametrize("folder", FOLDERS)
def test_compiles_and_runs_on_random_values(tidemill, folder):
    program = program_in(folder)
    tidemill("check", program)
    functions = functions_of(program)
    assert functions
    for function in functions:
        assert "result0" in tidemill("run", program, "--function", function, "--random").stdout


def test_object_graph_is_named(tidemill):
    tidemill.refuses("run", program_in(OBJECT_GRAPH), saying=["object graph", "torch-mlir-opt"])


@pytest.mark.parametrize(
    ("folder", "tolerance"),
    [
        ("opinfo-amin-f16", 0),
        ("opinfo-nansum-f32", 1e-5),
        pytest.param("opinfo-masked-amax-i32", 0, marks=pytest.mark.heavy),
        pytest.param("opinfo-masked-var-f32", 1e-5, marks=pytest.mark.heavy),
    ],
)
def test_reductions_match_pytorch(tidemill, folder, tolerance):
    program = program_in(folder)
    functions = functions_of(program)
    assert len(functions) == len(list(program.parent.glob("output_*.npy")))
    for function in functions:
        number = function.rpartition("_")[2]
        given, wanted = (program.parent / f"{stem}_{number}.npy" for stem in ("input", "output"))
        result = result_of(tidemill, program, "--function", function, f"--input=@{given}")
        np.testing.assert_allclose(result, np.load(wanted), tolerance, tolerance, strict=True)


@pytest.mark.parametrize("folder", ["gelu-matmul-f16", "matmul-bf16"])
def test_products_match_pytorch(tidemill, folder):
    flags = json.loads((CORPUS / folder / "run_module_io_flags.json").read_text())
    result = result_of(
        tidemill, program_in(folder), *(f"--input=@{CORPUS / folder / name}" for name in flags["inputs"])
    )
    wanted = np.load(CORPUS / folder / flags["expected_outputs"][0])
    np.testing.assert_allclose(result, wanted, flags["rtol"], flags["atol"], strict=True)


def only_entry(archive, dtype):
    """The elements in an IREE parameter archive that has one entry."""
    contents = archive.read_bytes()
    table, storage = (int.from_bytes(contents[at : at + 8], "little") for at in (40, 72))
    start, length = np.frombuffer(contents[table + 60 : table + 76], "<u8").tolist()
    return np.frombuffer(contents[storage + start :][:length], dtype)


def test_clip_matches_pytorch(tidemill):
    folder = CORPUS / "toy-clip-f32"
    np.save("tokens.npy", only_entry(folder / "forward_bs4_arg0_input_ids.irpa", "<i8").reshape(4, -1))
    options = ["--weights", folder / "f32_parameters.irpa", "--input=@tokens.npy", "--output=@states.npy"]
    tidemill("run", folder / "f32.mlir", *options, "--output=@pooled.npy")
    states = np.load("states.npy")
    wanted = only_entry(next(folder.glob("*expected*")), "<f4").reshape(states.shape)
    cosines = (states * wanted).sum(-1) / np.linalg.norm(states, axis=-1) / np.linalg.norm(wanted, axis=-1)
    np.testing.assert_allclose(cosines, 1, atol=1e-5, rtol=0)
