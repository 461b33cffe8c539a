// The messages of coremltools' Model.proto and FeatureTypes.proto, which wrap a program and describe it.

#include <cstring>

#include "frontend/coreml/read/readers.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

constexpr int kDescription = 2, kPipelineClassifier = 200, kPipelineRegressor = 201, kPipeline = 202,
              kProgram = 502;
constexpr int kFeatureName = 1, kModelInputs = 1, kModelOutputs = 10;

std::string name_of_kind(int field) {
  switch (field) {
    case 300:
    case 400: return "linear model";
    case 301:
    case 401: return "support vector machine";
    case 302:
    case 402: return "tree ensemble";
    case 303:
    case 403:
    case 500: return "NeuralNetwork";
    case 404: return "nearest-neighbour classifier";
    case 610: return "NonMaximumSuppression model";
    default: return fmt::format("model of kind {}", field);
  }
}

ir::Range read_range(const Message& range) {
  constexpr int kLower = 1, kUpper = 2;
  return {range.integer(kLower), range.integer(kUpper)};
}

template <class Real>
double read_real(const Message& message, int field) {
  const std::string_view bytes = message.bytes(field);
  if (bytes.size() != sizeof(Real)) fail("a default value is damaged");
  Real value = 0;
  std::memcpy(&value, bytes.begin(), sizeof value);
  return value;
}

double read_default(const Message& array) {
  constexpr int kInt = 41, kFloat = 51, kDouble = 61;
  if (array.has(kFloat)) return read_real<float>(array, kFloat);
  return array.has(kDouble) ? read_real<double>(array, kDouble) : static_cast<double>(array.integer(kInt));
}

Feature read_array(const Message& array) {
  constexpr int kShape = 1, kEnumerated = 21, kRanges = 31;
  Feature feature{.default_shape = array.integers(kShape)};
  for (const Message& choice : array.message(kEnumerated).messages(kItems))
    feature.allow(choice.integers(kShape));
  for (const Message& range : array.message(kRanges).messages(kItems))
    feature.ranges.push_back(read_range(range));
  return feature;
}

Feature read_image(const Message& image) {
  constexpr int kWidth = 1, kHeight = 2, kColorSpace = 3, kEnumerated = 21, kRanges = 31;
  Feature feature{.default_shape = {image.integer(kHeight), image.integer(kWidth)}};
  switch (image.integer(kColorSpace)) {
    case 10: feature.colors = Colors::Gray; break;
    case 20: feature.colors = Colors::Rgb; break;
    case 30: feature.colors = Colors::Bgr; break;
    case 40: feature.colors = Colors::FloatGray; break;
    default: fail("the colour space {} is not known", image.integer(kColorSpace));
  }
  for (const Message& size : image.message(kEnumerated).messages(kItems))
    feature.allow({size.integer(kHeight), size.integer(kWidth)});
  if (const Message ranges = image.message(kRanges); image.has(kRanges))
    feature.ranges = {read_range(ranges.message(kHeight)), read_range(ranges.message(kWidth))};
  return feature;
}

void add_features(const Message& owner, int field, std::map<std::string, Feature>& features) {
  constexpr int kType = 3, kImage = 4, kArray = 5, kOptional = 1000;
  for (const Message& described : owner.messages(field)) {
    const Message type = described.message(kType);
    Feature feature = type.has(kImage) ? read_image(type.message(kImage)) : read_array(type.message(kArray));
    if (type.integer(kOptional) != 0) feature.default_value = read_default(type.message(kArray));
    features.emplace(described.text(kFeatureName), std::move(feature));
  }
}

Model read_model(const Message& message, const std::filesystem::path& file);

void read_pipeline(const Message& pipeline, const Message& description, Model& model) {
  constexpr int kModels = 1, kNames = 2;
  const std::vector<std::string> names = pipeline.texts(kNames);
  const std::vector<Message> parts = pipeline.messages(kModels);
  if (parts.empty()) fail("the pipeline is empty");
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string name = i < names.size() ? names[i] : fmt::format("model{}", i);
    add_stages(model, at_place(name, [&] { return read_model(parts[i], model.file); }), name);
  }
  for (const Message& output : description.messages(kModelOutputs))
    model.entries[0].outputs.push_back(output.text(kFeatureName));
}

Model read_model(const Message& message, const std::filesystem::path& file) {
  constexpr int kDefaultFunction = 21;
  const Message description = message.message(kDescription);
  Model model{
      .file = file.string(), .root = file.parent_path(), .default_entry = description.text(kDefaultFunction)};
  const int kind = message.last_field();
  if (kind == kProgram) {
    std::vector<Function> functions = read_functions(message.message(kProgram));
    for (Function& function : functions) {
      function.folder = model.root;
      function.features = described_features(description, function.name);
    }
    add_entries(model, std::move(functions));
  } else if (kind == kPipeline) {
    read_pipeline(message.message(kind), description, model);
  } else if (kind == kPipelineClassifier || kind == kPipelineRegressor) {
    read_pipeline(message.message(kind).message(kItems), description, model);
  } else if (kind < kPipelineClassifier) {
    fail("the specification holds no model");
  } else {
    refuse_older_format(name_of_kind(kind));
  }
  return model;
}

}  // namespace

void refuse_older_format(std::string_view format) {
  fail(
      "this is a Core ML {}, and only ML Programs run; convert a network from its source with "
      "`coremltools.convert(..., convert_to=\"mlprogram\")`",
      format);
}

std::map<std::string, Feature> described_features(const Message& description, std::string_view function) {
  constexpr int kFunctions = 20, kFunctionName = 1, kFunctionInputs = 2, kFunctionOutputs = 3;
  std::map<std::string, Feature> features;
  for (const Message& described : description.messages(kFunctions)) {
    if (described.bytes(kFunctionName) != function) continue;
    for (const int field : {kFunctionInputs, kFunctionOutputs}) add_features(described, field, features);
  }
  for (const int field : {kModelInputs, kModelOutputs}) add_features(description, field, features);
  return features;
}

bool is_specification(std::string_view contents) {
  try {
    // It starts with its version. So does an ONNX file, whose fields have small numbers.
    return contents.starts_with('\x08') && Message(contents).last_field() >= kPipelineClassifier;
  } catch (const Error&) {
    return false;
  }
}

Model read_specification(const std::filesystem::path& file, std::string_view contents) {
  return at_place(file.string(), [&] { return read_model(Message(contents), file); });
}

}  // namespace tidemill::frontend::coreml
