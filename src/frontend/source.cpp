#include "frontend/source.h"

#include <algorithm>
#include <optional>

#include "support/error.h"
#include "tensor/stray_file.h"

namespace tidemill::frontend {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kSpace = " \t\r";

std::string_view trim_start(std::string_view text, std::string_view junk = kSpace) {
  return text.substr(std::min(text.find_first_not_of(junk), text.size()));
}

std::string_view trim_end(std::string_view text, std::string_view junk = kSpace) {
  return text.substr(0, text.find_last_not_of(junk) + 1);
}

/// Removes the first line from `text`, and returns it without the space around it.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return trim_end(trim_start(line));
}

std::string_view without_bars(std::string_view line) {
  return line.starts_with('|') ? trim_end(trim_start(line.substr(1)), " \t|") : line;
}

/// The table that starts `text`, without its bars but with all its lines.
std::string unwrap_table(std::string_view text) {
  std::string unwrapped;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (!line.empty() && !line.starts_with('|')) break;
    (unwrapped += without_bars(line)) += '\n';
  }
  return unwrapped;
}

/// As in `%x = ` or `#map = `.
bool starts_definition(std::string_view text, std::string_view sigils) {
  if (text.empty() || sigils.find(text[0]) == std::string_view::npos) return false;
  const std::size_t name_end = text.find_first_of(" \t\n=");
  return name_end > 1 && name_end != std::string_view::npos &&
         trim_start(text.substr(name_end)).starts_with('=');
}

std::optional<Language> language_starting(std::string_view line) {
  if (starts_mlir(line)) return Language::Mlir;
  Scanner scanner(line);
  if (scanner.accept_word("program") && scanner.accept("(") && scanner.at_number()) return Language::Mil;
  return std::nullopt;
}

/// What a file is, if its first bytes show that it holds no program text.
std::optional<std::string_view> identify_other_format(std::string_view contents) {
  static constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"ML\xEFR", "is MLIR bytecode; `torch-mlir-opt FILE` or `iree-opt FILE` prints it as text"},
      {"\xFF\xFE", "is UTF-16 text; save it as UTF-8"},
      {"\xFE\xFF", "is UTF-16 text; save it as UTF-8"},
      {"GGUF", "holds GGUF weights, and no program"},
      {"IRPA", "holds IREE parameters, and no program"},
      {"\x93NUMPY", "holds a NumPy array, and no program"},
      {"\x08", "is a protobuf message, such as an ONNX file, and not a whole Core ML model"},
  };
  if (contents.empty()) return "is empty";
  if (contents.size() > 9 && contents.substr(5, 4) == "\0\0\0{"sv)
    return "holds safetensors weights, and no program";
  if (const auto description = describe_stray_file(contents)) return description;
  for (const auto& [signature, description] : kSignatures) {
    if (contents.starts_with(signature)) return description;
  }
  if (contents.substr(0, 1024).find('\0') != std::string_view::npos) return "is binary, and not program text";
  return std::nullopt;
}

}  // namespace

bool starts_mlir(std::string_view text) {
  if (starts_definition(text, "#!")) return !is_digit(text[1]);
  Scanner scanner(text);
  const bool generic = scanner.accept("\"");
  const std::string_view name = scanner.take(scanner.peek_word().size());
  if (generic) return name.find('.') != std::string_view::npos && scanner.accept("\"(");
  if (name == "module" || name == "builtin.module") {
    return scanner.peek() == '{' || scanner.peek() == '@' ||
           (scanner.accept_word("attributes") && scanner.peek() == '{');
  }
  if (name != "func" && !name.ends_with(".func") && !name.ends_with(".global")) return false;
  while (scanner.accept_word("private") || scanner.accept_word("public") || scanner.accept_word("mutable")) {
  }
  return scanner.peek() == '@';
}

void refuse_other_format(std::string_view file, std::string_view contents) {
  if (const auto description = identify_other_format(contents)) fail("{}: this file {}", file, *description);
}

Source find_program(std::string file, std::string_view contents, std::shared_ptr<const void> storage) {
  refuse_other_format(file, contents);
  if (contents.starts_with("\xEF\xBB\xBF")) contents.remove_prefix(3);

  // Some editors end lines with a carriage return alone.
  if (contents.find('\n') == std::string_view::npos && contents.find('\r') != std::string_view::npos) {
    const auto lines = std::make_shared<std::string>(contents);
    std::ranges::replace(*lines, '\r', '\n');
    contents = *lines;
    storage = lines;
  }

  int first_statement = 0;
  bool follows_body = false;
  for (int number = 1; !contents.empty(); ++number) {
    const std::string_view text = contents;
    const std::string_view line = take_line(contents);
    const std::string_view code = without_bars(line);
    if (const std::optional<Language> language = language_starting(code)) {
      if (follows_body) break;
      if (!line.starts_with('|')) return {std::move(file), *language, text, number, std::move(storage)};
      const auto table = std::make_shared<const std::string>(unwrap_table(text));
      return {std::move(file), *language, *table, number, table};
    }
    if (first_statement == 0 && starts_definition(code, "%")) first_statement = number;
    if (!code.empty()) follows_body = first_statement != 0 && code == "}";
  }
  if (first_statement != 0)
    fail("{}:{}: the start of this program is missing or damaged", file, first_statement);
  fail("{}: found neither MLIR text (`module {{`, `func.func @`) nor Core ML text (`program(1.0)`)", file);
}

void require_end_of_program(const Scanner& scanner) {
  std::string_view rest = scanner.rest();
  for (int number = scanner.line(); !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    if (number == scanner.line() && (!scanner.at_new_line() || line.starts_with('}') || line.ends_with('{') ||
                                     starts_definition(line, "%"))) {
      scanner.fail_expecting("the end of the program");
    }
    if (language_starting(without_bars(line))) {
      scanner.fail_at(number,
                      fmt::format("more program text follows the text at line {}, which is damaged or "
                                  "lies between two programs",
                                  scanner.line()));
    }
  }
}

}  // namespace tidemill::frontend
