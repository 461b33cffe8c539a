#include "iree_results.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "terminal.h"

namespace tidemill::cli {
namespace {

std::string type_text(const Tensor& tensor) {
  std::string text;
  for (const std::int64_t size : tensor.shape()) text += fmt::format("{}x", size);
  return text.append(name_of(tensor.dtype()));
}

std::string element_text(const Tensor& tensor, std::int64_t i) {
  if (is_float(tensor.dtype())) return fmt::format("{:G}", tensor.get(i));
  if (is_integer(tensor.dtype())) return fmt::to_string(tensor.get_integer(i));
  const std::size_t size = size_of(tensor.dtype());
  std::string digits;
  for (const std::uint8_t byte : std::span(tensor.data<std::uint8_t>() + (i * size), size))
    digits += fmt::format("{:02X}", byte);
  return digits;
}

void append_rows(const Tensor& tensor, std::span<const std::int64_t> shape, std::int64_t& next,
                 std::int64_t limit, std::string& text) {
  if (shape.size() > 1) {
    for (std::int64_t row = 0; row < shape.front(); ++row) {
      text += '[';
      append_rows(tensor, shape.subspan(1), next, limit, text);
      text += ']';
    }
    return;
  }
  const std::int64_t count = shape.empty() ? 1 : shape.front();
  const std::int64_t shown = std::min(count, limit - next);
  for (std::int64_t i = 0; i < shown; ++i) text += (i > 0 ? " " : "") + element_text(tensor, next++);
  if (shown < count) text += "...";
}

bool is_close(double got, double expected, double absolute, double relative) {
  if (!std::isfinite(got) || !std::isfinite(expected))
    return got == expected || (std::isnan(got) && std::isnan(expected));
  return std::fabs(got - expected) <= absolute + (relative * std::fabs(expected));
}

}  // namespace

std::string iree_text(const Tensor& tensor, std::int64_t limit) {
  std::string text = type_text(tensor) + "=";
  std::int64_t next = 0;
  if (tensor.size() > 0) append_rows(tensor, tensor.shape(), next, limit, text);
  return text;
}

ExpectedOutputs::ExpectedOutputs(const Options& options, const Signature& signature, Sources& sources)
    : options_(options) {
  ValueReader reader(options, signature.results, "result", sources);
  for (const std::string& text : options.expected_outputs) {
    try {
      text == "(ignored)" ? reader.skip() : reader.read(text);
    } catch (const Error& error) {
      throw Error(fmt::format("--expected_output {:.60}: {}", text, error.what()));
    }
  }
  expected_ = reader.values();
  if (expected_.empty() || expected_.size() == signature.results.size()) return;
  throw Error(fmt::format("--expected_output gives {}, but the function has {}; (ignored) skips one",
                          counted(std::ssize(expected_), "value"),
                          counted(std::ssize(signature.results), "result")));
}

bool ExpectedOutputs::are_met_by(std::span<const NamedTensor> outputs) const {
  if (expected_.empty()) return true;
  std::FILE* stream = options_.json ? stderr : stdout;
  bool met = true;
  for (const auto& [name, expected] : expected_) {
    const auto output = std::ranges::find(outputs, name, &NamedTensor::name);
    const auto fault = expected.storage() ? find_fault(output->tensor, expected) : std::nullopt;
    if (!fault) continue;
    met = false;
    write_line(stream,
               fmt::format("[FAILED] result[{}]: {}\n  expected:\n{}\n  actual:\n{}",
                           output - outputs.begin(), *fault, iree_text(expected, options_.printed_elements),
                           iree_text(output->tensor, options_.printed_elements)));
  }
  if (met) write_line(stream, "[SUCCESS] all function outputs matched their expected values.");
  return met;
}

std::optional<std::string> ExpectedOutputs::find_fault(const Tensor& got, const Tensor& expected) const {
  if (got.dtype() != expected.dtype() || got.shape() != expected.shape())
    return fmt::format("it is {}, but {} was expected", type_text(got), type_text(expected));
  const Thresholds& thresholds = options_.thresholds;
  const auto absolute = thresholds.absolute.find(got.dtype());
  const bool is_exact = thresholds.mode == "exact" || absolute == thresholds.absolute.end();
  const std::size_t size = size_of(got.dtype());
  const std::int64_t count = got.size();
  for (std::int64_t i = 0; i < count; ++i) {
    if (is_exact ? std::memcmp(got.data() + (i * size), expected.data() + (i * size), size) == 0
                 : is_close(got.get(i), expected.get(i), absolute->second, thresholds.relative))
      continue;
    return fmt::format("element at index {} ({}) does not match the expected ({})", i, element_text(got, i),
                       element_text(expected, i));
  }
  return std::nullopt;
}

}  // namespace tidemill::cli
