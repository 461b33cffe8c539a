#include "tidemill/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "support/error.h"
#include "support/memory.h"
#include "tensor/dtype.h"

namespace tidemill {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are kept as the low bytes of a word");

std::uint64_t load_bits(const Tensor& tensor, std::int64_t position) {
  const std::size_t size = size_of(part_type(tensor.dtype()));
  std::uint64_t bits = 0;
  std::memcpy(&bits, tensor.data() + (position * size), size);
  return bits;
}

void store_bits(const Tensor& tensor, std::int64_t position, std::uint64_t bits) {
  const std::size_t size = size_of(part_type(tensor.dtype()));
  std::memcpy(tensor.data() + (position * size), &bits, size);
}

std::string spell_type(DType dtype, std::span<const std::int64_t> shape) {
  return fmt::format("{}[{}]", name_of(dtype), fmt::join(shape, ","));
}

}  // namespace

std::size_t bytes_of(DType dtype, std::span<const std::int64_t> shape) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 56;
  // Sizes of 0 are left out, so that the strides of an empty tensor cannot overflow either.
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t size : shape) {
    if (size < 0) fail("{} has a negative size", spell_type(dtype, shape));
    if (size > kLimit / bytes) fail("{} is too large", spell_type(dtype, shape));
    bytes *= std::max<std::int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<std::size_t>(bytes);
}

Tensor::Tensor(DType dtype, std::vector<std::int64_t> shape)
    : dtype_(dtype), shape_(std::move(shape)), data_(allocate(bytes_of(dtype_, shape_))) {}

Tensor::Tensor(DType dtype, std::vector<std::int64_t> shape, std::shared_ptr<void> data)
    : dtype_(dtype), shape_(std::move(shape)), data_(std::move(data)) {
  bytes_of(dtype_, shape_);
}

std::int64_t Tensor::size() const {
  return std::accumulate(shape_.begin(), shape_.end(), std::int64_t{1}, std::multiplies());
}

double Tensor::get(std::int64_t position) const {
  const DType part = part_type(dtype_);
  if (!is_float(part)) return static_cast<double>(get_integer(position));
  const std::uint64_t bits = load_bits(*this, position);
  if (part == DType::F64) return std::bit_cast<double>(bits);
  if (part == DType::F32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return decode_float(part, static_cast<std::uint16_t>(bits));
}

void Tensor::set(std::int64_t position, double value) const {
  const DType part = part_type(dtype_);
  if (part == DType::F64) {
    store_bits(*this, position, std::bit_cast<std::uint64_t>(value));
  } else if (part == DType::F32) {
    store_bits(*this, position, std::bit_cast<std::uint32_t>(static_cast<float>(value)));
  } else if (is_float(part)) {
    store_bits(*this, position, encode_float(part, static_cast<float>(value)));
  } else {
    set_integer(position, part == DType::Bool ? std::int64_t{value != 0} : truncate_to_integer(value));
  }
}

std::int64_t Tensor::get_integer(std::int64_t position) const {
  return wrap_to(dtype_, static_cast<std::int64_t>(load_bits(*this, position)));
}

void Tensor::set_integer(std::int64_t position, std::int64_t value) const {
  store_bits(*this, position, static_cast<std::uint64_t>(wrap_to(dtype_, value)));
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  std::copy_n(data(), bytes(), copy.data());
  return copy;
}

std::string Tensor::type_string() const { return spell_type(dtype_, shape_); }

}  // namespace tidemill
