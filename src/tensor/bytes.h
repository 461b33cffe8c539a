#pragma once

#include <cstring>
#include <string_view>

#include "support/mapped_file.h"
#include "tidemill/tensor.h"

namespace tidemill {

// Tensors and little-endian fields as the bytes of a file.

template <class T>
T read_field(const MappedFile& file, std::size_t offset, std::string_view what) {
  T field{};
  std::memcpy(&field, file.share(offset, sizeof field, what).get(), sizeof field);
  return field;
}

template <class T>
std::string_view field_bytes(const T& field) {
  return {reinterpret_cast<const char*>(&field), sizeof field};
}

inline std::string_view element_bytes(const Tensor& tensor) { return {tensor.data<char>(), tensor.bytes()}; }

}  // namespace tidemill
