#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tidemill::frontend {

/// Reads the tokens that MLIR and MIL text have in common, skipping spaces and `//` comments. Tokens are
/// views of the text.
class Scanner {
 public:
  /// Without a file name, errors have no location.
  explicit Scanner(std::string_view text, std::string_view file = {}, int first_line = 1);

  /// The text from the next token on.
  std::string_view rest() const { return text_.substr(next_); }
  bool at_end() const { return next_ == text_.size(); }
  /// The next token's first character, or NUL at the end.
  char peek() const { return at_end() ? '\0' : text_[next_]; }
  /// The next token's line, or at the end the last token's.
  int line() const { return at_end() ? previous_line_ : line_; }
  bool at_new_line() const { return line_ != previous_line_; }
  /// Whether `c` follows the last token with no space between.
  bool touches(char c) const { return next_ == previous_end_ && peek() == c; }
  /// The text from `start`, an earlier rest(), to the end of the last token.
  std::string_view since(std::string_view start) const;

  bool accept(std::string_view punctuation);
  void expect(std::string_view punctuation);
  /// The identifier that comes next, if one does. It may hold dots.
  std::string_view peek_word() const;
  bool accept_word(std::string_view word);
  std::string_view word();
  /// A sigil and the name after it, as in `%int-1`.
  std::string_view name_after_sigil();
  /// What lies between the quotes, with its escapes as they are.
  std::string_view quoted();
  bool at_number() const;
  /// A well-formed integer or float, decimal or hexadecimal.
  std::string_view number();
  std::int64_t integer();
  bool boolean();
  /// What lies between the next token, an opening bracket, and its partner.
  std::string_view bracketed();
  std::string_view take(std::size_t length);

  /// Reads items separated by commas, up to and with `close`.
  template <class ReadItem>
  void list_until(std::string_view close, ReadItem read_item) {
    if (accept(close)) return;
    do read_item();
    while (accept(","));
    expect(close);
  }

  [[noreturn]] void fail_at(int line, std::string_view problem) const;
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

  /// Held by each level of a recursive parser, so that no text can overflow the stack.
  class Nesting {
   public:
    explicit Nesting(Scanner& scanner);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --scanner_.depth_; }

   private:
    Scanner& scanner_;
  };

 private:
  void skip_space();
  std::size_t closing_quote(std::size_t opening) const;

  std::string_view text_;
  std::string_view file_;
  std::size_t next_ = 0;
  std::size_t previous_end_ = 0;
  int line_;
  int previous_line_;
  int depth_ = 0;
};

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The value of a number token. Integers up to 2^64 - 1 wrap around.
std::int64_t parse_integer(std::string_view token);
double parse_real(std::string_view token);
/// A quoted string's characters.
std::string unescape(std::string_view quoted);
/// The value of a hexadecimal digit, or -1.
int hex_digit(char c);

}  // namespace tidemill::frontend
