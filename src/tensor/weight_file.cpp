#include "tensor/weight_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "support/error.h"
#include "tensor/gguf.h"
#include "tensor/irpa.h"
#include "tensor/npy.h"
#include "tensor/safetensors.h"
#include "tensor/stray_file.h"

namespace tidemill {
namespace {

namespace fs = std::filesystem;

std::vector<StoredTensor> as_stored(const std::vector<NamedTensor>& tensors) {
  std::vector<StoredTensor> stored;
  for (const auto& [name, tensor] : tensors) stored.push_back({name, tensor});
  return stored;
}

fs::path only_weight_file(const fs::path& folder) {
  for (const std::string_view ending : {".safetensors.index.json", ".safetensors", ".irpa", ".gguf"}) {
    std::set<std::string> names;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      const std::string name = entry.path().filename().string();
      if (name.ends_with(ending) && !name.starts_with('.')) names.insert(name);
    }
    if (error) fail("{}: cannot open: {}", folder.string(), error.message());
    if (names.size() > 1)
      fail("{}: name the weight files that you mean, of {}", folder.string(), fmt::join(names, ", "));
    if (!names.empty()) return folder / *names.begin();
  }
  fail("{}: this folder holds no .safetensors, .irpa or .gguf file", folder.string());
}

/// The length that starts a safetensors file may look like a brace, but it has zero bytes, and text has none.
bool is_json(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return start != std::string_view::npos && text[start] == '{' &&
         text.substr(0, sizeof(std::uint64_t)).find('\0') == std::string_view::npos;
}

std::vector<fs::path> shards_of(const MappedFile& index) {
  const std::string path = index.path().string();
  const auto json = nlohmann::json::parse(index.text(), nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) fail("{}: the safetensors index is not valid JSON", path);
  const auto map = json.find("weight_map");
  if (map == json.end() || !map->is_object() || map->empty())
    fail("{}: this JSON file has no weight_map, so it is not a safetensors index", path);
  std::set<fs::path> shards;
  for (const auto& item : map->items()) {
    const fs::path name = item.value().is_string() ? item.value().get<std::string>() : "";
    if (name.empty() || name.has_parent_path())
      fail("{}: the shard of {} is not the name of a file beside the index", path, item.key());
    shards.insert(index.path().parent_path() / name);
  }
  return {shards.begin(), shards.end()};
}

}  // namespace

std::vector<StoredTensor> read_stored_tensors(const MappedFile& file) {
  if (irpa::recognize(file)) return irpa::read(file);
  if (gguf::recognize(file)) return gguf::read(file);
  if (npy::recognize(file)) return as_stored(npy::read(file));
  if (safetensors::recognize(file)) return as_stored(safetensors::read(file));
  refuse_stray_file(file);
  constexpr std::size_t kShortestFile = 10;
  if (file.size() < kShortestFile)
    fail("{}: the file is truncated: it has {} bytes", file.path().string(), file.size());
  fail("{}: not a safetensors, npy, irpa or GGUF file", file.path().string());
}

std::vector<fs::path> weight_files(const fs::path& path) {
  std::error_code ignored;  // A path that cannot be examined is reported when it is opened.
  const MappedFile file(fs::is_directory(path, ignored) ? only_weight_file(path) : path);
  return is_json(file.text()) ? shards_of(file) : std::vector{file.path()};
}

}  // namespace tidemill
