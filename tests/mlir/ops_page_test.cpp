// docs/ops.md is generated from the rule tables. With TIDEMILL_UPDATE_DOCS set, this test writes it.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "frontend/torch/rules.h"

namespace tidemill::frontend {
namespace {

constexpr std::string_view kIntroduction = R"(# Torch-dialect ops

This page is generated from the tables in `src/frontend/torch/`, by `TIDEMILL_UPDATE_DOCS=1 build/tests/mlir_test`.
[Program formats](formats.md) says how the ops are tested and where they differ from PyTorch's.

A name without a prefix is that of `torch.aten.NAME`, and the others follow `torch.`. Overloads are in brackets, where
`default` is the one without a name. Each ATen op also runs as `NAME_` (in place), `NAME_copy` and `NAME_functional`, and
through `torch.operator`. Most run with `out=` too.
)";

/// The overloads of each op.
std::map<std::string, std::set<std::string>> overloads_in(const Rules& rules) {
  std::map<std::string, std::set<std::string>> overloads;
  for (const Rule& rule : rules) {
    for (Scanner names(rule.names); !names.at_end();) {
      std::string name(names.word());
      const bool is_aten = name.starts_with("aten.");
      if (is_aten) name.erase(0, name.find('.') + 1);
      const std::size_t dot = is_aten ? name.find('.') : std::string::npos;
      overloads[name.substr(0, dot)].insert(dot == std::string::npos ? "default" : name.substr(dot + 1));
    }
  }
  return overloads;
}

std::string ops_page() {
  constexpr std::size_t kWidth = 120;
  std::string page(kIntroduction);
  for (const torch::Family& family : torch::families()) {
    page += fmt::format("\n## {}\n\n", family.title);
    std::string line;
    for (const auto& [name, overloads] : overloads_in(family.rules())) {
      std::string item = fmt::format("`{}`", name);
      if (overloads != std::set<std::string>{"default"}) {
        for (std::string_view before = " ("; const std::string& overload : overloads)
          (item += std::exchange(before, ", ")) += overload;
        item += ')';
      }
      if (!line.empty() && line.size() + item.size() > kWidth) page += std::exchange(line, "") + ",\n";
      line += (line.empty() ? "" : ", ") + item;
    }
    page += line + '\n';
  }
  return page;
}

TEST(OpsPage, IsCurrent) {
  const std::filesystem::path file = std::filesystem::path(__FILE__).parent_path() / "../../docs/ops.md";
  if (std::getenv("TIDEMILL_UPDATE_DOCS")) std::ofstream(file) << ops_page();
  std::ostringstream written;
  written << std::ifstream(file).rdbuf();
  EXPECT_EQ(written.str(), ops_page());
}

}  // namespace
}  // namespace tidemill::frontend
