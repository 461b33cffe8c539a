#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "frontend/scanner.h"

namespace tidemill::frontend {

enum class Language : std::uint8_t { Mlir, Mil };

/// A program's text, found among whatever else its file holds.
struct Source {
  std::string file;
  Language language;
  /// From the program's first line on. Other text may follow its last.
  std::string_view text;
  int first_line;
  /// Keeps `text` alive.
  std::shared_ptr<const void> storage;
};

/// Looks past titles, logs, Markdown fences and a web page's table bars. If there is no program, the Error
/// says what the file is instead.
Source find_program(std::string file, std::string_view contents, std::shared_ptr<const void> storage);

/// Fails if the file's first bytes show that it holds no program text, saying what it is.
void refuse_other_format(std::string_view file, std::string_view contents);

/// Whether the text starts with something that MLIR has at its top level.
bool starts_mlir(std::string_view text);

/// Called where a program seems to end. Fails if what follows is more of it, or another program.
void require_end_of_program(const Scanner& scanner);

}  // namespace tidemill::frontend
