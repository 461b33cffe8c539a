"""The module on a GPU. test_device_option.py runs these where the stand-in is the driver."""

import ctypes
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import tidemill
from harness import DIGITS, PAIR, ROOT, f32
from nvidia import STAND_IN

sys.path.append(str(ROOT / "tests/generation"))
pytestmark = [pytest.mark.usefixtures("empty_folder"), pytest.mark.filterwarnings("ignore::tidemill.Remark")]

WEIGHTS = {"w:qs": f32([1, 0, 0], [1, 1, 1]), "b": f32(10, 20)}


def count(what):
    counter = ctypes.CDLL(str(STAND_IN / "libcuda.so.1")).stand_in_count
    counter.restype = ctypes.c_int64
    return counter(what.encode())


class Foreign:
    """Another library's array on the GPU."""

    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


def test_arrays_on_the_host_go_there_and_back():
    model = tidemill.load(DIGITS / "model.mlir", DIGITS / "weights.safetensors", device="cuda")
    images = tidemill.read_tensors(DIGITS / "images.safetensors")["arg0"]
    expected = tidemill.read_tensors(DIGITS / "expected.safetensors")["result0"]
    for each in (model, pickle.loads(pickle.dumps(model))):
        before = count("kernels run")
        np.testing.assert_allclose(each(images[:3]), expected[:3], atol=1e-6)
        assert count("kernels run") > before


def test_arrays_on_the_gpu_stay_there():
    linear = tidemill.load(PAIR, WEIGHTS, device="cuda:1")["linear"]
    x = tidemill.GpuArray(f32([1, 2, 3]), gpu=1)
    linear(x)
    moved = count("uploaded bytes"), count("downloaded bytes")
    y = linear(Foreign(x))
    assert (count("uploaded bytes"), count("downloaded bytes")) == moved
    assert (y.shape, y.dtype, y.__dlpack_device__()) == ((1, 2), np.float32, (2, 1))
    assert y.numpy().tolist() == [[11, 26]]
    waits, full_waits = count("cuStreamWaitEvent"), count("cuCtxSynchronize")
    y.__dlpack__(stream=1)
    lent = y.__dlpack__(stream=0x1000)
    assert (count("cuStreamWaitEvent"), count("cuCtxSynchronize")) == (waits + 1, full_waits)
    del lent
    assert count("cuCtxSynchronize") == full_waits + 1


@pytest.mark.parametrize(("device", "name"), [("cpu", "the processor"), ("cuda:1", "device 1")])
def test_an_array_on_another_device_is_refused(device, name):
    linear = tidemill.load(PAIR, WEIGHTS, device=device)["linear"]
    with pytest.raises(tidemill.Error, match=f"input arg0 is on CUDA device 0, but .* compiled for {name}"):
        linear(tidemill.GpuArray(f32([1, 2, 3])))


def test_weights_may_come_from_the_gpu():
    weights = {key: tidemill.GpuArray(value) for key, value in WEIGHTS.items()}
    assert tidemill.load(PAIR, weights)["linear"](f32([1, 2, 3])).tolist() == [[11, 26]]


def test_a_generators_cache_stays_there():
    from checksum_model import TABLE, continuation, write_program

    generator = tidemill.Generator(
        tidemill.load(write_program(), {"table": TABLE}, device="cuda"), max_pages=6
    )
    prompts = [[1], [5, 2, 7, 1, 3], [4, 4, 9], [2, 8]]
    assert [tokens for tokens, _ in generator.generate(prompts, max_new_tokens=6)] == [
        continuation(prompt, 6) for prompt in prompts
    ]
    assert count("cuGraphLaunch") > 0


def test_a_core_ml_state_stays_there():
    Path("total.mil").write_text("""program(1.3) {
        func main<ios18>(tensor<fp16, [2]> x, state<tensor<fp16, [2]>> total) {
            tensor<fp16, [2]> before = read_state(input = total);
            tensor<fp16, [2]> y = add(x = before, y = x);
            write_state(data = y, input = total);
        } -> (y);
    }""")
    model = tidemill.load("total.mil", device="cuda")
    state = model.make_state()
    state.write_state("total", [10, 20])
    model.predict({"x": [1, 2]}, state)
    before = count("cuMemcpyHtoDAsync_v2")
    assert model.predict({"x": [1, 2]}, state)["y"].tolist() == [12, 24]
    assert count("cuMemcpyHtoDAsync_v2") == before + 1
    assert state.read_state("total").tolist() == [12, 24]


def test_nothing_was_refused():
    assert count("faults") == 0
