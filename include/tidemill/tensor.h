#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tidemill/export.h"

namespace tidemill {

/// Element types. A `Bool` takes one byte; a complex number is its real part, then its imaginary part.
enum class DType : std::uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  F16,
  BF16,
  F32,
  F64,
  C64,
  C128,
};

constexpr bool is_float(DType t) { return t >= DType::F8E4M3FN && t <= DType::F64; }
constexpr bool is_complex(DType t) { return t == DType::C64 || t == DType::C128; }
constexpr bool is_integer(DType t) { return t >= DType::I8 && t <= DType::U32; }

TIDEMILL_API std::size_t size_of(DType dtype);
/// The spelling in messages and on the command line: `i1`, `i32`, `ui8`, `f8E4M3FN`, `bf16`, `cf64`.
TIDEMILL_API std::string_view name_of(DType dtype);
TIDEMILL_API std::optional<DType> dtype_named(std::string_view name);
/// Throws an Error for a negative size, or for more bytes than any machine has.
TIDEMILL_API std::size_t bytes_of(DType dtype, std::span<const std::int64_t> shape);

/// A dense row-major array. Copies share their elements.
class TIDEMILL_API Tensor {
 public:
  Tensor() = default;
  /// Allocates zeroed elements.
  Tensor(DType dtype, std::vector<std::int64_t> shape);
  /// Views elements that `data` keeps alive. They need no alignment.
  Tensor(DType dtype, std::vector<std::int64_t> shape, std::shared_ptr<void> data);

  DType dtype() const { return dtype_; }
  const std::vector<std::int64_t>& shape() const { return shape_; }
  std::int64_t size() const;
  std::size_t bytes() const { return static_cast<std::size_t>(size()) * size_of(dtype_); }
  const std::shared_ptr<void>& storage() const { return data_; }
  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_.get());
  }

  /// An element by its row-major position. Each complex number counts as two.
  double get(std::int64_t position) const;
  /// Rounds to nearest, ties to even, for floats; truncates for integers.
  void set(std::int64_t position, double value) const;
  /// For integer and bool tensors: exact for all of i64, unlike a double. Values that do not fit wrap around.
  std::int64_t get_integer(std::int64_t position) const;
  void set_integer(std::int64_t position, std::int64_t value) const;

  /// A copy with elements of its own.
  Tensor clone() const;

  /// As in `f32[4,128]`.
  std::string type_string() const;

 private:
  DType dtype_ = DType::F32;
  std::vector<std::int64_t> shape_;
  std::shared_ptr<void> data_;
};

}  // namespace tidemill
