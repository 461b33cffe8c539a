#include "values.h"

#include <algorithm>

#include "tensor_text.h"
#include "terminal.h"

namespace tidemill::cli {
namespace {

bool names_a_file(std::string_view text) { return text.starts_with('@') || text.starts_with('+'); }

/// IREE's integers have no sign, and it keeps booleans in i8.
Tensor as_signless(const Tensor& tensor, DType wanted) {
  const auto is_whole = [](DType dtype) { return is_integer(dtype) || dtype == DType::Bool; };
  const DType dtype = tensor.dtype();
  if (dtype == wanted || !is_whole(dtype) || !is_whole(wanted) || size_of(dtype) != size_of(wanted))
    return tensor;
  const Tensor converted(wanted, tensor.shape());
  for (std::int64_t i = 0; i < tensor.size(); ++i) converted.set_integer(i, tensor.get_integer(i));
  return converted;
}

}  // namespace

ValueReader::ValueReader(const Options& options, const std::vector<Parameter>& parameters,
                         std::string_view noun, Sources& sources)
    : parameters_(parameters),
      noun_(noun),
      sources_(sources),
      ignores_signs_(options.like_iree),
      sample_rate_(options.sample_rate) {}

void ValueReader::read(std::string_view text) {
  if (text.size() >= 2 && text.front() == '"' && text.back() == '"') text = text.substr(1, text.size() - 2);
  const std::size_t equals = text.find('=');
  const auto named = std::ranges::find(parameters_, text.substr(0, equals), &Parameter::name);
  if (equals != std::string_view::npos && named != parameters_.end()) {
    add(*named, read_value(text.substr(equals + 1), *named));
  } else if (text.starts_with('*') && equals == std::string_view::npos) {
    const std::string path(text.substr(1));
    const std::vector<NamedTensor> arrays = read_tensors(sources_.emplace_back(path));
    for (std::size_t& next = cursors_[path]; next < arrays.size(); ++next)
      add(next_parameter(), arrays[next].tensor);
  } else {
    const Parameter& parameter = next_parameter();
    add(parameter, read_value(text, parameter));
  }
}

const Parameter& ValueReader::next_parameter() const {
  for (const bool optional : {false, true}) {
    for (const Parameter& parameter : parameters_) {
      if (parameter.is_optional() == optional &&
          std::ranges::count(values_, parameter.name, &NamedTensor::name) == 0)
        return parameter;
    }
  }
  throw Error(fmt::format("the function {} only {}", noun_ == "input" ? "takes" : "has",
                          counted(std::ssize(parameters_), noun_)));
}

void ValueReader::add(const Parameter& parameter, const Tensor& tensor) {
  values_.push_back({parameter.name, ignores_signs_ ? as_signless(tensor, parameter.dtype) : tensor});
}

Tensor ValueReader::read_value(std::string_view text, const Parameter& parameter) {
  // It marks an argument as storage for a result, which is an argument like any other here.
  if (text.starts_with('&')) text.remove_prefix(1);
  if (names_a_file(text)) return read_file(text, parameter);
  const std::size_t equals = text.find('=');
  const std::string_view prefix = text.substr(0, equals);
  const std::optional<TensorType> type = parse_type(prefix, parameter.dtype);
  if (equals == std::string_view::npos) {
    if (text.empty()) throw Error("there is no value");
    if (type) return parse_values("", *type);
    std::error_code ignored;
    const bool is_path = text.find_first_not_of("0123456789+-.eE,[] ") != std::string_view::npos &&
                         std::filesystem::is_regular_file(text, ignored);
    return is_path ? read_file(fmt::format("@{}", text), parameter)
                   : parse_values(text, {parameter.dtype, parameter.typical_shape()});
  }
  if (!type) throw Error(fmt::format("'{}' is neither an input's name nor a type such as 2x3xf32", prefix));
  const std::string_view values = text.substr(equals + 1);
  if (!names_a_file(values)) return parse_values(values, *type);
  std::size_t& offset = cursor(values);
  const Tensor tensor =
      read_raw_tensor(sources_.emplace_back(values.substr(1)), type->dtype, type->shape, offset);
  offset += tensor.bytes();
  return tensor;
}

/// `@` starts a file again, and `+` goes on from where it was left.
std::size_t& ValueReader::cursor(std::string_view reference) {
  std::size_t& position = cursors_[std::string(reference.substr(1))];
  if (reference.starts_with('@')) position = 0;
  return position;
}

Tensor ValueReader::read_file(std::string_view reference, const Parameter& parameter) {
  const std::filesystem::path path = sources_.emplace_back(reference.substr(1));
  if (const std::optional<Audio> audio = read_wav(path)) return read_sound(*audio, parameter);
  if (const std::optional<Tensor> image = read_image(path, parameter)) return *image;
  const std::vector<NamedTensor> arrays = read_tensors(path);
  const auto named = std::ranges::find(arrays, parameter.name, &NamedTensor::name);
  if (named != arrays.end()) return named->tensor;
  if (arrays.size() > 1 && !arrays.front().name.empty())
    throw Error("the file has no tensor named " + parameter.name);
  std::size_t& next = cursor(reference);
  if (next >= arrays.size()) throw Error("the file has no more arrays");
  return arrays[next++].tensor;
}

Tensor ValueReader::read_sound(const Audio& audio, const Parameter& parameter) {
  if (sample_rate_.value_or(audio.sample_rate) != audio.sample_rate) {
    throw Error(fmt::format("its sample rate is {0} Hz, and not {1}; `ffmpeg -i IN -ar {1} OUT` converts it",
                            audio.sample_rate, *sample_rate_));
  }
  sample_rate_ = audio.sample_rate;
  const Tensor tensor = fit_audio(audio, parameter);
  if (tensor.size() < audio.samples.size())
    remark("note: {} takes one channel, so it gets the mean of {}", parameter.name, audio.samples.shape()[0]);
  return tensor;
}

}  // namespace tidemill::cli
