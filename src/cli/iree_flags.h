#pragma once

#include <string>
#include <vector>

namespace tidemill::cli {

/// Expands each --flagfile in place.
std::vector<std::string> expand_flag_files(const std::vector<std::string>& words);

/// Whether the words are a command line of iree-run-module's, which names its program with --module.
bool names_a_module(const std::vector<std::string>& words);

/// Spells such a command line as tidemill does, and drops the flags that only tune IREE's runtime.
std::vector<std::string> translate_iree_flags(std::vector<std::string> words);

}  // namespace tidemill::cli
