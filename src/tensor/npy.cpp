// An npy array is a magic string, a version, a length, that much of a Python dictionary, and the elements.

#include "tensor/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "support/error.h"
#include "tensor/bytes.h"
#include "tensor/dtype.h"

namespace tidemill::npy {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// In the order of DType. NumPy itself has no bf16 or fp8, and saves those of ml_dtypes as opaque bytes.
constexpr auto kTypeCodes =
    std::to_array<std::string_view>({"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "V1", "V1", "V1", "V1",
                                     "f2", "V2", "f4", "f8", "c8", "c16"});
static_assert(kTypeCodes.size() == static_cast<std::size_t>(DType::C128) + 1);

struct Header {
  DType dtype;
  bool big_endian;
  bool fortran_order;
  std::vector<std::int64_t> shape;
  std::size_t bytes;
};

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The rest of the dictionary, from the key's value on.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const std::size_t colon = dictionary.find(':', dictionary.find(key));
  if (colon == std::string_view::npos) fail("the npy header has no {}", key);
  return skip(dictionary.substr(colon + 1), " ");
}

DType parse_type(std::string_view descriptor) {
  const std::string_view quoted = skip(descriptor, "'\"<>|=");
  const std::string_view code = quoted.substr(0, quoted.find_first_of("'\""));
  if (code.starts_with('[')) fail("arrays of records are not supported");
  const auto* found = std::ranges::find(kTypeCodes, code);
  if (found == kTypeCodes.end()) fail("the NumPy type {} is not supported", code);
  const auto dtype = static_cast<DType>(found - kTypeCodes.begin());
  if (is_fp8(dtype)) fail("an npy file does not say which 8-bit float type it holds: use safetensors");
  return dtype;
}

std::vector<std::int64_t> parse_shape(std::string_view tuple) {
  constexpr std::string_view kSeparators = "(, L";  // Python 2 wrote sizes as in 3L.
  std::vector<std::int64_t> shape;
  for (tuple = skip(tuple, kSeparators); !tuple.starts_with(')'); tuple = skip(tuple, kSeparators)) {
    const auto [end, error] =
        std::from_chars(tuple.data(), tuple.data() + tuple.size(), shape.emplace_back());
    if (error != std::errc()) fail("the npy header's shape is not a tuple of sizes");
    tuple.remove_prefix(end - tuple.data());
  }
  return shape;
}

Header parse_header(std::string_view dictionary) {
  const std::string_view descriptor = value_of(dictionary, "descr");
  const std::string_view order = value_of(dictionary, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) fail("the npy header's order is damaged");
  Header header{.dtype = parse_type(descriptor),
                .big_endian = skip(descriptor, "'\"").starts_with('>'),
                .fortran_order = order.starts_with("True"),
                .shape = parse_shape(value_of(dictionary, "shape"))};
  header.bytes = bytes_of(header.dtype, header.shape);
  return header;
}

void swap_bytes(const Tensor& tensor) {
  const std::size_t size = size_of(part_type(tensor.dtype()));
  for (std::size_t at = 0; at < tensor.bytes(); at += size)
    std::reverse(tensor.data() + at, tensor.data() + at + size);
}

Tensor to_row_major(const Tensor& column_major) {
  const Tensor result(column_major.dtype(), column_major.shape());
  const std::size_t size = size_of(result.dtype());
  const std::int64_t count = result.size();
  for (std::int64_t source = 0; source < count; ++source) {
    std::int64_t target = 0;
    std::int64_t rest = source;
    for (const std::int64_t extent : result.shape()) {
      target = (target * extent) + (rest % extent);
      rest /= extent;
    }
    std::copy_n(column_major.data() + (source * size), size, result.data() + (target * size));
  }
  return result;
}

/// Moves `offset` past the array.
Tensor read_array(const MappedFile& file, std::size_t& offset) {
  const std::string path = file.path().string();
  const auto take = [&](std::size_t bytes) { return std::exchange(offset, offset + bytes); };
  if (file.text(take(kMagic.size()), kMagic.size(), "the header") != kMagic) {
    fail("{}: there are stray bytes after the last array", path);
  }
  const int version = read_field<std::uint8_t>(file, take(2), "the header");
  if (version < 1 || version > 3) fail("{}: npy version {} is not supported", path, version);
  const std::size_t length = version == 1 ? read_field<std::uint16_t>(file, take(2), "the header")
                                          : read_field<std::uint32_t>(file, take(4), "the header");
  const std::string_view dictionary = file.text(take(length), length, "the header");
  const Header header = at_place(path, [&] { return parse_header(dictionary); });

  const Tensor tensor(header.dtype, header.shape, file.share(take(header.bytes), header.bytes, "the array"));
  if (header.big_endian) swap_bytes(tensor);
  return header.fortran_order ? to_row_major(tensor) : tensor;
}

}  // namespace

bool recognize(const MappedFile& file) { return file.text().starts_with(kMagic); }

std::vector<NamedTensor> read(const MappedFile& file) {
  std::vector<NamedTensor> arrays;
  for (std::size_t offset = 0; offset < file.size();) arrays.push_back({"", read_array(file, offset)});
  return arrays;
}

void write(AtomicFile& file, const Tensor& tensor) {
  std::string dictionary = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
      size_of(tensor.dtype()) == 1 ? '|' : '<', kTypeCodes[static_cast<std::size_t>(tensor.dtype())],
      fmt::join(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");
  constexpr std::array<std::uint8_t, 2> kVersion{1, 0};
  constexpr std::size_t kPreamble = kMagic.size() + kVersion.size() + sizeof(std::uint16_t);
  constexpr std::size_t kAlignment = 64;
  while ((kPreamble + dictionary.size() + 1) % kAlignment != 0) dictionary += ' ';
  dictionary += '\n';
  if (!std::in_range<std::uint16_t>(dictionary.size()))
    fail("{}: too many axes for npy", file.path().string());

  file.write(kMagic);
  file.write(field_bytes(kVersion));
  file.write(field_bytes(static_cast<std::uint16_t>(dictionary.size())));
  file.write(dictionary);
  file.write(element_bytes(tensor));
}

}  // namespace tidemill::npy
