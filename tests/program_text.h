#pragma once

// What the front ends' tests share: programs and tensors, both written as text.

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <random>

#include "frontend/formats.h"
#include "ops/array.h"
#include "reference/evaluate.h"
#include "support/error.h"
#include "tensor/dtype.h"

namespace tidemill::frontend {

/// Reads `f32[2,2]{1 2 3 4}`. One element fills the tensor. Without braces, it counts up from 0.
inline Tensor read_tensor(Scanner& scanner) {
  const DType dtype = dtype_named(scanner.word()).value();
  std::vector<std::int64_t> shape;
  scanner.expect("[");
  scanner.list_until("]", [&] { shape.push_back(scanner.integer()); });
  Tensor tensor(dtype, shape);
  const std::int64_t count = tensor.size() * (is_complex(dtype) ? 2 : 1);

  std::vector<ir::Number> given;
  if (scanner.accept("{")) {
    while (!scanner.accept("}")) {
      given.push_back(dtype == DType::I64 ? ir::Number(scanner.integer()) : parse_real(scanner.number()));
    }
    ensure(given.size() == 1 || std::ssize(given) == count, "a test's tensor has all its elements");
  }
  for (std::int64_t i = 0; i < count; ++i)
    ops::set_element(tensor, i, given.empty() ? i : given[i % given.size()]);
  return tensor;
}

/// Tensors, separated by commas.
inline std::vector<Tensor> tensors(std::string_view text) {
  std::vector<Tensor> all;
  for (Scanner scanner(text); !scanner.at_end(); scanner.accept(",")) all.push_back(read_tensor(scanner));
  return all;
}

/// Values are exact, except that tests give those of f32 and f64 to seven digits, and allow a few roundings.
/// An expected tensor without storage stands for any elements.
inline void expect_same(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                        double tolerance = 1e-6) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t t = 0; t < actual.size(); ++t) {
    ASSERT_EQ(actual[t].type_string(), expected[t].type_string());
    if (!expected[t].storage()) continue;
    const DType dtype = expected[t].dtype();
    for (std::int64_t i = 0; i < expected[t].size() * (is_complex(dtype) ? 2 : 1); ++i) {
      SCOPED_TRACE(fmt::format("result {}, element {}", t, i));
      const double wanted = expected[t].get(i);
      if (std::isnan(wanted)) {
        ASSERT_TRUE(std::isnan(actual[t].get(i))) << actual[t].get(i);
      } else if (dtype >= DType::F32 && std::isfinite(wanted)) {
        ASSERT_NEAR(actual[t].get(i), wanted, tolerance * std::max(1.0, std::abs(wanted)));
      } else {
        ASSERT_EQ(ops::element_of(actual[t], i), ops::element_of(expected[t], i));
      }
    }
  }
}

/// Saves a program for the fuzzers to start from, if TIDEMILL_SEEDS names a folder.
inline void keep_as_seed(const std::string& text) {
  if (const char* folder = std::getenv("TIDEMILL_SEEDS"))
    std::ofstream(fmt::format("{}/{:x}", folder, std::hash<std::string>()(text))) << text;
}

/// Reads text as the file `model`, in the folder `folder`.
inline std::unique_ptr<Program> load(std::string text) {
  keep_as_seed(text);
  const auto owned = std::make_shared<const std::string>(std::move(text));
  const Source source = find_program("model", *owned, owned);
  return source.language == Language::Mil ? read_mil(source, "folder") : read_mlir(source);
}

/// The program's first function.
inline Lowered lower(const std::string& text) {
  const std::unique_ptr<Program> program = load(text);
  return program->lower(program->functions()[0]);
}

inline std::vector<Tensor> run(const std::string& text, std::string_view inputs = "") {
  return reference::evaluate(lower(text).graph, tensors(inputs));
}

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline std::string error_in(const std::string& text) {
  return error_of([&] { lower(text); });
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  const std::size_t at = text.find(from);
  ensure(at != std::string::npos, "a test replaces text that is there");
  return text.replace(at, from.size(), to);
}

/// Cutting a program short is always an Error. Other damage may leave a valid program, but whatever it
/// does, nothing except an Error may escape.
inline void expect_damage_is_handled(const std::string& text) {
  for (std::size_t length = 0; length <= text.find_last_not_of(" \n"); ++length) {
    EXPECT_TRUE(error_in(text.substr(0, length)).starts_with("model:")) << text.substr(0, length);
  }
  constexpr std::string_view kTokens[] = {"0",
                                          "1",
                                          "-1",
                                          "7",
                                          "?",
                                          ",",
                                          "[",
                                          "]",
                                          "(",
                                          "}",
                                          "<",
                                          "\"",
                                          "\n",
                                          "",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "4294967296"};
  std::mt19937 random(text.size());
  for (int trial = 0; trial < 5000; ++trial) {
    std::string damaged = text;
    // Changing a digit keeps the syntax, so those trials reach the rules.
    const std::size_t anywhere = random() % text.size();
    const std::size_t digit = text.find_first_of("0123456789", anywhere);
    const std::size_t at = trial % 2 == 0 && digit != std::string::npos ? digit : anywhere;
    const std::string splice = text.substr(random() % text.size(), 1 + random() % 12);
    damaged.replace(at, 1, trial % 5 == 0 ? splice : kTokens[random() % std::size(kTokens)]);
    std::string message;
    ASSERT_NO_THROW(message = error_in(damaged)) << damaged;
    ASSERT_TRUE(message == "no error" || message.starts_with("model:")) << message;
  }
}

/// A reference program, which lies outside the repository and may be absent.
inline std::filesystem::path shared_program(std::string_view name) {
  return std::filesystem::path(__FILE__).parent_path() / "../../shared/programs" / name;
}

inline int count_live(const ir::Graph& graph, ir::Kind kind) {
  const std::vector<bool> live = live_nodes(graph);
  int count = 0;
  for (const ir::Node& node : graph.nodes()) count += live[node.id] && node.kind == kind;
  return count;
}

}  // namespace tidemill::frontend
