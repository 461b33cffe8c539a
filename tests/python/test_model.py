"""Loading, weights, signatures and errors."""

import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tidemill
from harness import BINARY, DIGITS, PAIR, SHARED, compiled_folder, f32, needs_shared, run, save
from programs import LINEAR_WEIGHTS, pair

pytestmark = pytest.mark.usefixtures("empty_folder")

X = f32([1, 2, 3])


def test_gives_pytorchs_answers_at_any_batch_size():
    model = tidemill.load(DIGITS / "model.mlir", weights=str(DIGITS / "weights.safetensors"))
    images = tidemill.read_tensors(DIGITS / "images.safetensors")["arg0"]
    expected = tidemill.read_tensors(DIGITS / "expected.safetensors")["result0"]
    for count in (16, 1, 5):
        np.testing.assert_allclose(model(images[:count]), expected[:count], atol=1e-6)


def test_describes_itself():
    model = tidemill.load(PAIR)
    assert (model.format, model.functions, list(model)) == (
        "Torch-MLIR",
        ["linear", "take"],
        ["linear", "take"],
    )
    assert model["take"] is model["take"]
    linear = model["linear"].signature
    (x,), (size,) = linear.inputs, linear.sizes
    assert (x.name, x.dtype, x.shape, x.overwritten) == ("arg0", np.float32, (size.name, 3), False)
    assert x.typical_shape == (size.typical, 3)
    assert linear.results[0].shape == (size.name, 2)
    assert {(w.scope, w.key, w.shape) for w in linear.weights} == {
        ("model", "w:qs", (2, 3)),
        ("model", "b", (2,)),
    }
    assert str(model["take"].signature) == "(arg0: overwritten f32[4], arg1: i64[2]) -> (result0: f32[2])"
    assert tidemill.__version__ in run(BINARY, "--version").stdout


def test_takes_inputs_by_name():
    take = tidemill.load(PAIR)["take"]
    assert take(f32(1, 2, 3, 4), arg1=[3, 0]).tolist() == [4, 1]
    shares = []
    results = take.run({"arg1": [1, 1], "arg0": f32(1, 2, 3, 4)}, progress=shares.append)
    assert {name: value.tolist() for name, value in results.items()} == {"result0": [2, 2]}
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)
    for inputs, named, message in [
        ((X,), {}, "takes 2 inputs, but was given 1"),
        ((X,), {"arg0": X}, "arg0 twice"),
        ((), {"arg1": X}, "not given arg0"),
        ((X, X), {"arg2": X}, "no input named arg2"),
    ]:
        with pytest.raises(TypeError, match=message):
            take(*inputs, **named)


def test_weights_come_from_files_and_arrays():
    whole = save("whole.safetensors", LINEAR_WEIGHTS)
    bias = save("bias.safetensors", {"b": LINEAR_WEIGHTS["b"]})
    strided = {"w:qs": np.asfortranarray(LINEAR_WEIGHTS["w:qs"])}
    for weights in [
        whole,
        Path(whole),
        LINEAR_WEIGHTS,
        [bias, strided],
        {"model": whole},
        {"model": [strided, bias]},
    ]:
        assert pair(weights)["linear"](X).tolist() == [[11, 26]]
    with pytest.raises(tidemill.Error, match=r"weight model::b .* is missing"):
        pair({"other": whole})["linear"]
    with pytest.raises(TypeError, match="not from a ndarray"):
        pair(X)


def test_a_core_ml_folder_holds_its_own_weights():
    assert tidemill.load(compiled_folder(f32(10, 20)))(x=f32(1, 2)).tolist() == [11, 22]


def test_makes_up_what_is_missing_only_if_asked():
    with pytest.raises(tidemill.Error, match=r"pair\.mlir:\d+: weight model::w:qs"):
        pair(None)["linear"](X)
    linear = pair(None, random=True)["linear"]
    assert np.isfinite(linear(*linear.random_inputs())).all()
    cache = f32(1, 2, 3, 4)
    given, indices = tidemill.load(PAIR)["take"].random_inputs(arg0=cache)
    assert given is cache
    assert set(indices.tolist()) <= {0, 1, 2, 3}


def test_errors_name_the_source_line():
    with pytest.raises(tidemill.Error, match=r"pair\.mlir:16: .*index 9 is out of range"):
        tidemill.load(PAIR)["take"](f32(1, 2, 3, 4), [0, 9])
    Path("odd.mlir").write_bytes(
        PAIR.read_bytes().replace(b"aten.neg", b"aten.odd").replace(b'"b"', b'"\xff"')
    )
    with pytest.raises(tidemill.Error, match=r"odd\.mlir:17: .*torch\.aten\.odd"):
        tidemill.load("odd.mlir")["take"]
    with pytest.raises(tidemill.Error, match=r"weight model::\\xff"):
        tidemill.load("odd.mlir", LINEAR_WEIGHTS)["linear"]
    assert any("odd.mlir:17" in line for line in tidemill.check("odd.mlir").problems)
    assert tidemill.check(PAIR, LINEAR_WEIGHTS).problems == []


@pytest.mark.parametrize(
    ("action", "kind", "message"),
    [
        (lambda: tidemill.load("absent.mlir"), tidemill.Error, "absent.mlir"),
        (lambda: pair("absent.safetensors"), tidemill.Error, "absent.safetensors"),
        (lambda: pair()["other"], tidemill.Error, "only linear, take"),
        (lambda: pair()(X), tidemill.Error, "name one of its functions"),
        (lambda: pair(precision="best"), ValueError, "wide, exact, default, fast"),
        (lambda: pair(threads=-1)["take"], tidemill.Error, "-1 threads"),
        (lambda: pair({"b": None}), tidemill.Error, "weight b: this NoneType"),
    ],
)
def test_refuses(action, kind, message):
    with pytest.raises(kind, match=message) as caught:
        action()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_remarks_on_weights_that_are_never_read():
    with pytest.warns(tidemill.Remark, match="never read: extra") as caught:
        pair(LINEAR_WEIGHTS | {"extra": X})["linear"]
    assert caught[0].filename == __file__


@needs_shared
def test_remarks_on_repairs_unless_strict():
    program = SHARED / "programs/llama-8b-fp8.mlir"
    with pytest.warns(tidemill.Remark, match=r"llama-8b-fp8\.mlir:\d+"):
        tidemill.load(program)["decode_bs4"]
    with pytest.raises(tidemill.Error, match="strict"):
        tidemill.load(program, strict=True)["decode_bs4"]


def test_the_kernel_cache_can_be_turned_off(monkeypatch, empty_folder):
    monkeypatch.setenv("XDG_CACHE_HOME", str(empty_folder))
    pair(cache=False)["linear"]
    assert not list(empty_folder.iterdir())
    pair()["linear"]
    assert list(empty_folder.glob("tidemill/*"))


def test_writes_and_reads_safetensors():
    arrays = {"b": np.arange(6).reshape(2, 3).astype(ml_dtypes.bfloat16).T, "a": np.array(True)}
    tidemill.write_tensors("t.safetensors", arrays)
    read = tidemill.read_tensors("t.safetensors")
    assert {k: (v.dtype, v.tolist()) for k, v in read.items()} == {
        k: (v.dtype, v.tolist()) for k, v in arrays.items()
    }
    np.save("x.npy", X)
    with pytest.raises(tidemill.Error, match="no names"):
        tidemill.read_tensors("x.npy")
