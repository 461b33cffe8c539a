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

/// What the channels of an image, which is a tensor [1, channels, height, width], stand for.
enum class Colors : std::uint8_t {
  None,  ///< It is no image.
  Gray,  ///< This and the next two run from 0 to 255.
  Rgb,
  Bgr,
  FloatGray,
};

/// An input or a result.
struct TIDEMILL_API Parameter {
  std::string name;
  DType dtype;
  std::vector<Dimension> shape;
  /// Whether a call updates this input in place.
  bool overwritten = false;
  /// Whether this input carries a Core ML model's state from call to call: see Function::make_state().
  bool state = false;
  /// What fills an optional input that is not given.
  std::optional<double> default_value;
  Colors colors = Colors::None;
  /// The program's own spelling of a type that only a call settles: see Signature::why_per_call. Then `dtype`
  /// and `shape` are no more than an example.
  std::string open_type;

  /// Whether Function::arrange_inputs() has a value for this input.
  bool is_optional() const { return state || default_value; }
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

/// What the results of a Core ML classifier mean.
struct Classifier {
  /// The result that holds the position of the best label.
  std::string best;
  /// The result that holds each label's probability.
  std::string probabilities;
  std::vector<std::string> labels;
  /// Whether the model's labels are integers, here spelled in decimal.
  bool numbered = false;
};

struct Signature {
  std::vector<Parameter> inputs;
  std::vector<Parameter> results;
  std::vector<SizeVariable> sizes;
  /// Only those on which a result or an overwritten input depends.
  std::vector<WeightInfo> weights;
  /// The least precise float type that the function computes with, which bounds its accuracy.
  DType narrowest_float = DType::F64;
  std::optional<Classifier> classifier;
  /// Empty if one compilation serves every size. Otherwise, as for an input of unknown rank, it says why the
  /// function is compiled for the types and sizes of each call. Function::specialize() gives the full
  /// signature.
  std::string why_per_call;
};

}  // namespace tidemill
