"""tidemill's own declarations of NVIDIA's interfaces, against NVIDIA's headers."""

import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, run
from nvidia import find

DECLARATIONS = (ROOT / "src/runtime/cuda/nvidia_api.h").read_text()

PRELUDE = """
#include <tuple>
#include <type_traits>
#include "runtime/cuda/nvidia_api.h"
namespace ours = tidemill::runtime::cuda;

// Both pass in the same kind of register, and a pointer to a number points to one of the same size.
template <class A, class B> constexpr bool alike() {
  if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B> && !std::is_void_v<std::remove_pointer_t<A>>)
    return alike<std::remove_pointer_t<A>, std::remove_pointer_t<B>>();
  else
    return sizeof(A) == sizeof(B) && std::is_floating_point_v<A> == std::is_floating_point_v<B>;
}
template <class... A, class Status, class... B>
constexpr bool matches(ours::Entry<A...>*, Status (*)(B...)) {
  return sizeof(Status) == sizeof(int) && (alike<A, B>() && ...);
}
"""


@pytest.mark.parametrize(
    ("header", "table", "constants", "more"),
    [
        ("cuda.h", "DriverApi", "CU_|CUDA_ERROR", []),
        (
            "cublasLt.h",
            "BlasApi",
            "CUBLAS|CUDA_R",
            ["offsetof(ours::BlasHeuristic, state) == offsetof(cublasLtMatmulHeuristicResult_t, state)"],
        ),
        ("cudnn.h", "DnnApi", "CUDNN|MINOR|PATCH", []),
    ],
)
def test_declarations_match(empty_folder, header, table, constants, more):
    folders = [
        find(f"include/{name}").parent for name in (header, "cuda_runtime_api.h", "crt/host_defines.h")
    ]
    names = re.findall(rf"^  ((?:{constants})\w+) =", DECLARATIONS, re.MULTILINE)
    entries = re.findall(r"TIDEMILL_ENTRY\((\w+)", DECLARATIONS.split(f"struct {table}")[1].split("};")[0])
    assert names
    assert entries
    facts = [f"int{{ours::{name}}} == int{{{name}}}" for name in names]
    facts += [f"matches(static_cast<decltype(ours::{table}::{name})*>(nullptr), {name})" for name in entries]
    # The headers turn a function's plain name into that of its current version.
    facts += [f'std::string_view(SPELLING({name.removesuffix("_v2")})) == "{name}"' for name in entries]
    Path("check.cpp").write_text(
        f"{PRELUDE}\n#include <{header}>\n#define QUOTED(x) #x\n#define SPELLING(x) QUOTED(x)\n"
        + "".join(f"static_assert({fact});\n" for fact in facts + more)
    )
    includes = [f"-I{folder}" for folder in (ROOT / "src", *folders)]
    run(shutil.which("c++"), "-std=c++20", "-fsyntax-only", "-w", *includes, "check.cpp")
