#pragma once

#include <optional>

#include "schedule/nest.h"

namespace tidemill::codegen {

/// A costly f32 term that a reduction computes along a row, and that the row's columns would compute again,
/// as softmax does its exponentials. The first is kept in a row of scratch memory, and the second reads it.
struct RowReuse {
  int kept;
  int reader;
  /// The reduction's.
  int axis;
};

std::optional<RowReuse> find_row_reuse(const schedule::Nest& nest);

}  // namespace tidemill::codegen
