"""Weights as they are distributed, in files that the real tools write."""

import json
import math
import re
import struct
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from harness import PAIR, SHARED, f32, load, needs_shared, tool
from safetensors.numpy import save_file

W, B = f32([1, 0, -2], [0.5, 3, 1]), f32(10, 20)
LINEAR = [PAIR, "--function=linear", "--input=1x3xf32=1 2 3"]
ANSWER = "result0: f32[1,2] [[5 29.5]]\n"
TYPES = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
}


def returning(weights):
    """Writes a program that returns its weights, given as {key: "2x3xf32"}, in f32."""
    head, body, types = [], [], []
    for i, (key, builtin) in enumerate(weights.items()):
        *shape, dtype = builtin.split("x")
        own, wide = (f"!torch.vtensor<[{','.join(shape)}],{x}>" for x in (dtype.replace("i", "si"), "f32"))
        head.append(
            f'util.global private @g{i} = #flow.parameter.named<"model"::"{key}"> : tensor<{builtin}>'
        )
        body += [
            f"%g{i} = util.global.load @g{i} : tensor<{builtin}>",
            f"%t{i} = torch_c.from_builtin_tensor %g{i} : tensor<{builtin}> -> {own}",
            f"%r{i} = torch.prims.convert_element_type %t{i}, %f32 : {own}, !torch.int -> {wide}",
        ]
        types.append(wide)
    results = ", ".join(f"%r{i}" for i in range(len(weights)))
    start = [f"func.func @main() -> ({', '.join(types)}) {{", "%f32 = torch.constant.int 6"]
    lines = ["module {", *head, *start, *body, f"return {results} : {', '.join(types)}", "}", "}"]
    Path("model.mlir").write_text("\n".join(lines))
    return "model.mlir"


def saved(tensors, name="w.safetensors"):
    save_file(tensors, name)
    return ["--weights", name]


def write_sparse(entries):
    """A safetensors file of 16-bit zeros that takes no space."""
    header, end = {}, 0
    for key, (dtype, shape) in entries.items():
        start, end = end, end + 2 * math.prod(shape)
        header[key] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with Path("huge").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(file.tell() + end)
    return "huge"


