"""Threads, signals, pickling, fork and exit."""

import multiprocessing
import os
import pickle
import queue
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, f32, python, save
from programs import LINEAR_WEIGHTS, matrix_power, pair

pytestmark = pytest.mark.usefixtures("empty_folder")

X = f32([1, 2, 3])
SIZE = 512


def rotation(count):
    """A model that moves each row `count` places along."""
    return matrix_power(np.roll(np.eye(SIZE, dtype=np.float32), 1, axis=1), count, threads=2)


def check_rotation(model, count, rows=SIZE):
    """Without `np.testing`, a lazy import: a fork during another thread's import hangs Python itself."""
    x = np.arange(rows * SIZE, dtype=np.float32).reshape(rows, SIZE)
    expected = np.roll(x, count, axis=1)
    model(x)
    assert np.array_equal(x, expected)


def thread_count():
    return len(list(Path("/proc/self/task").iterdir()))


def in_child(work):
    """Whether `work` succeeds in a forked process."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    return child.exitcode == 0


def in_new_interpreter(scenario):
    """So that no thread of another test is alive."""
    python(
        "-c",
        f"import sys; sys.path[:0] = sys.argv[1:]; from test_processes import *; {scenario.__name__}()",
        ROOT / "tests",
        ROOT / "tests/python",
    )


def test_another_thread_runs_during_a_call_and_ctrl_c_ends_it():
    model = rotation(200)
    x = np.tile(np.arange(SIZE, dtype=np.float32), (32768, 1))
    # Its `put` is not Python code, so that no signal handler runs there.
    shares = queue.SimpleQueue()

    def press_ctrl_c():
        shares.get()
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        model[""].run([x], progress=shares.put)
    signal.signal(signal.SIGINT, previous)
    assert x[0].tolist() == list(range(SIZE)), "the call ran to its end"
    check_rotation(model, 200, rows=16)


def test_an_exception_from_the_progress_callback_ends_the_call():
    model = rotation(3)
    with pytest.raises(ZeroDivisionError):
        model[""].run([np.ones((SIZE, SIZE), np.float32)], progress=lambda _: 1 / 0)
    check_rotation(model, 3)


def test_a_callback_may_call_only_other_functions():
    first, second, seen = pair()["linear"], pair()["linear"], []
    first.run([X], progress=lambda _: seen.append(second(X).tolist()))
    assert seen[0] == [[11, 26]]
    with pytest.raises(RuntimeError, match="already running"):
        first.run([X], progress=lambda _: first(X))


def test_threads_share_models():
    models = [rotation(3), rotation(4)]
    fresh = pair()

    def work(i):
        check_rotation(models[i % 2], 3 + i % 2, rows=1 + 9 * i)
        assert fresh["linear"](X * i).tolist() == [[10 + i, 20 + 6 * i]]

    with ThreadPoolExecutor(6) as pool:
        assert len(list(pool.map(work, range(48)))) == 48


def test_pickles_with_its_weights_and_options(monkeypatch):
    from_file = pair(save("weights.safetensors", LINEAR_WEIGHTS), precision="exact")
    pickles = [pickle.dumps(item) for item in (from_file, pair(), pair()["linear"])]
    monkeypatch.chdir("/")
    first, second, function = map(pickle.loads, pickles)
    for linear in (first["linear"], second["linear"], function):
        assert linear(X).tolist() == [[11, 26]]
    assert pickle.dumps(first) == pickles[0]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_serves_a_process_pool(method):
    linear = pair()["linear"]
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.map(linear, [X * i for i in range(4)])
    assert [result.tolist() for result in results] == [[[10 + i, 20 + 6 * i]] for i in range(4)]


def fork_after_calls():
    model = rotation(3)

    def work():
        assert thread_count() == 1
        check_rotation(model, 3)
        assert thread_count() > 1, "the child has no pool of its own"
        assert in_child(lambda: check_rotation(rotation(2), 2))

    for _ in range(3):
        check_rotation(model, 3)
        assert in_child(work)


def fork_during_calls():
    model = rotation(3)
    done = threading.Event()

    def keep_calling():
        while not done.is_set():
            check_rotation(model, 3)

    def work():
        check_rotation(model, 3)
        check_rotation(rotation(2), 2)

    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(keep_calling) for _ in range(2)]
        outcomes = [in_child(work) for _ in range(5)]
        done.set()
    assert all(outcomes)
    assert [caller.result() for caller in callers] == [None, None]


def exit_during_calls():
    started = threading.Barrier(3)

    def keep_calling(model, rows):
        started.wait()
        while True:
            model(np.zeros((rows, SIZE), np.float32))

    for rows in (1, 32768):
        threading.Thread(target=keep_calling, args=(rotation(200), rows), daemon=True).start()
    started.wait()
    check_rotation(rotation(3), 3)


@pytest.mark.parametrize("scenario", [fork_after_calls, fork_during_calls, exit_during_calls])
def test_survives(scenario):
    in_new_interpreter(scenario)
