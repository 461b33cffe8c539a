"""Files for the fuzzers to start from: the programs of the other tests, and what the real tools write."""

import contextlib
import gc
import json
import os
import struct
import sys
import tarfile
import tempfile
import wave
from pathlib import Path

import numpy as np
from harness import BINARY, ROOT, compiled_folder, run

TESTS = ROOT / "tests"
sys.path += [str(TESTS / folder) for folder in ("cli", "coreml", "linalg")]

#: Longer inputs are slower, and reach little that shorter ones do not.
MAX_BYTES = 6000
#: Of coremltools' cases, which are slow to build, every so-manyth is taken.
MIL_CASE_STEP = 1
#: Each reader's function, which yields the contents of files or their paths.
MAKERS = {}


def reader(maker):
    MAKERS[maker.__name__] = maker
    return maker


def programs_of(test):
    Path(test).mkdir()
    run(
        BINARY.parent / "tests" / test,
        "--gtest_filter=-*Damage*:*Wrong*",
        env=os.environ | {"TIDEMILL_SEEDS": test},
    )
    return Path(test).iterdir()


@reader
def mlir():
    from linalg_cases import CASES

    yield from programs_of("mlir_test")
    yield from programs_of("operands_test")
    yield from TESTS.rglob("*.mlir")
    yield from (case.text() for case in CASES.values())
    with tarfile.open(TESTS / "pytorch/slice.tar.xz") as archive:
        yield from (archive.extractfile(member).read() for member in archive if member.name.endswith(".mlir"))


@reader
def mil():
    yield from programs_of("coreml_test")
    yield from TESTS.rglob("*.mil")


def specification(package):
    return next(Path(package).rglob("*.mlmodel")).read_bytes()


@reader
def mlmodel():
    import small_models as small
    from op_cases import FAMILIES
    from packages import ct, save_cases

    # coremltools collects garbage after each conversion, which would take most of the time.
    gc.freeze()
    for family in FAMILIES:
        for case in list(family())[::MIL_CASE_STEP]:
            yield specification(save_cases([case], case.opset, Path())[0])
    for shape in ct.Shape((2, ct.RangeDim(1, 9))), ct.EnumeratedShapes([(2, 3), (2, 5)]):
        yield specification(small.row_sums(shape))
    yield from map(specification, [small.optional_sum(), small.positive_total(), small.brighten("BGR")])
    yield from (specification(small.classifier(labels)) for labels in (["a", "b", "c"], [1, 2, 3]))


@reader
def folder():
    import small_models as small
    from packages import ct

    def joined(files):
        return b"".join(f"\n=== {name}\n".encode() + contents for name, contents in files.items())

    package = small.optional_sum()
    manifest = Path(package, "Manifest.json").read_bytes().replace(b"com.apple.CoreML/", b"")
    yield joined({"Manifest.json": manifest, "Data/model.mlmodel": specification(package)})

    text = b"""program(1.3) { func main<ios18>(tensor<fp32, [2]> extra, tensor<fp32, [1, 3, 1, 2]> x) {
      tensor<fp32, [1, 3, 1, 2]> y = add(x = x, y = extra);
    } -> (y); }"""
    image = {"type": "Image", "colorspace": "BGR"}
    schemas = {"inputSchema": [{"name": "x"} | image], "outputSchema": [{"name": "y"} | image]}
    description = ct.utils.load_spec(package).description.SerializeToString()
    data = struct.pack("<28xQ7s32xQ", 7, b"generic", len(description)) + description
    for metadata in schemas, {"defaultFunctionName": "main", "functions": [{"name": "main"} | schemas]}:
        yield joined(
            {"model.mil": text, "metadata.json": json.dumps([metadata]).encode(), "coremldata.bin": data}
        )


def arrays():
    for dtype in ["?", "i1", "u2", "i8", "f2", "f4", "f8", "c8"]:
        for shape in (), (0, 2), (2, 3):
            yield np.ones(shape, dtype)


@reader
def safetensors():
    from safetensors.numpy import save

    for array in arrays():
        yield save({"a": array, "b": np.ones(2, np.float32)}, {"format": "np"})


@reader
def npy():
    for i, array in enumerate(arrays()):
        with Path("array").open("wb") as file:
            np.lib.format.write_array(file, array.T, (1 + i // 3 % 3, 0))
            np.save(file, array.astype(array.dtype.newbyteorder()))
        yield Path("array")


def packed(archive):
    """IREE pads its archives to whole pages."""
    return Path(archive).read_bytes().rstrip(b"\0") + bytes(64)


@reader
def irpa():
    from test_weights import write_irpa, write_typed_irpa

    for options in [], ["--strip"], ["--splat=b"]:
        yield packed(write_irpa(*options))
    yield packed(write_typed_irpa(dtype="float16", shape=[2, 3]))


@reader
def gguf():
    from gguf import GGMLQuantizationType
    from test_weights import W, write_gguf

    yield Path(write_gguf({"w": (W, None), "h": (W.astype(np.float16), None)}))
    yield Path(write_gguf({"q": (np.ones((2, 32), np.float32), GGMLQuantizationType.Q8_0)}, alignment=8))


@reader
def shards():
    from test_weights import write_shards

    return Path(write_shards()).glob("*.json")


@reader
def blob():
    yield compiled_folder(np.ones(16, np.float32)) / "weights/weight.bin"


@reader
def wav():
    for channels, width in (1, 1), (2, 2), (3, 3), (2, 4):
        with wave.open("sound", "wb") as file:
            file.setparams((channels, width, 8000, 0, "NONE", ""))
            file.writeframes(bytes(range(72)))
        yield Path("sound")


@reader
def image():
    from PIL import Image

    for name, mode in ("a.png", "RGBA"), ("a.png", "L"), ("a.png", "P"), ("a.jpg", "RGB"), ("a.jpg", "L"):
        Image.linear_gradient("L").resize((5, 4)).convert(mode).save(name)
        yield Path(name)


@reader
def value():
    yield from ["2x2xi32=[1 2][3,-4]", "f32=-inf", "3xi1=true 0 1", "2xcf32=1 2 3 4", "2xx16=0102 a0ff"]
    yield from ["1xcf64=0000803f00000040", "0x2xbf16", "2xsi8=1", "2xi16=65535", "f8E4M3FN=1e9"]


@reader
def flags():
    yield '\ufeff# A comment\r\n--module="a b"\n--input=2xf32=1 2\n--task_topology_group_count=0\n--trace\n'
    yield "--module_file=a\n--entry_function=main\n--flagfile=file"


def write_seeds(name, destination):
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for i, seed in enumerate(MAKERS[name]()):
            contents = seed.read_bytes() if isinstance(seed, Path) else seed
            contents = contents.encode() if isinstance(contents, str) else contents
            if len(contents) <= MAX_BYTES:
                (destination / f"seed{i}").write_bytes(contents)
