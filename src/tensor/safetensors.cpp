// A safetensors file is a 64-bit length, that much JSON, and the tensors' bytes.

#include "tensor/safetensors.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

#include "support/error.h"
#include "tensor/bytes.h"

namespace tidemill::safetensors {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::string_view kMetadata = "__metadata__";

/// In the order of DType.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "F8_E4M3", "F8_E4M3FNUZ", "F8_E5M2",
     "F8_E5M2FNUZ", "F16", "BF16", "F32", "F64", "C64", "C128"});
static_assert(kTypeNames.size() == static_cast<std::size_t>(DType::C128) + 1);

struct Entry {
  std::string name;
  DType dtype;
  std::vector<std::int64_t> shape;
  std::size_t begin;
  std::size_t end;
};

DType parse_type(const Json& fields) {
  if (!fields.contains("dtype") || !fields["dtype"].is_string()) fail("it has no dtype");
  const auto name = fields["dtype"].get<std::string>();
  const auto* found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) fail("the type {} is not supported", name);
  return static_cast<DType>(found - kTypeNames.begin());
}

std::vector<std::int64_t> parse_sizes(const Json& fields, const char* key) {
  const auto is_size = [](const Json& x) { return x.is_number_integer() && x.get<std::int64_t>() >= 0; };
  const auto list = fields.find(key);
  if (list == fields.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_size)) {
    fail("its {} is not a list of sizes", key);
  }
  return list->get<std::vector<std::int64_t>>();
}

Entry parse_entry(const std::string& name, const Json& fields) {
  const DType dtype = parse_type(fields);
  const std::vector<std::int64_t> shape = parse_sizes(fields, "shape");
  const std::vector<std::int64_t> range = parse_sizes(fields, "data_offsets");
  if (range.size() != 2) fail("its data_offsets is not a pair");
  const std::size_t bytes = bytes_of(dtype, shape);
  if (std::cmp_not_equal(range[1] - range[0], bytes)) {
    fail("its type and shape take {} bytes, but its data_offsets span {}", bytes, range[1] - range[0]);
  }
  return {name, dtype, shape, static_cast<std::size_t>(range[0]), static_cast<std::size_t>(range[1])};
}

std::vector<Entry> parse_header(std::string_view text) {
  const Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) fail("the safetensors header is not valid JSON");
  std::vector<Entry> entries;
  for (const auto& item : header.items()) {
    if (item.key() == kMetadata) continue;
    entries.push_back(
        at_place("tensor " + item.key(), [&] { return parse_entry(item.key(), item.value()); }));
  }
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::tie(entry.begin, entry.end, entry.name); });
  // Updating one tensor in place must not change another.
  const auto overlap =
      std::ranges::adjacent_find(entries, [](const Entry& a, const Entry& b) { return a.end > b.begin; });
  if (overlap != entries.end()) fail("tensors {} and {} overlap", overlap[0].name, overlap[1].name);
  return entries;
}

}  // namespace

bool recognize(const MappedFile& file) {
  return file.size() > kLengthBytes && file.text()[kLengthBytes] == '{';
}

std::vector<NamedTensor> read(const MappedFile& file) {
  const auto length = read_field<std::uint64_t>(file, 0, "the header");
  const std::string_view header = file.text(kLengthBytes, length, "the header");
  std::vector<NamedTensor> tensors;
  for (const Entry& entry : at_place(file.path().string(), [&] { return parse_header(header); })) {
    auto data =
        file.share(kLengthBytes + length + entry.begin, entry.end - entry.begin, "tensor " + entry.name);
    tensors.push_back({entry.name, Tensor(entry.dtype, entry.shape, std::move(data))});
  }
  return tensors;
}

void write(AtomicFile& file, std::span<const NamedTensor> tensors) {
  // The format allows no gaps, so only putting wider elements first keeps each tensor aligned.
  std::vector<NamedTensor> ordered(tensors.begin(), tensors.end());
  std::ranges::sort(ordered, {}, [](const NamedTensor& x) {
    return std::pair(-static_cast<int>(size_of(x.tensor.dtype())), x.name);
  });

  Json header = Json::object();
  std::size_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    if (name == kMetadata || header.contains(name))
      fail("{}: the name {} is taken", file.path().string(), name);
    header[name] = {{"dtype", kTypeNames[static_cast<std::size_t>(tensor.dtype())]},
                    {"shape", tensor.shape()},
                    {"data_offsets", {offset, offset + tensor.bytes()}}};
    offset += tensor.bytes();
  }
  constexpr std::size_t kAlignment = 64;
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  while ((kLengthBytes + text.size()) % kAlignment != 0) text += ' ';

  file.write(field_bytes(std::uint64_t{text.size()}));
  file.write(text);
  for (const NamedTensor& entry : ordered) file.write(element_bytes(entry.tensor));
}

}  // namespace tidemill::safetensors
