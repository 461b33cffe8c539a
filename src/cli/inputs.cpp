#include "inputs.h"

#include <algorithm>
#include <map>

#include "tensor_text.h"
#include "terminal.h"

namespace tidemill::cli {
namespace {

/// Reads the values of --input, which have the forms that iree-run-module takes.
class InputReader {
 public:
  InputReader(const Signature& signature, Sources& sources)
      : parameters_(signature.inputs), sources_(sources) {}

  void read(std::string_view text) {
    if (text.size() >= 2 && text.front() == '"' && text.back() == '"') text = text.substr(1, text.size() - 2);
    const std::size_t equals = text.find('=');
    const auto named = std::ranges::find(parameters_, text.substr(0, equals), &Parameter::name);
    if (equals != std::string_view::npos && named != parameters_.end()) {
      given_.push_back({named->name, read_value(text.substr(equals + 1), *named)});
    } else if (text.starts_with('*')) {
      const std::string path(text.substr(1));
      const std::vector<NamedTensor> arrays = read_tensors(sources_.emplace_back(path));
      for (std::size_t& next = cursors_[path]; next < arrays.size(); ++next) {
        given_.push_back({next_parameter().name, arrays[next].tensor});
      }
    } else {
      const Parameter& parameter = next_parameter();
      given_.push_back({parameter.name, read_value(text, parameter)});
    }
  }

  const std::vector<NamedTensor>& given() const { return given_; }

 private:
  static bool names_a_file(std::string_view text) { return text.starts_with('@') || text.starts_with('+'); }

  const Parameter& next_parameter() const {
    for (const Parameter& parameter : parameters_) {
      if (std::ranges::count(given_, parameter.name, &NamedTensor::name) == 0) return parameter;
    }
    throw Error("the function takes only " + counted(std::ssize(parameters_), "input"));
  }

  Tensor read_value(std::string_view text, const Parameter& parameter) {
    if (names_a_file(text)) return read_array(text, parameter);
    if (text.starts_with('&')) throw Error("storage for results cannot be passed in");
    const std::size_t equals = text.find('=');
    const std::string_view prefix = text.substr(0, equals);
    const std::optional<TensorType> type = parse_type(prefix, parameter.dtype);
    if (equals == std::string_view::npos) {
      if (text.empty()) throw Error("there is no value");
      return type ? parse_values("", *type)
                  : parse_values(text, {parameter.dtype, parameter.typical_shape()});
    }
    if (!type) throw Error(fmt::format("'{}' is neither an input's name nor a type such as 2x3xf32", prefix));
    const std::string_view values = text.substr(equals + 1);
    return names_a_file(values) ? read_bytes(values, *type) : parse_values(values, *type);
  }

  /// `@` starts a file again, and `+` goes on from where it was left.
  std::size_t& cursor(std::string_view reference) {
    std::size_t& position = cursors_[std::string(reference.substr(1))];
    if (reference.starts_with('@')) position = 0;
    return position;
  }

  Tensor read_array(std::string_view reference, const Parameter& parameter) {
    const std::vector<NamedTensor> arrays = read_tensors(sources_.emplace_back(reference.substr(1)));
    const auto named = std::ranges::find(arrays, parameter.name, &NamedTensor::name);
    if (named != arrays.end()) return named->tensor;
    if (arrays.size() > 1 && !arrays.front().name.empty())
      throw Error("the file has no tensor named " + parameter.name);
    std::size_t& next = cursor(reference);
    if (next >= arrays.size()) throw Error("the file has no more arrays");
    return arrays[next++].tensor;
  }

  Tensor read_bytes(std::string_view reference, const TensorType& type) {
    std::size_t& offset = cursor(reference);
    const Tensor tensor =
        read_raw_tensor(sources_.emplace_back(reference.substr(1)), type.dtype, type.shape, offset);
    offset += tensor.bytes();
    return tensor;
  }

  const std::vector<Parameter>& parameters_;
  Sources& sources_;
  /// By path: the next array of an npy file, or the next byte of a raw one.
  std::map<std::string, std::size_t> cursors_;
  std::vector<NamedTensor> given_;
};

}  // namespace

Weights read_weights(const Options& options, Sources& sources) {
  Weights weights;
  for (const std::string& text : options.weights) {
    std::error_code ignored;
    const std::size_t equals = text.find('=');
    const bool has_scope = equals != std::string::npos && !std::filesystem::exists(text, ignored);
    weights.add_file(sources.emplace_back(text.substr(has_scope ? equals + 1 : 0)),
                     text.substr(0, has_scope ? equals : 0));
  }
  return weights;
}

std::vector<NamedTensor> read_inputs(const Options& options, const Signature& signature, Sources& sources) {
  if (!options.inputs_file.empty()) {
    std::vector<NamedTensor> tensors = read_tensors(sources.emplace_back(options.inputs_file));
    if (std::ranges::count(tensors, "", &NamedTensor::name) == 0) return tensors;
    throw Error(fmt::format("{0}: its tensors have no names: use --input '*{0}'", options.inputs_file));
  }
  InputReader reader(signature, sources);
  for (const std::string& text : options.inputs) {
    try {
      reader.read(text);
    } catch (const Error& error) {
      throw Error(fmt::format("--input {:.60}: {}", text, error.what()));
    }
  }
  return reader.given();
}

}  // namespace tidemill::cli
