"""What surrounds the ops: folders, functions, pipelines, kinds of input, state, images and labels."""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import small_models
from harness import SHIFT, compiled_folder, f32
from packages import ct, normal, run
from PIL import Image

SPECIFICATION = "Data/com.apple.CoreML/model.mlmodel"
WEIGHTS = "Data/com.apple.CoreML/weights/weight.bin"
ROW = np.ones((1, 16), np.float32)


def edit(package, change):
    file = Path(package, SPECIFICATION)
    specification = ct.proto.Model_pb2.Model.FromString(file.read_bytes())
    change(specification)
    file.write_bytes(specification.SerializeToString())


def test_a_package_or_its_specification_runs(tidemill):
    package = small_models.shift()
    for model in (package, f"{package}/{SPECIFICATION}"):
        assert run(tidemill, model, {"x": ROW})["y"].tolist() == [list(range(1, 17))]
    tidemill.refuses(
        "run", package, "--random", "--outputs", f"{package}/{SPECIFICATION}", saying=["is read"], status=2
    )


def test_several_functions_have_a_default(tidemill):
    parts = ct.utils.MultiFunctionDescriptor()
    parts.add_function(small_models.shift("once", 1), "main", "once")
    parts.add_function(small_models.shift("twice", 2), "main", "twice")
    parts.default_function_name = "twice"
    ct.utils.save_multifunction(parts, "both.mlpackage")
    assert run(tidemill, "both.mlpackage", {"x": ROW})["y"][0, 3] == 7
    assert run(tidemill, "both.mlpackage", {"x": ROW}, "--function", "once")["y"][0, 3] == 4


def test_a_pipeline_passes_features_by_name(tidemill):
    stages = [small_models.shift("first", 1), small_models.shift("second", 2)]
    second = ct.models.MLModel(stages[1]).get_spec()
    ct.utils.rename_feature(second, "y", "z")
    ct.utils.rename_feature(second, "x", "y")
    weights = str(Path(stages[1], WEIGHTS).parent)
    ct.utils.make_pipeline(ct.models.MLModel(stages[0]), ct.models.MLModel(second, weights_dir=weights)).save(
        "all.mlpackage"
    )
    assert {name: x[0, 2] for name, x in run(tidemill, "all.mlpackage", {"x": ROW}).items()} == {"z": 7}

    edit("all.mlpackage", lambda model: model.pipeline.models[1].neuralNetwork.layers.add())
    tidemill.refuses("check", "all.mlpackage", saying=["model1", "NeuralNetwork"])


def test_a_compiled_pipeline_may_share_weights(tidemill):
    folder = compiled_folder(f32(1, 2, 3))
    (folder / "model.mil").unlink()
    text = """program(1.3) { func main<ios18>(tensor<fp32, [3]> IN) {
      tensor<fp32, [3]> OUT = mul(x = IN, y = tensor<fp32, [3]>(BLOBFILE(
        path = string("@model_path/../weights/weight.bin"), offset = uint64(64))));
    } -> (OUT); }"""
    for i, (given, made) in enumerate(["ab", "bc"]):
        (folder / f"model{i}").mkdir()
        (folder / f"model{i}/model.mil").write_text(text.replace("IN", given).replace("OUT", made))
    assert {name: x.tolist() for name, x in run(tidemill, folder, {"a": f32(1, 1, 2)}).items()} == {
        "c": [1, 4, 18]
    }
    tidemill.refuses("check", folder / "model0", saying=["outside the model's folder"])


@pytest.mark.parametrize(
    "shape", [(2, ct.RangeDim(3, 9, 4)), ct.EnumeratedShapes([(2, 3), (2, 4), (2, 9)], (2, 4))]
)
def test_flexible_shapes(tidemill, shape):
    package = small_models.row_sums(shape)
    (size,) = json.loads(tidemill("inspect", package, "--json").stdout)["functions"][0]["sizes"]
    assert (size["min"], size["typical"], size["max"]) == (3, 4, 9)
    assert run(tidemill, package, {"x": np.ones((2, 9), np.float32)})["y"].tolist() == [9, 9]
    tidemill.refuses("run", package, "--input", "2x10xf32", saying=["x", "9"])


