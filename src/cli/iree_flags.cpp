#include "iree_flags.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iostream>
#include <map>

#include "options.h"

namespace tidemill::cli {
namespace {

using Words = std::vector<std::string>;

std::string_view trimmed(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kSpace = " \t\r";
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line.remove_prefix(std::min(line.find_first_not_of(kSpace), line.size()));
  return line.substr(0, line.find_last_not_of(kSpace) + 1);
}

/// `--name=value` in two, without quotes around the value.
std::pair<std::string, std::string> split_flag(const std::string& word) {
  const std::size_t equals = word.find('=');
  if (equals == std::string::npos) return {word, ""};
  const std::string value = word.substr(equals + 1);
  const bool is_quoted = value.size() >= 2 && value.front() == '"' && value.back() == '"';
  return {word.substr(0, equals), is_quoted ? value.substr(1, value.size() - 2) : value};
}

void expand(const std::string& word, int depth, Words& expanded) {
  constexpr int kDeepest = 8;
  const auto [name, path] = split_flag(word);
  if (name != "--flagfile") {
    expanded.push_back(word);
    return;
  }
  if (path.empty()) throw UsageError("--flagfile is written --flagfile=FILE");
  if (depth == kDeepest)
    throw UsageError(fmt::format("{}: flag files nest more than {} deep", path, kDeepest));
  std::ifstream file(path);
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    const std::string_view flag = trimmed(line);
    if (flag.empty() || flag.starts_with('#') || flag.starts_with("//")) continue;
    if (!flag.starts_with("--")) throw UsageError(fmt::format("{}:{}: expected --flag=value", path, number));
    expand(std::string(flag), depth + 1, expanded);
  }
  if (!file.eof()) throw UsageError(path + ": cannot read this flag file");
}

/// A program is mapped, and a pipe cannot be.
std::string standard_input_as_file() {
  const std::string path = fmt::format("/dev/fd/{}", memfd_create("module", MFD_CLOEXEC));
  std::ofstream(path, std::ios::binary) << std::cin.rdbuf();
  return path;
}

bool only_tunes_iree(std::string_view name) {
  constexpr auto kStarts = std::to_array<std::string_view>(
      {"--task_", "--cuda_", "--hip_", "--vulkan_", "--amdgpu_", "--benchmark_", "--device_allocator",
       "--device_lead_allocator", "--module_mode", "--parameter_mode", "--print_statistics", "--time_unit"});
  return std::ranges::any_of(kStarts, [&](std::string_view start) { return name.starts_with(start); });
}

}  // namespace

Words expand_flag_files(const Words& words) {
  Words expanded;
  for (const std::string& word : words) expand(word, 0, expanded);
  return expanded;
}

bool names_a_module(const Words& words) {
  return std::ranges::any_of(words, [](const std::string& word) {
    return word.starts_with("--module=") || word.starts_with("--module_file=");
  });
}

Words translate_iree_flags(Words words) {
  static const std::map<std::string, std::string> renamed{{"--parameters", "--weights"},
                                                          {"--entry_function", "--function"},
                                                          {"--function_input", "--input"},
                                                          {"--driver", "--device"},
                                                          {"--task_topology_group_count", "--threads"},
                                                          {"--benchmark_repetitions", "--repeat"}};
  if (words.front().starts_with('-')) words.insert(words.begin(), "run");
  Words translated;
  for (const std::string& word : words) {
    auto [name, value] = split_flag(word);
    if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
    if (name == "--module" || name == "--module_file") {
      translated.push_back(value == "-" ? standard_input_as_file() : value);
    } else if (!word.starts_with("--") || word.find('=') == std::string::npos) {
      if (!only_tunes_iree(name)) translated.push_back(name);
    } else if (!only_tunes_iree(name) && !(name == "--threads" && value == "0")) {
      translated.push_back(name + "=" + value);
    }
  }
  return translated;
}

}  // namespace tidemill::cli
