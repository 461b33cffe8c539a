#pragma once

#include <string>

#include "codegen/cpu/packed_format.h"

namespace tidemill::codegen {

/// Turns rows of f32 into packed rows of `words` words, a multiple of Target::lanes. Not for F32.
using PackRows = void (*)(const float* source, std::int64_t source_stride, std::int64_t rows,
                          std::int64_t words, float* packed);
std::string emit_pack_rows(Arithmetic arithmetic, const Target& target);

/// Packs one block of one panel from f32 that are already transposed. `steps` and the stride between bands
/// are for Int16 alone.
using PackColumns = void (*)(const float* source, std::int64_t source_stride, std::int64_t words,
                             float* packed, std::int64_t band_stride, float* steps);
std::string emit_pack_columns(Arithmetic arithmetic, const Target& target);

/// Completes the tail of an int16 panel that has `words` before it.
using FinishPanel = void (*)(float* panel, std::int64_t words);
std::string emit_finish_panel(const Target& target);

using Transpose = void (*)(const float* source, std::int64_t source_stride, std::int64_t rows,
                           std::int64_t columns, float* destination, std::int64_t destination_stride);
std::string emit_transpose(const Target& target);

}  // namespace tidemill::codegen
