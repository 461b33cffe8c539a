#pragma once

#include <optional>
#include <string_view>

#include "support/mapped_file.h"

namespace tidemill {

/// What people end up with in place of a model or its weights, and what to do about it, as in "is a Git LFS
/// pointer; ...".
std::optional<std::string_view> describe_stray_file(std::string_view contents);

/// Throws an Error with that description, if there is one.
void refuse_stray_file(const MappedFile& file);

}  // namespace tidemill