def write_gguf(tensors, alignment=None):
    writer = gguf.GGUFWriter("w.gguf", "test")
    if alignment:
        writer.add_custom_alignment(alignment)
    writer.add_array("words", ["a", "", "éé"])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_float64("number", 0.5)
    for key, (array, kind) in tensors.items():
        writer.add_tensor(key, array if kind is None else gguf.quantize(array, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return "w.gguf"


def write_irpa(*options):
    save_file({"w:qs": W, "b": B}, "w.safetensors")
    tool("iree-convert-parameters", "--parameters=w.safetensors", "--output=w.irpa", *options)
    return "w.irpa"


def write_typed_irpa(**metadata):
    from iree.runtime import ParameterIndex

    index = ParameterIndex()
    index.add_buffer("w:qs", W.astype(np.float16), metadata="PYTORCH:" + json.dumps(metadata))
    index.add_buffer("b", B)
    index.add_buffer("__SHARK_DATASET__", b"{}")
    index.create_archive_file("w.irpa")
    return "w.irpa"


def write_shards(**changes):
    Path("download").mkdir()
    save_file({"w:qs": W}, "download/one.safetensors")
    save_file({"b": B}, "download/two.safetensors")
    index = {"metadata": {}, "weight_map": {"w:qs": "one.safetensors", "b": "two.safetensors"} | changes}
    Path("download/model.safetensors.index.json").write_text(
        "\ufeff" + json.dumps(index, indent=2), newline="\r\n"
    )
    return "download"


@pytest.mark.parametrize(
    ("program", "file", "note"),
    [
        ("sampler.", "", "without the prefix `sampler.`"),
        ("a.b.", "b.", "without the prefix `a.`"),
        ("", "model.diffusion/", "with the prefix `model.diffusion/`"),
    ],
)
def test_binds_across_a_prefix(tidemill, program, file, note):
    model = returning({program + "x.w": "2xf32", program + "y.w": "2xf32"})
    weights = saved({file + "x.w": f32(1, 2), file + "y.w": f32(3, 4), "other": B})
    done = tidemill("run", model, *weights)
    assert done.stdout == "result0: f32[2] [1 2]\nresult1: f32[2] [3 4]\n"
    for message in done.stderr, tidemill("check", model, *weights).stderr:
        assert note in message
        assert "never read: other\n" in message


def test_refuses_to_choose_between_prefixes(tidemill):
    weights = saved({"ema.w": B, "model.w": B})
    saying = ["ambiguous", "`ema.`", "`model.`"]
    tidemill.refuses("run", returning({"w": "2xf32"}), *weights, "--random", saying=saying)


@pytest.mark.parametrize(
    ("program", "file"),
    [
        (["0.w", "1.w"], ["0.w", "w"]),
        (["0.w", "1.w"], ["w"]),
        (["encoder.w"], ["decoder.w"]),
        (["w"], ["raw"]),
    ],
)
def test_never_binds_a_merely_similar_name(tidemill, program, file):
    model = returning(dict.fromkeys(program, "2xf32"))
    tidemill.refuses(
        "run", model, *saved(dict.fromkeys(file, B)), saying=[f"{program[-1]} (f32[2]) is missing"]
    )


def test_check_lists_every_mismatch_from_headers_alone(tidemill):
    """The file is sparse, and reading its terabyte would take hours."""
    size = 2**39
    model = returning({f"p.{key}": f"{size if key == 'a' else 2}xf16" for key in "abcd"})
    write_sparse({"a": ("BF16", [size]), "b": ("I16", [2]), "c": ("F16", [3])})
    lines = tidemill("check", model, "--weights=huge", status=1).stderr.splitlines()
    assert lines == [
        "note: the weights of scope model were found without the prefix `p.`",
        "note: converting bf16 to f16: a",
        "model.mlir:3: weight model::p.b: it is i16[2] in huge, but the program takes f16[2]",
        "model.mlir:4: weight model::p.c: it is f16[3] in huge, but the program takes f16[2]",
        "model.mlir:5: weight model::p.d (f16[2]) is missing",
    ]


@pytest.mark.parametrize("declared", TYPES)
def test_converts_floats_as_numpy_does(tidemill, declared):
    values = np.random.default_rng(0).normal(size=300) * np.geomspace(1e-9, 50, 300)
    tensors = {name: np.append(values, np.nan).astype(np.float32).astype(t) for name, t in TYPES.items()}
    model = returning(dict.fromkeys(TYPES, f"301x{declared}"))
    assert f"to {declared}" in tidemill("run", model, *saved(tensors), "--outputs=out").stderr
    for i, tensor in enumerate(tensors.values()):
        expected = tensor.astype(np.float32).astype(TYPES[declared]).astype(np.float32)
        np.testing.assert_array_equal(load("out")[f"result{i}"], expected)


@pytest.mark.parametrize(
    ("stored", "declared", "fitting", "overflowing"),
    [
        ("bf16", "f16", [65280, -np.inf, np.nan], -65536),
        ("f32", "f16", [65519.99, np.inf], 65520),
        ("f32", "bf16", [3.39e38], 3.4e38),
        ("f64", "f32", [3.4e38], 1e39),
        ("f16", "f8E4M3FN", [464], 464.25),
        ("f16", "f8E4M3FN", [np.nan], np.inf),
        ("f8E4M3FN", "f8E4M3FNUZ", [240], 256),
    ],
)
def test_overflow_is_an_error(tidemill, stored, declared, fitting, overflowing):
    values = np.zeros(2**20 + 9, TYPES[stored])
    values[: len(fitting)] = fitting
    arguments = [returning({"w": f"{values.size}x{declared}"}), "--outputs=out"]
    tidemill("run", *arguments, *saved({"w": values}))
    values[-2] = overflowing
    saying = [f"model.mlir:2: weight model::w: element {values.size - 2} is", f"overflows the {declared}"]
    tidemill.refuses("run", *arguments, *saved({"w": values}), saying=saying)


@pytest.mark.parametrize("rows", [1, 64])
def test_a_product_converts_with_no_copy(tidemill, rows):
    n = 4096
    text = PAIR.read_text().replace("f32", "f16").replace("2x3", f"{n}x{n}").replace("<2x", f"<{n}x")
    for old, new in {"[2,3]": [n, n], "[2],f": f"[{n}],f", "[?,3]": [rows, n], "[?,2]": [rows, n]}.items():
        text = text.replace(old, str(new))
    Path("model.mlir").write_text(text)
    random = np.random.default_rng(0)
    w = np.tile(random.normal(size=(64, n)) / 64, (64, 1)).astype(ml_dtypes.bfloat16)
    np.save("x.npy", random.normal(size=(rows, n)).astype(np.float16))
    peaks = []
    for stored in w.astype(np.float16), w:
        arguments = [*saved({"w:qs": stored, "b": np.ones(n, np.float16)}), f"--outputs={stored.dtype}"]
        done = tidemill(
            "bench", "model.mlir", "--function=linear", "--input=@x.npy", *arguments, "--repeat=1", "--json"
        )
        peaks.append(json.loads(done.stdout)["peak_private_mb"])
    assert Path("float16").read_bytes() == Path("bfloat16").read_bytes()
    assert peaks[1] - peaks[0] < w.nbytes / 2e6


@pytest.mark.parametrize(
    "write",
    [
        write_irpa,
        lambda: write_typed_irpa(dtype="float16", shape=[2, 3]),
        lambda: write_gguf({"w:qs": (W, None), "b": (B.astype(np.float16), None)}),
        lambda: write_gguf({"w:qs": (W, gguf.GGMLQuantizationType.BF16), "b": (B, None)}, alignment=256),
        write_shards,
        lambda: write_shards() + "/model.safetensors.index.json",
    ],
    ids=["irpa", "typed irpa", "gguf", "aligned gguf", "folder", "index"],
)
def test_formats(tidemill, write):
    done = tidemill("run", *LINEAR, f"--weights=model={write()}")
    assert done.stdout == ANSWER
    assert "never read" not in done.stderr


def test_irpa_splats(tidemill):
    tool("iree-create-parameters", "--splat=w:qs=2x3xf32=0.5", "--data=b=2xf32", "--output=w.irpa")
    assert "[[3 3]]" in tidemill("run", *LINEAR, "--weights=w.irpa").stdout
    assert "[[0 0]]" in tidemill("run", *LINEAR, "--weights", write_irpa("--strip")).stdout


def test_irpa_chain(tidemill):
    tool("iree-create-parameters", "--splat=b=2xf32=7", "--output=first.irpa")
    chain = bytearray(Path("first.irpa").read_bytes())
    struct.pack_into("<Q", chain, 16, len(chain))
    Path("chain").write_bytes(chain + Path(write_irpa()).read_bytes())
    assert "[[2 16.5]]" in tidemill("run", *LINEAR, "--weights=chain").stdout


def test_irpa_mismatches(tidemill):
    tool("iree-create-parameters", "--data=w:qs=6xf16", "--data=b=8xi8", "--output=w.irpa")
    tidemill.refuses(
        "check", PAIR, "--weights=w.irpa", saying=["it is 12 bytes", "f32[2,3], which is 24 bytes"]
    )
    for shape, phrase in ([3, 2], "it is f16[3,2]"), ([9], "has 12 bytes"), ("wide", "metadata is damaged"):
        tidemill.refuses(
            "check", PAIR, "--weights", write_typed_irpa(dtype="float16", shape=shape), saying=[phrase]
        )


@pytest.mark.parametrize("kind", ["Q4_0", "Q5_1", "Q8_0", "TQ2_0", "MXFP4"])
def test_gguf_blocks_are_bytes(tidemill, kind):
    values = np.random.default_rng(0).normal(size=(2, 256)).astype(np.float32)
    file = write_gguf({"w": (values, gguf.GGMLQuantizationType[kind])})
    blocks = gguf.GGUFReader(file).tensors[0].data.view(np.int8)
    tidemill("run", returning({"w": f"2x{blocks.shape[1]}xi8"}), "--weights", file, "--outputs=out")
    assert load("out")["result0"] == blocks.tolist()
    tidemill.refuses(
        "check", returning({"w": "2x256xf32"}), "--weights", file, saying=[f"it is {kind} blocks"]
    )


@pytest.mark.parametrize("write", [write_irpa, lambda: write_gguf({"w:qs": (W, None), "b": (B, None)})])
def test_files_cut_short(tidemill, write):
    contents = Path(write()).read_bytes()
    for length in range(5, contents.index(B.tobytes()) + B.nbytes, 23):
        Path("cut").write_bytes(contents[:length])
        tidemill.refuses("run", *LINEAR, "--weights=cut", saying=["cut: the file is truncated"])


@pytest.mark.parametrize(
    ("shard", "phrase"),
    [("three.safetensors", "three.safetensors: cannot open"), ("../w", "beside the index")],
)
def test_bad_shards(tidemill, shard, phrase):
    tidemill.refuses("run", *LINEAR, "--weights", write_shards(b=shard), saying=[phrase])


def test_a_folder_must_be_unambiguous_and_is_never_replaced(tidemill):
    arguments = [*LINEAR, "--weights", write_shards()]
    tidemill.refuses(
        "run", *arguments, "--outputs=download/two.safetensors", saying=["that is read"], status=2
    )
    Path("download/model.safetensors.index.json").unlink()
    tidemill.refuses("run", *arguments, saying=["one.safetensors, two.safetensors"])


@pytest.mark.heavy
def test_files_from_pytorch_libraries(tidemill):
    import torch
    from huggingface_hub import save_torch_state_dict
    from iree.turbine.aot import ParameterArchiveBuilder

    tensors = {"w:qs": torch.tensor(W).bfloat16(), "b": torch.tensor(B)}
    builder = ParameterArchiveBuilder()
    for key, tensor in tensors.items():
        builder.add_tensor(key, tensor)
    builder.save("w.irpa")
    Path("shards").mkdir()
    save_torch_state_dict(tensors, "shards", max_shard_size=12)
    assert len(list(Path("shards").iterdir())) == 3
    for weights in "w.irpa", "shards":
        assert tidemill("run", *LINEAR, "--weights", weights).stdout == ANSWER
    torch.save(tensors, "w.pt")
    tidemill.refuses("run", *LINEAR, "--weights=w.pt", saying=["PyTorch checkpoint"])


@needs_shared
@pytest.mark.heavy
def test_flux_takes_its_download(tidemill):
    """The download's header, over a sparse file: bf16, and with no `sampler.` before the names."""
    program = SHARED / "programs/flux-sampler.mlir"
    weights = json.loads(tidemill("inspect", program, "--json").stdout)["functions"][0]["weights"]
    sparse = write_sparse({w["key"].removeprefix("sampler."): ("BF16", w["shape"]) for w in weights})
    remarks = tidemill("check", program, "--weights", sparse).stderr
    assert "without the prefix `sampler.`" in remarks
    assert re.search(rf"converting bf16 to f16: .* and {len(weights) - 3} more", remarks)