def test_an_optional_input_has_its_default(tidemill):
    package = small_models.optional_sum()
    assert run(tidemill, package, {"x": f32(1, 2)})["y"].tolist() == [3.5, 4.5]
    assert run(tidemill, package, {"x": f32(1, 2), "extra": f32(5, 6)})["y"].tolist() == [6, 8]
    assert "random" not in tidemill("run", package, "--input", "x=1").stderr


def test_a_compiled_folder_describes_its_features(tidemill):
    folder = Path("described.mlmodelc")
    folder.mkdir()
    (folder / "model.mil").write_text(
        """program(1.3) { func main<ios18>(tensor<fp32, [2]> extra, tensor<fp32, [1, 3, 1, 2]> x) {
          tensor<fp32, [1, 3, 1, 2]> y = add(x = x, y = extra);
        } -> (y); }"""
    )
    (folder / "metadata.json").write_text(
        json.dumps([{"inputSchema": [{"name": "x", "type": "Image", "colorspace": "BGR"}]}])
    )
    description = ct.utils.load_spec(small_models.optional_sum()).description.SerializeToString()
    header = struct.pack("<28xQ7s32xQ", 7, b"generic", len(description))
    (folder / "coremldata.bin").write_bytes(header + description)
    Image.new("RGB", (2, 1), (10, 20, 30)).save("in.png")
    tidemill("run", folder, "--input", "x=@in.png", "--output", "y.npy")
    assert np.load("y.npy")[0, :, 0, 0].tolist() == [32.5, 22.5, 12.5]


def test_state_starts_at_zero_and_goes_on_from_a_file(tidemill):
    package = small_models.positive_total()
    x = np.float16([1, 2])
    first = run(tidemill, package, {"x": x})
    assert first["total"].tolist() == [1, 2]
    assert run(tidemill, package, {"x": x, "total": first["total"]})["y"].tolist() == [2, 4]
    assert run(tidemill, package, {"x": -x, "total": first["total"]})["total"].tolist() == [1, 2]


@pytest.mark.parametrize(("colors", "mode"), [("RGB", "RGB"), ("BGR", "RGB"), ("GRAYSCALE", "L")])
def test_images_come_from_and_go_to_files(tidemill, colors, mode):
    package = small_models.brighten(colors)
    image = small_models.picture(mode)
    image.convert("RGBA").save("in.png")
    tidemill("run", package, "--input", "@in.png", "--output", "out.png")
    assert np.array_equal(Image.open("out.png"), small_models.brightened(image, colors))

    image.save("in.jpg", quality=100, subsampling=0)
    tidemill("run", package, "--input", "@in.jpg", "--output", "out.jpg")
    assert abs(np.int32(Image.open("out.jpg").convert(mode)) - np.int32(Image.open("out.png"))).mean() < 3


def test_unfit_images_are_refused(tidemill):
    package = small_models.brighten("RGB")
    Image.new("RGB", (3, 3)).save("small.png")
    Path("cut.png").write_bytes(Path("small.png").read_bytes()[:40])
    tidemill.refuses("run", package, "--input", "@small.png", saying=["[1,3,3,3]", "[1,3,6,8]"])
    tidemill.refuses("run", package, "--input", "@cut.png", saying=["cut.png", "truncated"])
    whole = Path("small.png").read_bytes()
    length = whole.index(b"IDAT") - 4
    Path("vast.png").write_bytes(whole[:length] + (2**30).to_bytes(4, "big") + whole[length + 4 :])
    tidemill.refuses("run", package, "--input", "@vast.png", saying=["vast.png", "truncated"])
    Path("bad.png").write_bytes(whole.replace(b"IDATx", b"IDAT\0"))
    tidemill.refuses("run", package, "--input", "@bad.png", saying=["bad.png", "damaged"])
    tidemill.refuses("run", SHIFT, "--random", "--input", "@small.png", saying=["not an image"])
    tidemill.refuses("run", SHIFT, "--random", "--output", "out.png", saying=["no image"], status=2)


@pytest.mark.parametrize("labels", [["cat", "dog", "eel"], [30, -20, 10]])
def test_a_classifier_names_its_labels(tidemill, labels):
    package = small_models.classifier(labels)
    assert f"classLabel: {labels[1]}\n" in tidemill("run", package, "--input", "0 2 1").stdout
    results = run(tidemill, package, {"x": np.log(f32([1, 5, 2]))})
    assert results["classLabel"] == 1
    assert results["classLabel_probs"] == pytest.approx([1 / 8, 5 / 8, 2 / 8])


