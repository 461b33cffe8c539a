#pragma once

#include <random>
#include <string>
#include <string_view>

#include "fuzz/readers.h"

namespace tidemill::fuzz {

/// One change that mostly keeps the syntax, and so reaches what lies behind the parser. It may take a piece
/// from `donor`.
std::string mutated(Syntax syntax, std::string_view contents, std::string_view donor,
                    std::minstd_rand& random);

}  // namespace tidemill::fuzz
