"""Programs that can only be compiled for the types and sizes of each call."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from test_programs import program
from tidemill import Error, load

pytestmark = pytest.mark.usefixtures("empty_folder")


def unranked():
    """As TorchScript leaves it. It doubles its first argument in place, and adds a weight to a copy."""
    return program(
        "(%x: T) -> (T, I)",
        """%g = util.global.load @w : tensor<f32>
        %w = torch_c.from_builtin_tensor %g : tensor<f32> -> V<[],f32>
        %0 = aten.mul_.Scalar %x, %i2 : T, I -> T
        %1 = aten.add.Tensor %x, %w, %i1 : T, V, I -> T
        %2 = aten.squeeze %1 : T -> T
        %rank = aten.dim %x : T -> I
        return %2, %rank : T, I""",
        'util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<f32>',
    )


def rank_from_a_size():
    """A single row loses its axis. No one graph serves both sides."""
    return program(
        "(%x: V<[?,2],f32>) -> V",
        """%n = aten.size.int %x, %i0 : V, I -> I
        %single = aten.eq.int %n, %i1 : I, I -> B
        %r = prim.If %single -> (V) {
          %y = aten.select.int %x, %i0, %i0 : V, I, I -> V
          prim.If.yield %y : V
        } else {
          prim.If.yield %x : V
        }
        return %r : V""",
    )


def test_each_call_settles_the_rank_and_the_type():
    with pytest.warns(match="never read"):
        model = load(unranked(), {"w": np.float32(0.5), "other": np.float32(0)})
    assert "no rank" in model.signature.why_per_call
    assert model.signature.inputs[0].open_type == "!torch.tensor"

    def check(shape, dtype):
        x = np.ones(shape, dtype)
        y, rank = model(x)
        np.testing.assert_array_equal(y, np.full(shape, 2.5, dtype).squeeze(), strict=True)
        assert (rank, x.min()) == (len(shape), 2)

    # There are more than are kept, so some are compiled twice.
    shapes = [(), (3, 1), (1, 2, 2), *((n,) for n in range(1, 5))] * 2
    with ThreadPoolExecutor(3) as pool:
        for dtype in (np.float32, np.float64):
            list(pool.map(check, shapes, [dtype] * len(shapes)))
    strided = np.ones((2, 4), np.float32)
    assert list(model[""].run([strided[:, ::2]])) == ["result0", "result1"]
    assert strided[0].tolist() == [2, 1, 2, 1]


def test_the_command_takes_the_types_of_its_inputs(tidemill):
    model = unranked()
    done = tidemill("run", model, "--random", "--input=1x2xf64=1 2")
    assert "result0: f64[2]" in done.stdout
    assert "arg0: f64[1,2] [[2 4]]" in done.stdout
    assert "sizes of each call" in tidemill("check", model).stderr
    (function,) = json.loads(tidemill("inspect", model, "--json").stdout)["functions"]
    assert function["inputs"][0]["open_type"] == "!torch.tensor"
    tidemill.refuses("run", model, "--random", saying=["arg0 must be given"])
    tidemill.refuses("run", model, "--input=2xf32=1 2", saying=["weight model::w", "missing"])


def test_a_branch_on_a_size_may_change_the_rank(tidemill):
    model = pickle.loads(pickle.dumps(load(rank_from_a_size())))
    assert "prim.If" in model.signature.why_per_call
    assert model(np.float32([[1, 2]])).tolist() == [1, 2]
    assert model(np.float32([[1, 2], [3, 4]])).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(Error, match=r"model\.mlir:\d+: .* is f32\[1,3\], but is declared"):
        model(np.float32([[1, 2, 3]]))
    with pytest.raises(Error, match=r"is f64\[1,2\], but the program takes f32"):
        model(np.float64([[1, 2]]))
    assert "result0: f32[2,2]" in tidemill("run", "model.mlir", "--random").stdout


def test_a_list_may_be_as_long_as_a_size():
    model = program(
        "(%x: V<[?],f32>) -> V",
        """%parts = aten.unbind.int %x, %i0 : V, I -> !torch.list<vtensor>
        %last = aten.__getitem__.t %parts, %i-1 : !torch.list<vtensor>, I -> V
        return %last : V""",
    )
    assert [load(model)(np.arange(n, dtype=np.float32)) for n in (1, 5)] == [0, 4]


def test_a_program_that_fails_at_every_size_is_refused_at_once(tidemill):
    model = program("(%x: V<[?],f32>) -> V", "%0 = aten.mm %x, %x : V, V -> V\nreturn %0 : V")
    tidemill.refuses("check", model, saying=["torch.aten.mm", "expected rank 2"])