@pytest.mark.parametrize(
    ("kind", "name"), [("neuralNetwork", "NeuralNetwork"), ("treeEnsembleRegressor", "tree ensemble")]
)
def test_older_formats_are_named(tidemill, kind, name):
    specification = ct.proto.Model_pb2.Model(specificationVersion=4)
    getattr(specification, kind).SetInParent()
    Path("old.mlmodel").write_bytes(specification.SerializeToString())
    tidemill.refuses("run", "old.mlmodel", saying=[name, 'convert_to="mlprogram"'])


def test_nothing_outside_the_folder_is_read(tidemill):
    package = Path(small_models.shift())
    shutil.move(package / WEIGHTS, "moved.bin")
    (package / WEIGHTS).symlink_to(Path("moved.bin").absolute())
    tidemill.refuses("check", package, saying=["outside the model's folder"])

    # As a download cache stores it.
    shutil.move(package / SPECIFICATION, "moved.mlmodel")
    (package / SPECIFICATION).symlink_to(Path("moved.mlmodel").absolute())
    tidemill("check", package)

    def climb(model):
        for op in model.mlProgram.functions["main"].block_specializations["CoreML8"].operations:
            if "val" in op.attributes:
                op.attributes["val"].blobFileValue.fileName = "@model_path/../../../moved.bin"

    edit(package, climb)
    tidemill.refuses("check", package, saying=["outside the model's folder"])
    manifest = package / "Manifest.json"
    manifest.write_text(manifest.read_text().replace("com.apple.CoreML/model", "../../moved"))
    tidemill.refuses("check", package, saying=["Manifest.json", "outside the model's folder"])


def test_damaged_packages_are_refused(tidemill):
    package = Path(small_models.shift())
    whole = (package / SPECIFICATION).read_bytes()
    for length in range(0, len(whole), 37):
        (package / SPECIFICATION).write_bytes(whole[:length])
        tidemill.refuses("check", package, saying=["model.mlmodel"])
    for text in ("", "[]", '{"itemInfoEntries": {}, "rootModelIdentifier": "a"}'):
        (package / "Manifest.json").write_text(text)
        tidemill.refuses("check", package, saying=["Manifest.json"])


@pytest.mark.parametrize("rows", [1, pytest.param(40, marks=pytest.mark.heavy)])
def test_products_with_large_compressed_weights(tidemill, rows):
    package, weights = small_models.compressed_layers(rows)
    x = normal(rows, 512).astype(np.float16)
    results = run(tidemill, package, {"x": x})
    for name, weight in weights.items():
        expected = x.astype(np.float64) @ weight.astype(np.float64).T
        # A few roundings to fp16.
        assert np.linalg.norm(results[name] - expected) < 1e-3 * np.linalg.norm(expected)


def test_large_compressed_weights_stay_compressed(tidemill):
    def blob(type_name, *shape):
        place = 'path = string("@model_path/absent.bin"), offset = uint64(64)'
        return f"tensor<{type_name}, {list(shape)}>(BLOBFILE({place}))"

    size = 4096
    weights = [
        f"lut_to_dense(indices = {blob('uint2', size, size)}, lut = {blob('fp16', 1, 1, 4, 1)})",
        f"blockwise_shift_scale(data = {blob('int4', size, size)}, scale = {blob('fp16', size, 8)})",
        f"sparse_to_dense(mask = {blob('uint1', size, size)}, nonzero_data = {blob('fp16', size)})",
    ]
    row = f"tensor<fp16, [1, {size}]>"
    layers = "".join(
        f"tensor<fp16, [{size}, {size}]> w{i} = constexpr_{weight};"
        f"{row} x{i + 1} = linear(x = x{i}, weight = w{i});"
        for i, weight in enumerate(weights)
    )
    Path("large.mil").write_text(f"program(1.3) {{ func main<ios18>({row} x0) {{ {layers} }} -> (x3); }}")
    tidemill("check", "large.mil")
    figures = json.loads(tidemill("bench", "large.mil", "--random", "--repeat", "1", "--json").stdout)
    # The made-up weights take 7 bits an element, and any one of them would take 16 expanded.
    assert figures["peak_private_mb"] < (7 / 8 + 2) * size * size / 1e6
