"""Arrays of each library, type and layout, going in and out."""

import gc
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tidemill
from harness import f32, identity
from programs import negate_in_place, pair

pytestmark = pytest.mark.usefixtures("empty_folder")

TYPES = {
    "i1": "bool",
    "si8": "int8",
    "si16": "int16",
    "si32": "int32",
    "si64": "int64",
    "ui8": "uint8",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}

#: Each gives a view of shape [2, 3, 4] on an array of shape [4, 6, 8].
LAYOUTS = {
    "dense": lambda a: a.reshape(-1)[5:29].reshape(2, 3, 4),
    "corner": lambda a: a[:2, :3, :4],
    "steps": lambda a: a[::2, ::2, ::2],
    "backwards": lambda a: a[1::-1, :3, 7:3:-1],
    "transposed": lambda a: a.transpose(2, 1, 0)[:2, :3],
    "dense rows": lambda a: a.reshape(4, 12, 4)[::2, 1:4],
}


class Foreign:
    """An array of a library that offers only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def counting(dtype=np.float32):
    return np.arange(192).reshape(4, 6, 8).astype(dtype)


def test_every_type_goes_in_and_out_at_any_strides():
    model = tidemill.load(identity(*(f"[2,3,4],{name}" for name in TYPES)))
    assert [parameter.dtype.name for parameter in model.signature.inputs] == list(TYPES.values())
    for layout in LAYOUTS.values():
        inputs = [layout((counting() % 7).astype(dtype)) for dtype in TYPES.values()]
        for given, result in zip(inputs, model(*inputs), strict=True):
            assert type(result) is np.ndarray
            assert result.dtype == given.dtype
            assert result.tobytes() == given.tobytes()


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_an_overwritten_input_changes_in_place_and_nothing_around_it(wrap):
    negate = negate_in_place("2,3,4")
    for layout in LAYOUTS.values():
        whole, expected = counting(), counting()
        layout(expected)[...] *= -1
        assert negate(wrap(layout(whole))) is None
        np.testing.assert_array_equal(whole, expected)


def test_unusual_numpy_arrays_are_read():
    same = tidemill.load(identity("[?,?],f32"))
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    records = np.zeros((2, 3), [("flag", "u1"), ("value", "f4")])
    records["value"] = values
    unaligned = np.frombuffer(b"." + values.tobytes(), np.float32, offset=1).reshape(2, 3)
    for array in [records["value"], unaligned, values.astype(">f4"), np.broadcast_to(values[0], (5, 3))]:
        np.testing.assert_array_equal(same(array), array)
    np.testing.assert_array_equal(same(Foreign(unaligned)), values)
    np.testing.assert_array_equal(same(memoryview(values)), values)


def test_scalars_and_empty_arrays():
    scalar, empty = tidemill.load(identity("[],f32", "[0,3],si32"))(
        np.float32(2.5), np.zeros((0, 3), np.int32)
    )
    assert (scalar.shape, scalar.item(), empty.shape) == ((), 2.5, (0, 3))


def check_reads_without_a_copy(wrap):
    """The array is a terabyte of holes in a file, so that no copy would fit in memory."""
    size = 2**38
    whole, part = f"!torch.vtensor<[{size}],f32>", "!torch.vtensor<[],f32>"
    Path("last.mlir").write_text(f"""
        func.func @main(%x: {whole}) -> {part} {{
          %int0 = torch.constant.int 0
          %last = torch.constant.int -1
          %y = torch.aten.select.int %x, %int0, %last : {whole}, !torch.int, !torch.int -> {part}
          return %y : {part}
        }}""")
    x = np.memmap("holes", np.float32, "w+", shape=size)
    Path("holes").unlink()
    x[-1] = 7
    assert tidemill.load("last.mlir")(wrap(x)).item() == 7


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_dense_inputs_are_not_copied(wrap):
    check_reads_without_a_copy(wrap)


def test_results_are_not_copied():
    result = tidemill.load(identity("[2],f32"))(f32(1, 2))
    assert type(result.base) is tidemill._core.Storage
    assert result.flags.writeable
    assert np.shares_memory(np.from_dlpack(result), result)


def test_results_outlive_later_calls_and_the_model():
    same = tidemill.load(identity("[2],f32"))
    results = [same(f32(i, i)) for i in range(5)]
    del same
    gc.collect()
    assert [result.tolist() for result in results] == [[i, i] for i in range(5)]


def test_inputs_are_let_go_and_weights_are_kept():
    weight, x = f32([1, 0, 0], [1, 1, 1]), f32([1, 2, 3])
    weight_lives, x_lives = weakref.ref(weight), weakref.ref(x)
    linear = pair({"w:qs": weight, "b": f32(10, 20)})["linear"]
    del weight
    assert linear(x).tolist() == [[11, 26]]
    del x
    assert (weight_lives() is not None, x_lives()) == (True, None)
    del linear
    assert weight_lives() is None


def test_python_numbers_take_the_declared_type():
    model = tidemill.load(identity("[2],si32", "[],bf16", "[2],i1"))
    integers, number, flags = model([1, 2], 1.5, (True, False))
    assert (integers.dtype, number.dtype, flags.dtype) == (np.int32, ml_dtypes.bfloat16, np.bool_)
    assert (integers.tolist(), number.item(), flags.tolist()) == ([1, 2], 1.5, [True, False])


@pytest.mark.parametrize(
    ("declared", "value", "message"),
    [
        ("[1],si32", [1.5], "int32 cannot hold 1.5"),
        ("[1],si32", [2**40], f"int32 cannot hold {2**40}"),
        ("[1],f16", [1e6], "float16 cannot hold 1000000.0"),
        ("[1],f32", [1j], "numbers of type float32"),
        ("[1],f32", None, "not this NoneType"),
        ("[1],f32", "1", "not this str"),
        ("[2,1],f32", [[1], [1, 2]], "inhomogeneous"),
        ("[1],f32", np.zeros(1), r"is f64\[1\], but the program takes f32\[1\]"),
        ("[1],f32", np.array(["a"]), "its element type, <U1, is not supported"),
        ("[1],si64", Foreign(np.zeros(1, np.uint64)), "DLPack code 1, 64 bits"),
        ("[1],f32", Foreign(None), "Foreign cannot be read as an array"),
    ],
)
def test_refuses_what_does_not_fit(declared, value, message):
    with pytest.raises(tidemill.Error, match=f"input arg0.*{message}"):
        tidemill.load(identity(declared))(value)


def test_refuses_to_overwrite_what_cannot_be():
    negate = negate_in_place("2")
    frozen = np.frombuffer(f32(1, 2).tobytes(), np.float32)
    for value, message in [
        (frozen, "read-only"),
        (Foreign(frozen), "read-only"),
        ([1.0, 2.0], "must be an array"),
        (np.lib.stride_tricks.as_strided(f32(1), (2,), (0,)), "share memory"),
    ]:
        with pytest.raises(tidemill.Error, match=f"input arg0 is updated in place.*{message}"):
            negate(value)
    assert frozen.tolist() == [1, 2]


@pytest.mark.heavy
class TestPyTorch:
    @pytest.fixture
    def torch(self):
        import torch

        return torch

    def test_every_type_goes_in_and_out(self, torch):
        model = tidemill.load(identity(*(f"[3,2],{name}" for name in TYPES)))
        inputs = [torch.arange(6).reshape(2, 3).to(getattr(torch, dtype)).T for dtype in TYPES.values()]
        for given, result in zip(inputs, model(*inputs), strict=True):
            assert type(result) is torch.Tensor
            assert (result.dtype, result.tolist()) == (given.dtype, given.tolist())

    def test_dense_inputs_are_not_copied(self, torch):
        check_reads_without_a_copy(torch.from_numpy)

    def test_updates_in_place(self, torch):
        whole = torch.ones(3, 2)
        negate_in_place("3")(whole[:, 1])
        assert whole.tolist() == [[1, -1]] * 3

    def test_takes_parameters_and_mixes_with_numpy(self, torch):
        layer = torch.nn.Linear(3, 2)
        linear = pair({"w:qs": layer.weight, "b": layer.bias})["linear"]
        x = torch.randn(5, 3, requires_grad=True)
        torch.testing.assert_close(linear(x), layer(x).detach())
        assert isinstance(pair(None)["take"](f32(1, 2, 3, 4), torch.tensor([0, 1])), torch.Tensor)

    def test_applies_a_pending_conjugation_or_negation(self, torch):
        z = torch.tensor([1 + 2j]).conj()
        conjugate, negative = tidemill.load(identity("[1],complex<f32>", "[1],f32"))(z, z.imag)
        assert (conjugate.item(), negative.item()) == (1 - 2j, -2)

    def test_refuses_tensors_without_plain_memory(self, torch):
        same = tidemill.load(identity("[2],f32"))
        for tensor in [torch.ones(2, device="meta"), torch.ones(2).to_sparse()]:
            with pytest.raises(tidemill.Error, match="input arg0"):
                same(tensor)
