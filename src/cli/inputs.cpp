#include "inputs.h"

#include <algorithm>

#include "terminal.h"

namespace tidemill::cli {

Weights read_weights(const Options& options, Sources& sources) {
  Weights weights;
  for (const std::string& text : options.weights) {
    std::error_code ignored;
    const std::size_t equals = text.find('=');
    const bool has_scope = equals != std::string::npos && !std::filesystem::exists(text, ignored);
    weights.add_file(text.substr(has_scope ? equals + 1 : 0), text.substr(0, has_scope ? equals : 0));
  }
  sources.insert(sources.end(), weights.files().begin(), weights.files().end());
  return weights;
}

Inputs read_inputs(const Options& options, const Signature& signature, Sources& sources) {
  if (!options.inputs_file.empty()) {
    const std::vector<NamedTensor> tensors = read_tensors(sources.emplace_back(options.inputs_file));
    if (std::ranges::count(tensors, "", &NamedTensor::name) == 0) return {tensors, options.sample_rate};
    throw Error(fmt::format("{0}: its tensors have no names: use --input '*{0}'", options.inputs_file));
  }
  ValueReader reader(options, signature.inputs, "input", sources);
  for (const std::string& text : options.inputs) {
    try {
      reader.read(text);
    } catch (const Error& error) {
      throw Error(fmt::format("--input {:.60}: {}", text, error.what()));
    }
  }
  return {reader.values(), reader.sample_rate()};
}

}  // namespace tidemill::cli
