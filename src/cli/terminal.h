#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

namespace tidemill::cli {

/// Names come from files, so control characters and broken UTF-8 are spelled out, as in `\x1b`.
std::string printable(std::string_view text);
void write_line(std::FILE* stream, std::string_view text);

/// A line of what was asked for, on standard output.
template <class... Args>
void report(fmt::format_string<Args...> format, Args&&... args) {
  write_line(stdout, fmt::format(format, std::forward<Args>(args)...));
}

/// A note, warning or error, on standard error.
template <class... Args>
void remark(fmt::format_string<Args...> format, Args&&... args) {
  write_line(stderr, fmt::format(format, std::forward<Args>(args)...));
}

/// As in "1 weight" and "2 weights".
std::string counted(std::int64_t count, std::string_view noun);
/// As in "23.8 GB".
std::string with_prefix(double amount, std::string_view unit);

}  // namespace tidemill::cli
