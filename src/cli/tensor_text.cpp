#include "tensor_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "tidemill/error.h"

namespace tidemill::cli {
namespace {

std::int64_t parts_per_element(DType dtype) { return is_complex(dtype) ? 2 : 1; }

bool holds_floats(DType dtype) { return is_float(dtype) || is_complex(dtype); }

template <class Number>
std::optional<Number> parse_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return number;
}

std::vector<std::string_view> split_values(std::string_view text) {
  constexpr std::string_view kSeparators = " \t\r\n,[]";
  std::vector<std::string_view> words;
  for (std::size_t start = text.find_first_not_of(kSeparators); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kSeparators, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kSeparators, end);
  }
  return words;
}

bool parse_into(const Tensor& tensor, std::int64_t position, std::string_view word) {
  if (holds_floats(tensor.dtype())) {
    const auto real = parse_number<double>(word);
    if (real) tensor.set(position, *real);
    return real.has_value();
  }
  if (tensor.dtype() == DType::Bool && (word == "true" || word == "false")) word = word == "true" ? "1" : "0";
  const auto integer = parse_number<std::int64_t>(word);
  if (integer) tensor.set_integer(position, *integer);
  return integer == tensor.get_integer(position);
}

bool parse_bytes(std::string_view digits, std::span<std::uint8_t> bytes) {
  if (digits.size() != 2 * bytes.size()) return false;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const std::string_view pair = digits.substr(2 * i, 2);
    if (std::from_chars(pair.data(), pair.data() + pair.size(), bytes[i], 16).ptr != pair.data() + 2)
      return false;
  }
  return true;
}

/// With the fewest digits that give the same value back.
std::string format_element(const Tensor& tensor, std::int64_t i) {
  const auto real = [&](std::int64_t position) {
    const bool is_double = tensor.dtype() == DType::F64 || tensor.dtype() == DType::C128;
    return is_double ? fmt::to_string(tensor.get(position))
                     : fmt::to_string(static_cast<float>(tensor.get(position)));
  };
  if (is_complex(tensor.dtype())) return fmt::format("({},{})", real(2 * i), real((2 * i) + 1));
  return is_float(tensor.dtype()) ? real(i) : fmt::to_string(tensor.get_integer(i));
}

/// How many rows, at every depth, begin at this position.
std::size_t rows_starting_at(const Tensor& tensor, std::int64_t position) {
  std::size_t count = 0;
  for (auto size = tensor.shape().rbegin(); size != tensor.shape().rend() && position % *size == 0; ++size) {
    position /= *size;
    ++count;
  }
  return count;
}

}  // namespace

std::optional<TensorType> parse_type(std::string_view text, DType wanted) {
  std::vector<std::int64_t> shape;
  for (std::size_t cross = 0; (cross = text.find('x')) != std::string_view::npos && cross > 0;
       text.remove_prefix(cross + 1)) {
    const auto size = parse_number<std::int64_t>(text.substr(0, cross));
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  const std::size_t bits = 8 * size_of(wanted);
  if (text == fmt::format("x{}", bits) || text == fmt::format("*{}", bits))
    return TensorType{wanted, shape, true};
  if (name_of(wanted) == "u" + std::string(text)) return TensorType{wanted, shape};
  const std::optional<DType> dtype = dtype_named(text.substr(text.starts_with("si") ? 1 : 0));
  if (!dtype) return std::nullopt;
  return TensorType{*dtype, shape};
}

Tensor parse_values(std::string_view text, const TensorType& type) {
  const Tensor tensor(type.dtype, type.shape);
  const std::vector<std::string_view> words = split_values(text);
  if (words.empty()) return tensor;
  const std::size_t size = size_of(type.dtype);
  const bool as_bytes = type.is_opaque || (is_complex(type.dtype) && words.front().size() == 2 * size &&
                                           words.front().find_first_of(".+-") == std::string_view::npos);
  const std::int64_t parts = as_bytes ? 1 : parts_per_element(type.dtype);
  const std::int64_t count = tensor.size() * parts;
  if (std::ssize(words) != count && std::ssize(words) != parts) {
    throw Error(fmt::format("{} takes {} values, not {}", tensor.type_string(), count, words.size()));
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const std::string_view word = words[i % words.size()];
    if (!(as_bytes ? parse_bytes(word, {tensor.data<std::uint8_t>() + (i * size), size})
                   : parse_into(tensor, i, word)))
      throw Error(fmt::format("'{}' is not a value of {}", word, name_of(type.dtype)));
  }
  return tensor;
}

std::string format_values(const Tensor& tensor, std::int64_t limit) {
  if (tensor.size() == 0) return "[]";
  std::string text;
  for (std::int64_t i = 0; i < std::min(tensor.size(), limit); ++i) {
    if (i > 0) text += ' ';
    text.append(rows_starting_at(tensor, i), '[');
    text += format_element(tensor, i);
    if (i + 1 < tensor.size()) text.append(rows_starting_at(tensor, i + 1), ']');
  }
  return tensor.size() > limit ? text + " ..." : text.append(tensor.shape().size(), ']');
}

}  // namespace tidemill::cli
