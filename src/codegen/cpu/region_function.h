#pragma once

#include <cstddef>

#include "codegen/cpu/nest_function.h"
#include "codegen/term_emitter.h"

namespace tidemill::codegen {

/// The start of a function that takes buffers, symbols and a Region.
struct RegionFunction {
  RegionFunction(const schedule::Nest& nest, const Target& target)
      : addressing{function.parameter(Scalar::Pointer), function.parameter(Scalar::Pointer),
                   target.has_masks},
        terms(function, nest, addressing, target.lanes) {
    function.has_avx512 = target.has_avx512;
    addressing.bind(schedule::kBatch, field(offsetof(Region, batch)));
    // An axis of extent 1 gets no loop to bind it.
    addressing.bind(schedule::kColumn, first_column);
  }

  Value field(std::size_t offset, Scalar type = Scalar::I64) const {
    return codegen::field(region, offset, type);
  }
  Value tile_offset(const Operand& row) const {
    return tile_stride * row + (addressing.position(schedule::kColumn) - first_column);
  }

  Function function;
  Addressing addressing;
  Value region = function.parameter(Scalar::Pointer);
  Value first_row = field(offsetof(Region, first_row));
  Value end_row = field(offsetof(Region, end_row));
  Value first_column = field(offsetof(Region, first_column));
  Value end_column = field(offsetof(Region, end_column));
  Value tile = field(offsetof(Region, tile), Scalar::Pointer);
  Value tile_stride = field(offsetof(Region, tile_stride));
  TermEmitter terms;
};

}  // namespace tidemill::codegen
