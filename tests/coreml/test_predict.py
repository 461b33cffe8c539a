"""`predict` and `make_state` in Python."""

import json
from pathlib import Path

import numpy as np
import pytest
import small_models
from tidemill import Error, load

pytestmark = pytest.mark.usefixtures("empty_folder")


def test_arrays_are_converted_and_defaults_filled():
    model = load(small_models.optional_sum())
    (y,) = model.predict({"x": np.array([1.0, 2.0])}).values()
    assert (y.dtype, y.tolist()) == (np.float32, [3.5, 4.5])
    batch = model.predict([{"x": [1, 2], "extra": [1, 1]}, {"x": [0, 0]}])
    assert [each["y"].tolist() for each in batch] == [[2, 3], [2.5, 2.5]]
    with pytest.raises(KeyError, match="no input named z"):
        model.predict({"z": [1, 2]})
    with pytest.raises(Error, match="input x is missing"):
        model.predict({})
    with pytest.raises(TypeError, match="takes a dict"):
        model.predict(np.zeros(2))


def test_states_are_independent():
    model = load(small_models.positive_total())
    first, second = model.make_state(), model.make_state()
    for _ in range(3):
        y = model.predict({"x": [1, 2]}, first)["y"]
    assert (y.dtype, y.tolist()) == (np.float32, [3, 6])
    assert second.read_state("total").tolist() == [0, 0]
    second.write_state("total", first.read_state("total") * 10)
    assert model.predict({"x": [1, 1]}, state=second)["y"].tolist() == [31, 61]
    assert first.read_state("total").tolist() == [3, 6]
    with pytest.raises(Error, match="make_state"):
        model.predict({"x": [1, 2]})
    with pytest.raises(ValueError, match="shape"):
        first.write_state("total", np.zeros(3))


@pytest.mark.parametrize(
    ("colors", "given", "made"),
    [("BGR", "RGB", "RGBA"), ("GRAYSCALE", "L", "L"), ("GRAYSCALE_FLOAT16", "F", "F")],
)
def test_images_are_pil_images(colors, given, made):
    model = load(small_models.brighten(colors))
    image = small_models.picture(given)
    result = model.predict({"x": image})["y"]
    assert result.mode == made
    expected = 2 * np.asarray(image) if given == "F" else small_models.brightened(image, colors)
    assert np.array_equal(result.convert(given), expected)
    with pytest.raises(TypeError, match=f"mode {given}"):
        model.predict({"x": image.convert("CMYK")})


@pytest.mark.parametrize("labels", [["cat", "dog", "eel"], [30, -20, 10]])
def test_a_classifier_gives_labels(labels):
    assert load(small_models.classifier(labels)).predict({"x": np.log([[1, 5, 2]])}) == {
        "classLabel": labels[1],
        "classLabel_probs": pytest.approx(dict(zip(labels, [1 / 8, 5 / 8, 2 / 8], strict=True))),
    }


@pytest.mark.parametrize("labels", [["cat", 'a "big" dog', "émeu"], [10, -7, 3]])
@pytest.mark.parametrize(("version", "scalar"), [("1.0", "tensor<{}, []>"), ("1.3", "{}")])
def test_a_compiled_classifier_gives_what_its_package_does(tidemill, version, scalar, labels):
    label, double, integer = map(
        scalar.format, ("string" if labels[0] == "cat" else "int64", "fp64", "int32")
    )
    classes = f"list<{label}, 3>"
    Path("classifier.mlmodelc").mkdir()
    Path("classifier.mlmodelc/model.mil").write_text(
        f"""program({version}) {{ func main<ios16>(tensor<fp32, [1, 3]> x) {{
          tensor<fp32, [1, 3]> p = softmax(axis = {integer}(-1), x = x);
          {classes} classes = const()[val = {classes}({json.dumps(labels, ensure_ascii=False)})];
          {label} classLabel, dict<{label}, {double}> classLabel_probs =
            classify(classes = classes, probabilities = p);
        }} -> (classLabel, classLabel_probs); }}"""
    )
    outputs = [{"name": "classLabel", "type": "String"}, {"name": "classLabel_probs", "type": "Dictionary"}]
    Path("classifier.mlmodelc/metadata.json").write_text(json.dumps([{"outputSchema": outputs}]))
    features = {"x": np.log([[1, 5, 2]])}
    assert load("classifier.mlmodelc").predict(features) == load(small_models.classifier(labels)).predict(
        features
    )
    assert f"classLabel: {labels[1]}\n" in tidemill("run", "classifier.mlmodelc", "--input", "0 2 1").stdout
