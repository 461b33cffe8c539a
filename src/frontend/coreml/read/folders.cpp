// The two kinds of folder, and the JSON files in them.

#include <nlohmann/json.hpp>

#include "frontend/coreml/read/readers.h"
#include "frontend/coreml/weight_files.h"
#include "support/error.h"
#include "support/mapped_file.h"

namespace tidemill::frontend::coreml {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// Calls `read` with the file's contents.
template <class Read>
auto read_json(const fs::path& file, Read read) {
  try {
    return read(Json::parse(MappedFile(file).text()));
  } catch (const Json::exception& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

/// Empty if the object lacks it.
const Json& list_in(const Json& object, const char* key) {
  static const Json kEmpty = Json::array();
  return object.contains(key) ? object[key] : kEmpty;
}

Colors colors_named(const std::string& space) {
  if (space == "RGB") return Colors::Rgb;
  if (space == "BGR") return Colors::Bgr;
  return space == "Grayscale" ? Colors::Gray : Colors::FloatGray;
}

void mark_images(const Json& described, Function& function) {
  for (const char* schema : {"inputSchema", "outputSchema"}) {
    for (const Json& feature : list_in(described, schema)) {
      if (feature.value("type", "") == "Image")
        function.features[feature.at("name")].colors = colors_named(feature.at("colorspace"));
    }
  }
}

void read_metadata(const Json& metadata, Model& model) {
  model.default_entry = metadata.value("defaultFunctionName", model.default_entry);
  for (Entry& entry : model.entries) {
    const Json* described = &metadata;
    for (const Json& function : list_in(metadata, "functions")) {
      if (function.at("name") == entry.name) described = &function;
    }
    for (Function& stage : entry.stages) mark_images(*described, stage);
    if (!entry.outputs.empty()) continue;
    for (const Json& output : list_in(*described, "outputSchema")) entry.outputs.push_back(output.at("name"));
  }
}

/// coremldata.bin is undocumented. In all that we have seen, a ModelDescription follows a header with a name
/// in it. Each has its length before it. Empty if the file is otherwise.
std::string_view description_in(std::string_view data) {
  const auto take_after = [&](std::size_t skipped) {
    std::uint64_t length = 0;
    data.remove_prefix(std::min(skipped, data.size()));
    data.remove_prefix(data.copy(reinterpret_cast<char*>(&length), sizeof length));
    const std::string_view taken = data.substr(0, length <= data.size() ? length : 0);
    data.remove_prefix(taken.size());
    return taken;
  };
  constexpr std::size_t kBeforeName = 28, kBeforeDescription = 32;
  return take_after(kBeforeName) == "generic" ? take_after(kBeforeDescription) : "";
}

/// metadata.json says which inputs are optional, but not what they default to.
void read_default_values(const fs::path& file, Model& model) {
  const MappedFile data(model.files.emplace_back(file));
  try {
    const Message description(description_in(data.text()));
    for (Entry& entry : model.entries) {
      for (const auto& [name, feature] : described_features(description, entry.name)) {
        for (Function& stage : entry.stages) stage.features[name].default_value = feature.default_value;
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the model still runs, given all its inputs.
  }
}

Model read_stages(const fs::path& folder, int depth) {
  constexpr int kDeepest = 8;  // A link could lead back to its own folder.
  Model model{.file = folder.string(), .root = folder};
  if (const fs::path file = folder / "model.mil"; is_there(file)) {
    const MappedFile text(file);
    model = read_text(find_program(file.string(), text.text(), nullptr), folder);
    model.files = {file};
    return model;
  }
  if (is_there(folder / "model.espresso.net"))
    at_place(model.file, [] { refuse_older_format("NeuralNetwork"); });
  for (int i = 0; depth < kDeepest && is_there(folder / fmt::format("model{}", i)); ++i) {
    const std::string name = fmt::format("model{}", i);
    Model part = read_stages(folder / name, depth + 1);
    at_place(model.file, [&] { add_stages(model, std::move(part), name); });
  }
  if (!model.entries.empty()) return model;
  if (is_there(folder / "coremldata.bin"))
    at_place(model.file, [] { refuse_older_format("model with no model.mil"); });
  fail("{}: this folder holds no model.mil or Manifest.json", model.file);
}

}  // namespace

Model read_compiled(const fs::path& folder) {
  Model model = read_stages(folder, 0);
  if (const fs::path file = folder / "metadata.json"; is_there(file))
    read_json(model.files.emplace_back(file),
              [&](const Json& metadata) { read_metadata(metadata.at(0), model); });
  if (const fs::path file = folder / "coremldata.bin"; is_there(file)) read_default_values(file, model);
  return model;
}

Model read_package(const fs::path& folder) {
  const fs::path manifest = folder / "Manifest.json";
  const std::string path = read_json(manifest, [](const Json& json) {
    return json.at("itemInfoEntries")
        .at(json.at("rootModelIdentifier").get<std::string>())
        .at("path")
        .get<std::string>();
  });
  const fs::path file = folder / "Data" / path;
  if (!lies_inside(file, folder)) fail("{}: `{}` lies outside the model's folder", manifest.string(), path);
  const MappedFile contents(file);
  if (!contents.text().starts_with('\x08')) refuse_other_format(file.string(), contents.text());
  Model model = read_specification(file, contents.text());
  model.root = folder;
  model.files = {manifest, file};
  return model;
}

}  // namespace tidemill::frontend::coreml
