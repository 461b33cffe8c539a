// A GGUF file is a list of properties, a list of tensors, and their bytes.

#include "tensor/gguf.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "support/error.h"
#include "tensor/bytes.h"

namespace tidemill::gguf {
namespace {

constexpr std::string_view kMagic = "GGUF";

constexpr auto kPlainTypes = std::to_array<std::pair<std::uint32_t, DType>>({{0, DType::F32},
                                                                             {1, DType::F16},
                                                                             {24, DType::I8},
                                                                             {25, DType::I16},
                                                                             {26, DType::I32},
                                                                             {27, DType::I64},
                                                                             {28, DType::F64},
                                                                             {30, DType::BF16}});

struct BlockType {
  std::uint32_t code;
  std::string_view name;
  std::int64_t elements;
  std::int64_t bytes;
};

constexpr auto kBlockTypes = std::to_array<BlockType>({
    {2, "Q4_0", 32, 18},     {3, "Q4_1", 32, 20},      {6, "Q5_0", 32, 22},      {7, "Q5_1", 32, 24},
    {8, "Q8_0", 32, 34},     {10, "Q2_K", 256, 84},    {11, "Q3_K", 256, 110},   {12, "Q4_K", 256, 144},
    {13, "Q5_K", 256, 176},  {14, "Q6_K", 256, 210},   {15, "Q8_K", 256, 292},   {16, "IQ2_XXS", 256, 66},
    {17, "IQ2_XS", 256, 74}, {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},   {20, "IQ4_NL", 32, 18},
    {21, "IQ3_S", 256, 110}, {22, "IQ2_S", 256, 82},   {23, "IQ4_XS", 256, 136}, {29, "IQ1_M", 256, 56},
    {34, "TQ1_0", 256, 54},  {35, "TQ2_0", 256, 66},   {39, "MXFP4", 32, 17},    {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18},
});

/// A tensor's header, with no elements yet.
StoredTensor describe(std::string name, std::uint32_t code, std::vector<std::int64_t> shape) {
  const auto* plain = std::ranges::find(kPlainTypes, code, &std::pair<std::uint32_t, DType>::first);
  if (plain != kPlainTypes.end()) return {std::move(name), Tensor(plain->second, std::move(shape), nullptr)};
  const auto* blocks = std::ranges::find(kBlockTypes, code, &BlockType::code);
  if (blocks == kBlockTypes.end()) fail("the GGUF type {} is not supported", code);
  bytes_of(DType::U8, shape);
  if (shape.empty() || shape.back() % blocks->elements != 0)
    fail("its rows are not whole {} blocks", blocks->name);
  shape.back() = shape.back() / blocks->elements * blocks->bytes;
  return {std::move(name), Tensor(DType::U8, std::move(shape), nullptr), StoredTensor::Form::Blocks,
          blocks->name};
}

class Reader {
 public:
  explicit Reader(const MappedFile& file) : file_(file), path_(file.path().string()) {}

  std::vector<StoredTensor> read() && {
    const auto version = next<std::uint32_t>();
    if (version == 3U << 24) fail("{}: big-endian GGUF is not supported", path_);
    if (version != 2 && version != 3) fail("{}: GGUF version {} is not supported", path_, version);
    const auto tensor_count = next<std::uint64_t>();
    const std::size_t alignment = read_properties(next<std::uint64_t>());

    std::vector<StoredTensor> tensors;
    std::vector<std::uint64_t> offsets;
    while (tensors.size() < tensor_count) {
      tensors.push_back(next_tensor());
      offsets.push_back(next<std::uint64_t>());
    }
    const std::size_t start = (position_ + alignment - 1) / alignment * alignment;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      Tensor& tensor = tensors[i].tensor;
      const std::size_t offset = start + std::min<std::uint64_t>(offsets[i], file_.size());
      tensor = {tensor.dtype(), tensor.shape(),
                file_.share(offset, tensor.bytes(), "tensor " + tensors[i].name)};
    }
    return tensors;
  }

 private:
  static constexpr std::uint32_t kU32 = 4;
  static constexpr std::uint32_t kString = 8;
  static constexpr std::uint32_t kArray = 9;

  template <class T>
  T next() {
    return read_field<T>(file_, std::exchange(position_, position_ + sizeof(T)), "the header");
  }

  std::string_view next_bytes(std::size_t count) {
    return file_.text(std::exchange(position_, position_ + count), count, "the header");
  }

  std::string_view next_string() { return next_bytes(next<std::uint64_t>()); }

  /// Returns the only one that matters here: the alignment of the data.
  std::size_t read_properties(std::uint64_t count) {
    std::uint32_t alignment = 32;
    for (; count > 0; --count) {
      const std::string_view key = next_string();
      const auto type = next<std::uint32_t>();
      if (key == "general.alignment" && type == kU32) {
        alignment = next<std::uint32_t>();
      } else {
        skip_value(type, 0);
      }
    }
    if (!std::has_single_bit(alignment)) fail("{}: the alignment {} is not a power of two", path_, alignment);
    return alignment;
  }

  void skip_value(std::uint32_t type, int depth) {
    constexpr auto kValueBytes = std::to_array<std::size_t>({1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8});
    constexpr int kDeepest = 16;
    if (type >= kValueBytes.size()) fail("{}: a property has the unknown type {}", path_, type);
    if (depth > kDeepest) fail("{}: a property nests more than {} arrays", path_, kDeepest);
    if (type != kArray) {
      next_bytes(type == kString ? next<std::uint64_t>() : kValueBytes[type]);
      return;
    }
    const auto item_type = next<std::uint32_t>();
    for (auto count = next<std::uint64_t>(); count > 0; --count) skip_value(item_type, depth + 1);
  }

  StoredTensor next_tensor() {
    const std::string name(next_string());
    std::vector<std::int64_t> shape;
    for (auto rank = next<std::uint32_t>(); rank > 0; --rank) shape.push_back(next<std::int64_t>());
    std::ranges::reverse(shape);
    const auto code = next<std::uint32_t>();
    return at_place(path_ + ": tensor " + name, [&] { return describe(name, code, shape); });
  }

  const MappedFile& file_;
  std::string path_;
  std::size_t position_ = kMagic.size();
};

}  // namespace

bool recognize(const MappedFile& file) { return file.text().starts_with(kMagic); }

std::vector<StoredTensor> read(const MappedFile& file) { return Reader(file).read(); }

}  // namespace tidemill::gguf
