#include "frontend/mlir/literal.h"

#include "support/error.h"

namespace tidemill::frontend::mlir {
namespace {

std::int64_t count_of(const Type& type) {
  return element_count(ir::Shape(type.known_shape().begin(), type.known_shape().end())).constant();
}

/// It has no branches, so that it is vectorised: a file may hold gigabytes of digits.
void decode_hex(std::string_view digits, std::byte* __restrict bytes) {
  std::uint8_t is_invalid = 0;
  const auto nibble = [&](std::uint8_t c) -> std::uint8_t {
    const auto decimal = static_cast<std::uint8_t>(c - '0');
    const auto letter = static_cast<std::uint8_t>((c | ' ') - 'a');
    is_invalid |= static_cast<std::uint8_t>(decimal > 9) & static_cast<std::uint8_t>(letter > 5);
    return decimal <= 9 ? decimal : letter + 10;
  };
  for (std::size_t i = 0; i < digits.size() / 2; ++i)
    bytes[i] = static_cast<std::byte>(nibble(digits[2 * i]) << 4 | nibble(digits[2 * i + 1]));
  if (is_invalid) fail("the data is not hexadecimal");
}

/// `dense` packs eight booleans into a byte, lowest first.
Tensor unpack_bits(std::string_view digits, const Type& type) {
  std::vector<std::byte> packed(digits.size() / 2);
  decode_hex(digits, packed.data());
  Tensor tensor(DType::Bool, type.known_shape());
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.data()[i] = packed[i / 8] >> (i % 8) & std::byte{1};
  return tensor;
}

/// Reads `0x...`, whose first `skipped` bytes are not elements.
Tensor read_hex(std::string_view text, std::size_t skipped, const Type& type) {
  if (!text.starts_with("0x") || text.size() % 2 != 0 || text.size() < 2 + 2 * skipped) {
    fail("the data is not hexadecimal");
  }
  const std::string_view digits = text.substr(2 + 2 * skipped);
  const std::size_t bytes = digits.size() / 2;
  const DType dtype = type.known_dtype();
  const auto count = static_cast<std::size_t>(count_of(type));
  const bool is_whole = bytes % size_of(dtype) == 0 && bytes / size_of(dtype) == count;
  if (!is_whole && dtype == DType::Bool && bytes == (count + 7) / 8) return unpack_bits(digits, type);
  if (!is_whole && (skipped > 0 || bytes != size_of(dtype))) fail("{} bytes do not fit {}", bytes, type.text);

  Tensor tensor(dtype, is_whole ? type.known_shape() : DeclaredShape());
  decode_hex(digits, tensor.data());
  if (dtype == DType::Bool) {
    for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.data()[i] &= std::byte{1};
  }
  return tensor;
}

/// Reads nested lists of numbers into a tensor.
class ListReader {
 public:
  ListReader(Scanner& scanner, const Tensor& tensor) : scanner_(scanner), tensor_(tensor) {}

  void read(std::size_t axis = 0) {
    const Scanner::Nesting nesting(scanner_);
    if (axis == tensor_.shape().size()) return read_element();
    scanner_.expect("[");
    for (std::int64_t i = 0; i < tensor_.shape()[axis]; ++i) {
      if (i > 0) scanner_.expect(",");
      read(axis + 1);
    }
    scanner_.expect("]");
  }

 private:
  void read_element() {
    const DType dtype = tensor_.dtype();
    if (is_complex(dtype)) {
      const DType part = dtype == DType::C64 ? DType::F32 : DType::F64;
      for (const std::string_view before : {"(", ","}) {
        scanner_.expect(before);
        tensor_.set(next_++, real_literal(scanner_.number(), part));
      }
      scanner_.expect(")");
    } else if (is_float(dtype)) {
      tensor_.set(next_++, real_literal(scanner_.number(), dtype));
    } else if (dtype == DType::Bool && !scanner_.at_number()) {
      tensor_.set(next_++, scanner_.boolean());
    } else {
      ops::set_element(tensor_, next_++, scanner_.integer());
    }
  }

  Scanner& scanner_;
  const Tensor& tensor_;
  std::int64_t next_ = 0;
};

Tensor read_dense(Scanner& scanner, const Type& type) {
  if (scanner.peek() == '"') return read_hex(scanner.quoted(), 0, type);
  if (scanner.at_end() && count_of(type) == 0) return {type.known_dtype(), type.known_shape()};
  const bool is_list = scanner.peek() == '[';
  // Checked before allocating: each element takes at least a character.
  if (is_list && count_of(type) > std::ssize(scanner.rest()))
    fail("there are too few elements for {}", type.text);
  Tensor tensor(type.known_dtype(), is_list ? type.known_shape() : DeclaredShape());
  ListReader(scanner, tensor).read();
  return tensor;
}

Tensor read_resource(Scanner& scanner, const Type& type, const Module& module) {
  constexpr std::size_t kAlignmentBytes = 4;
  const std::string_view name = scanner.peek() == '"' ? scanner.quoted() : scanner.word();
  const auto found = module.resources.find(name);
  if (found == module.resources.end()) fail("the resource `{}` is missing from the end of the file", name);
  return read_hex(found->second, kAlignmentBytes, type);
}

}  // namespace

Tensor read_elements(const Attribute& attribute, const Module& module) {
  if (attribute.text != "dense" && attribute.text != "dense_resource") {
    fail("`{}` constants are not supported", attribute.text);
  }
  Scanner scanner(attribute.body);
  const Tensor tensor = attribute.text == "dense" ? read_dense(scanner, *attribute.type)
                                                  : read_resource(scanner, *attribute.type, module);
  if (!scanner.at_end()) scanner.fail_expecting("the end of the elements");
  return tensor;
}

bool is_elided(const Attribute& attribute) {
  return (attribute.text == "dense_resource" && attribute.body == "__elided__") ||
         (attribute.text == "opaque" && attribute.body.ends_with("\"0xDEADBEEF\""));
}

}  // namespace tidemill::frontend::mlir
