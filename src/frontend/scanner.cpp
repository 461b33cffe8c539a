#include "frontend/scanner.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "support/error.h"

namespace tidemill::frontend {
namespace {

constexpr int kMaxNesting = 100;

constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
constexpr bool continues_word(char c) { return is_letter(c) || is_digit(c) || c == '.' || c == '$'; }

bool strip_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

template <class Number, class Format>
std::optional<Number> parse_whole(std::string_view digits, Format format) {
  Number value{};
  const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, format);
  return error == std::errc() && stop == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
}

std::optional<double> try_real(std::string_view token) {
  const bool negative = strip_prefix(token, "-");
  const auto format = strip_prefix(token, "0x") ? std::chars_format::hex : std::chars_format::general;
  const std::optional<double> magnitude = parse_whole<double>(token, format);
  return magnitude && negative ? -*magnitude : magnitude;
}

/// The start of some text, safe to print.
std::string excerpt(std::string_view text) {
  std::string shown(text.substr(0, std::min(text.find_first_of(" \r\n"), std::size_t{24})));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

}  // namespace

Scanner::Scanner(std::string_view text, std::string_view file, int first_line)
    : text_(text), file_(file), line_(first_line), previous_line_(first_line) {
  skip_space();
}

void Scanner::skip_space() {
  while (next_ < text_.size()) {
    const char c = text_[next_];
    if (c == ' ' || c == '\n' || c == '\t' || c == '\r') {
      line_ += c == '\n';
      ++next_;
    } else if (c == '/' && rest().starts_with("//")) {
      next_ = std::min(text_.find('\n', next_), text_.size());
    } else {
      break;
    }
  }
}

std::string_view Scanner::take(std::size_t length) {
  const std::string_view token = text_.substr(next_, length);
  previous_end_ = next_ += token.size();
  previous_line_ = line_;
  skip_space();
  return token;
}

std::string_view Scanner::since(std::string_view start) const {
  return start.substr(0, previous_end_ - (text_.size() - start.size()));
}

bool Scanner::accept(std::string_view punctuation) {
  if (peek() != punctuation[0] || !rest().starts_with(punctuation)) return false;
  take(punctuation.size());
  return true;
}

void Scanner::expect(std::string_view punctuation) {
  if (!accept(punctuation)) fail_expecting(fmt::format("`{}`", punctuation));
}

std::string_view Scanner::peek_word() const {
  if (!is_letter(peek())) return {};
  const std::string_view text = rest();
  return {text.begin(), std::ranges::find_if_not(text, continues_word)};
}

bool Scanner::accept_word(std::string_view word) {
  if (peek_word() != word) return false;
  take(word.size());
  return true;
}

std::string_view Scanner::word() {
  const std::size_t length = peek_word().size();
  if (length == 0) fail_expecting("a name");
  return take(length);
}

std::string_view Scanner::name_after_sigil() {
  const std::string_view text = rest();
  std::size_t length = 1;
  while (length < text.size() && (continues_word(text[length]) || text[length] == '-')) ++length;
  if (length == 1) fail_expecting("a name");
  return take(length);
}

std::size_t Scanner::closing_quote(std::size_t opening) const {
  // Inline weights make strings of many megabytes, so this searches instead of stepping.
  std::size_t quote = opening;
  while ((quote = text_.find('"', quote + 1)) != std::string_view::npos) {
    const std::size_t backslashes = quote - 1 - text_.find_last_not_of('\\', quote - 1);
    if (backslashes % 2 == 0) break;
  }
  if (quote == std::string_view::npos ||
      text_.substr(opening, quote - opening).find('\n') != std::string_view::npos) {
    fail_at(line_, "a string is not closed");
  }
  return quote;
}

std::string_view Scanner::quoted() {
  if (peek() != '"') fail_expecting("a string");
  const std::size_t length = closing_quote(next_) - next_ - 1;
  return take(length + 2).substr(1, length);
}

bool Scanner::at_number() const {
  std::string_view text = rest();
  strip_prefix(text, "-");
  return !text.empty() && is_digit(text[0]);
}

std::string_view Scanner::number() {
  const std::string_view text = rest();
  std::size_t length = peek() == '-';
  const auto is_exponent_sign = [&](std::size_t i) {
    return (text[i] == '+' || text[i] == '-') && i > 0 &&
           std::string_view("eEpP").find(text[i - 1]) != std::string_view::npos;
  };
  while (length < text.size() && (continues_word(text[length]) || is_exponent_sign(length))) ++length;
  if (!try_real(text.substr(0, length))) fail_expecting("a number");
  return take(length);
}

std::int64_t Scanner::integer() {
  const int start = line();
  const std::string_view token = number();
  try {
    return parse_integer(token);
  } catch (const Error& error) {
    fail_at(start, error.what());
  }
}

bool Scanner::boolean() {
  if (peek_word() != "true" && peek_word() != "false") fail_expecting("`true` or `false`");
  return word() == "true";
}

std::string_view Scanner::bracketed() {
  constexpr std::string_view kOpening = "([{<";
  if (kOpening.find(peek()) == std::string_view::npos) fail_expecting("a bracket");
  const int first_line = line_;
  std::string awaited;
  for (std::size_t i = next_; i < text_.size(); ++i) {
    const char c = text_[i];
    switch (c) {
      case '\n': ++line_; continue;
      case '"': i = closing_quote(i); continue;
      case '/':
        if (text_.substr(i).starts_with("//")) i = std::min(text_.find('\n', i), text_.size()) - 1;
        continue;
      case '(': awaited += ')'; continue;
      case '[': awaited += ']'; continue;
      case '{': awaited += '}'; continue;
      case '<':
        if (i == next_ || !text_.substr(i).starts_with("<=")) awaited += '>';
        continue;
      case '>':
        // It may be part of `->` or `>=`.
        if (text_[i - 1] == '-' || awaited.back() != '>') continue;
        break;
      case ')':
      case ']':
      case '}': break;
      default: continue;
    }
    if (c != awaited.back()) break;
    awaited.pop_back();
    if (awaited.empty()) {
      const std::string_view whole = take(i + 1 - next_);
      return whole.substr(1, whole.size() - 2);
    }
  }
  fail_at(first_line, fmt::format("`{}` is not closed", peek()));
}

void Scanner::fail_at(int line, std::string_view problem) const {
  if (file_.empty()) fail("{}", problem);
  fail("{}:{}: {}", file_, line, problem);
}

void Scanner::fail_expecting(std::string_view wanted) const {
  if (at_end()) fail_at(line(), fmt::format("expected {}, but the text ends here", wanted));
  fail_at(line(), fmt::format("expected {}, not `{}`", wanted, excerpt(rest())));
}

Scanner::Nesting::Nesting(Scanner& scanner) : scanner_(scanner) {
  if (scanner.depth_ == kMaxNesting)
    scanner.fail_at(scanner.line(), fmt::format("the text is nested more than {} deep", kMaxNesting));
  ++scanner.depth_;
}

std::int64_t parse_integer(std::string_view token) {
  std::string_view digits = token;
  const bool negative = strip_prefix(digits, "-");
  const int base = strip_prefix(digits, "0x") ? 16 : 10;
  const std::optional<std::uint64_t> magnitude = parse_whole<std::uint64_t>(digits, base);
  if (!magnitude) fail("`{}` is not a 64-bit integer", excerpt(token));
  return static_cast<std::int64_t>(negative ? 0 - *magnitude : *magnitude);
}

double parse_real(std::string_view token) {
  const std::optional<double> value = try_real(token);
  if (!value) fail("`{}` is not a number", excerpt(token));
  return *value;
}

int hex_digit(char c) {
  if (is_digit(c)) return c - '0';
  const int lower = c | 0x20;
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

std::string unescape(std::string_view quoted) {
  std::string text;
  for (std::size_t i = 0; i < quoted.size(); ++i) {
    if (quoted[i] != '\\' || i + 1 == quoted.size()) {
      text += quoted[i];
    } else if (i + 2 < quoted.size() && hex_digit(quoted[i + 1]) >= 0 && hex_digit(quoted[i + 2]) >= 0) {
      text += static_cast<char>(hex_digit(quoted[i + 1]) * 16 + hex_digit(quoted[i + 2]));
      i += 2;
    } else {
      const char c = quoted[++i];
      text += c == 'n' ? '\n' : c == 't' ? '\t' : c;
    }
  }
  return text;
}

}  // namespace tidemill::frontend
