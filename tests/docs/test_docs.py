"""Runs the code blocks of every page, in order, in a folder that looks like a user's.

A comment on the line above a block changes what is done with it:
`<!-- test: skip (reason) -->`, `<!-- test: heavy -->` or `<!-- test: save as NAME -->`.
"""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import BINARY, DIGITS, ROOT, SHARED, run

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]
BLOCK = re.compile(r"^(?:<!-- test: (.*?) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
DIGITS_FILES = {
    "model.mlir": "model.mlir",
    "weights.safetensors": "weights.safetensors",
    "inputs.safetensors": "images.safetensors",
    "expected.safetensors": "expected.safetensors",
}
REFERENCE_PROGRAMS = [
    "bert-backward.mlir",
    "flux-sampler.mlir",
    "llama-8b-fp8.mlir",
    "neucodec-decoder.mil",
    "tiny-llama.mlir",
]


@dataclass
class Block:
    note: str
    language: str
    code: str
    line: int


def blocks_of(page):
    text = page.read_text()
    for found in BLOCK.finditer(text):
        note, language, code = found.groups("")
        if note.startswith("save as") or (
            language in {"sh", "python", "cpp"} and not note.startswith("skip")
        ):
            yield Block(note, language, code, text.count("\n", 0, found.start(3)))


def cases():
    for page in sorted(PAGES):
        name, blocks = str(page.relative_to(ROOT)), list(blocks_of(page))
        light = [block for block in blocks if block.note != "heavy"]
        if light:
            yield pytest.param(page, light, id=name)
        if light != blocks:
            yield pytest.param(page, blocks, id=f"{name}, whole", marks=pytest.mark.heavy)


@pytest.fixture
def _users_folder(empty_folder, monkeypatch):
    Path("build").symlink_to(BINARY.parent)
    shutil.copytree(ROOT / "examples", "examples")
    for name, source in DIGITS_FILES.items():
        shutil.copy(DIGITS / source, name)
    for name in REFERENCE_PROGRAMS:
        Path(name).symlink_to(SHARED / "programs" / name)
    monkeypatch.setenv("HOME", str(empty_folder))
    monkeypatch.setenv("PATH", f"{BINARY.parent}:{Path(sys.executable).parent}", prepend=os.pathsep)


def run_statements(code):
    Path("snippet.cpp").write_text(
        f"#include <iostream>\n#include <tidemill/tidemill.h>\nint main() {{\n{code}}}\n"
    )
    library = [f"-I{ROOT}/include", f"-L{BINARY.parent}", f"-Wl,-rpath,{BINARY.parent}", "-ltidemill"]
    run("c++", "-std=c++20", "snippet.cpp", *library, "-o", "snippet")
    run("./snippet")


@pytest.mark.usefixtures("_users_folder")
@pytest.mark.parametrize(("page", "blocks"), list(cases()))
def test_code_blocks_run(page, blocks):
    if not SHARED.is_dir() and any(name in block.code for block in blocks for name in REFERENCE_PROGRAMS):
        pytest.skip("the reference programs are not in ../shared")
    variables, statements = {"__name__": "__main__"}, ""
    for block in blocks:
        if block.note.startswith("save as"):
            path = Path(block.note.split()[-1])
            path.parent.mkdir(exist_ok=True)
            path.write_text(block.code)
        elif block.language == "sh":
            run("bash", "-euo", "pipefail", "-c", block.code)
        elif block.language == "python":
            exec(compile("\n" * block.line + block.code, page, "exec"), variables)
        else:
            statements += block.code
    if statements:
        run_statements(statements)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())
        ):
            path = page.parent / target if target else page
            assert path.exists(), f"{page}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page}: {target}#{anchor}"
