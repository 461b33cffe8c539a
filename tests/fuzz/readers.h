#pragma once

#include <cstdint>
#include <string_view>

namespace tidemill::fuzz {

/// What a mutation has to keep intact to get past the first checks.
enum class Syntax : std::uint8_t { Text, Protobuf, Safetensors, Npy, Binary };

struct Reader {
  std::string_view name;
  Syntax syntax;
  /// Throws an Error or returns. Anything else is a fault. It may write files in the current folder.
  void (*read)(std::string_view contents);
};

/// If there is none, the Error lists the names.
const Reader& reader_named(std::string_view name);

}  // namespace tidemill::fuzz
