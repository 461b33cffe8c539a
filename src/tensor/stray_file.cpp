#include "tensor/stray_file.h"

#include <algorithm>
#include <cctype>
#include <string>
#include <utility>

#include "support/error.h"

namespace tidemill {
namespace {

using namespace std::string_view_literals;
using Telltale = std::pair<std::string_view, std::string_view>;

constexpr std::string_view kWebPage =
    "is an HTML page; download the raw file, and not the page that shows it";

constexpr Telltale kBinary[] = {
    {"PK\x03\x04", "is a zip archive, such as a PyTorch checkpoint, an .npz file or a compiled IREE module"},
    {"\x80\x02\x8a\x0a", "is a pickled PyTorch checkpoint; save its tensors as safetensors"},
    {"\x1F\x8B\x08", "is compressed; unpack it with `gunzip`"},
};

/// In lower case.
constexpr Telltale kText[] = {
    {"version https://git-lfs", "is a Git LFS pointer; `git lfs pull` fetches the real file"},
    {"/annex/objects/", "is a git-annex pointer; `git annex get` fetches the real file"},
    {"<!doctype html", kWebPage},
    {"<html", kWebPage},
};

}  // namespace

std::optional<std::string_view> describe_stray_file(std::string_view contents) {
  for (const auto& [signature, description] : kBinary) {
    if (contents.starts_with(signature)) return description;
  }
  constexpr std::size_t kExamined = 1024;
  std::string start(contents.substr(0, kExamined));
  start.erase(0, start.find_first_not_of(" \t\r\n\xEF\xBB\xBF"sv));
  std::ranges::transform(start, start.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const auto& [signature, description] : kText) {
    if (start.starts_with(signature)) return description;
  }
  return std::nullopt;
}

void refuse_stray_file(const MappedFile& file) {
  if (const auto description = describe_stray_file(file.text()))
    fail("{}: this file {}", file.path().string(), *description);
}

}  // namespace tidemill
