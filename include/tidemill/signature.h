#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/tensor.h"

namespace tidemill {

/// A number that each call takes from its inputs' shapes.
struct SizeVariable {
  std::string name;
  std::int64_t min;
  std::optional<std::int64_t> max;
  /// The program's default, or else its smallest declared value.
  std::int64_t typical;
};

struct Dimension {
  /// As in "32*s0". Empty if the size is fixed.
  std::string formula;
  /// The size when every variable has its typical value.
  std::int64_t typical;
};

/// An input or a result.
struct TIDEMILL_API Parameter {
  std::string name;
  DType dtype;
  std::vector<Dimension> shape;
  /// Whether a call updates this input in place.
  bool overwritten = false;

  std::vector<std::int64_t> typical_shape() const;
  /// As in `i64[4,32*s0]`.
  std::string type_string() const;
};

/// A tensor that is stored outside the program's text.
struct TIDEMILL_API WeightInfo {
  std::string scope;
  std::string key;
  DType dtype;
  std::vector<std::int64_t> shape;
  /// Where the program itself says that it lies, as Core ML programs do. Otherwise empty.
  std::filesystem::path file;

  /// `scope::key`, or the key alone.
  std::string name() const;
  std::string type_string() const;
};

struct Signature {
  std::vector<Parameter> inputs;
  std::vector<Parameter> results;
  std::vector<SizeVariable> sizes;
  /// Only those on which a result or an overwritten input depends.
  std::vector<WeightInfo> weights;
  /// The least precise float type that the function computes with, which bounds its accuracy.
  DType narrowest_float = DType::F64;
};

}  // namespace tidemill
