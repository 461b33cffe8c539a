#include "terminal.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tidemill::cli {
namespace {

/// The length of the first character if a terminal would only show it, and otherwise 0.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead == '\n' || (lead >= ' ' && lead != 0x7F) ? 1 : 0;
  const std::size_t length = std::countl_one(lead);
  const auto continues = [](unsigned char byte) { return std::countl_one(byte) == 1; };
  if (length < 2 || length > std::min<std::size_t>(4, text.size())) return 0;
  if (!std::ranges::all_of(text.substr(1, length - 1), continues)) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) code = (code << 6) | (byte & 0x3FU);
  constexpr char32_t kFirstAfterControls = 0xA0;
  return code >= kFirstAfterControls ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = harmless_length(text);
    shown += length > 0 ? std::string(text.substr(0, length))
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

void write_line(std::FILE* stream, std::string_view text) {
  std::fputs((printable(text) + '\n').c_str(), stream);
  // This keeps the two streams in order when they go to one file.
  std::fflush(stream);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string with_prefix(double amount, std::string_view unit) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  std::size_t power = 0;
  for (; amount >= 999.5 && power + 1 < kPrefixes.size(); ++power) amount /= 1000;
  return fmt::format("{:.3g} {}{}", amount, kPrefixes[power], unit);
}

}  // namespace tidemill::cli
