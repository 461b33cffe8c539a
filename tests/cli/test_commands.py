"""The commands other than `run`."""

import json
import re
from pathlib import Path

from harness import PAIR, SHIFT, TAKE, compiled_folder, f32, identity, linear, load, save


def test_version_and_help(tidemill):
    assert re.fullmatch(r"tidemill \d+\.\d+\.\d+\n", tidemill("--version").stdout)
    assert "--random" in tidemill("run", "--help").stdout


def test_bench_reports_its_keys_and_delivers_the_first_call(tidemill):
    expected = save("expected", {"result0": f32(1, 1)})
    arguments = [*TAKE, "--input=1", "--input=0", "--outputs=out", "--expect", expected]
    figures = json.loads(tidemill("bench", *arguments, "--repeat=5", "--json").stdout)
    assert list(figures) == ["compile_s", "first_s", "median_s", "min_s", "peak_private_mb", "calls"]
    assert figures["calls"] == 5
    assert load("out") == {"result0": [1, 1], "arg0": [-1] * 4}
    assert "median_s" in tidemill("bench", *arguments).stdout


def test_bench_leaves_mapped_files_out_of_its_memory(tidemill):
    with Path("rows").open("wb") as file:
        file.truncate(480_000_000)
    arguments = [*linear(), "--input=40000000x3xf32=@rows", "--repeat=3", "--json"]
    result_mb = 320
    assert result_mb < json.loads(tidemill("bench", *arguments).stdout)["peak_private_mb"] < 2 * result_mb


def test_inspect(tidemill):
    text = tidemill("inspect", PAIR).stdout
    for phrase in ["function linear", "model::w:qs: f32[2,3]", "arg0: f32[4], updated in place", "FLOP"]:
        assert phrase in text
    first, second = json.loads(tidemill("inspect", PAIR, "--json").stdout)["functions"]
    (size,) = first["sizes"]
    assert first["inputs"] == [{"name": "arg0", "dtype": "f32", "shape": [size["name"], 3]}]
    assert first["weights"][1] == {"scope": "model", "key": "b", "dtype": "f32", "shape": [2]}
    assert first["weight_bytes"] == 32
    assert first["flops"] == 12 * size["typical"]
    assert first["ops"]["torch.aten.linear"] == 1
    assert second["inputs"][0]["overwritten"]


def test_inspect_escapes_names_in_json(tidemill):
    Path("model.mlir").write_text(PAIR.read_text().replace('::"b"', r'::"\22\1B\7F\FF"'))
    function, _ = json.loads(tidemill("inspect", "model.mlir", "--json").stdout)["functions"]
    assert function["weights"][1]["key"] == '"\x1b\x7f\ufffd'


def test_check(tidemill):
    assert tidemill("check", identity("[1],f32")).stderr == ""
    assert "none were given" in tidemill("check", PAIR).stderr
    assert "ok: compiled 2 functions" in tidemill("check", PAIR, *linear()[-2:]).stdout
    weights = save("wrong", {"b": f32(1)})
    tidemill.refuses(
        "check", PAIR, "--weights", weights, saying=["w:qs (f32[2,3]) is missing", "b: it is f32[1]"]
    )


def test_check_demands_weights_of_a_folder_but_not_of_a_lone_text(tidemill):
    assert "none were given" in tidemill("check", SHIFT).stderr
    folder = compiled_folder(f32(1, 2))
    assert tidemill("check", folder).stderr == ""
    (folder / "weights/weight.bin").unlink()
    tidemill.refuses("check", folder, saying=["model.mil:4", "weight.bin"])
