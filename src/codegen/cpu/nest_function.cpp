#include "codegen/cpu/nest_function.h"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "codegen/conversions.h"
#include "codegen/elementwise.h"
#include "codegen/shuffles.h"
#include "codegen/term_emitter.h"

namespace tidemill::codegen {
namespace {

using ir::Expr;
using schedule::kBatch;
using schedule::kColumn;
using schedule::kRow;
using schedule::Nest;
using schedule::Term;

constexpr std::uint64_t kColumnBit = 1 << kColumn;

/// A function that takes buffers, symbols and a Region.
struct RegionFunction {
  RegionFunction(const Nest& nest, const Target& target) : terms(function, nest, addressing, target.lanes) {
    addressing.bind(kBatch, field(offsetof(Region, batch)));
  }

  Value field(std::size_t offset, Scalar type = Scalar::I64) const { return load(type, region, offset / 8); }
  Value tile_offset(const Operand& row) const {
    return tile_stride * row + (addressing.position(kColumn) - first_column);
  }

  Function function;
  Addressing addressing{function.parameter(Scalar::Pointer), function.parameter(Scalar::Pointer)};
  Value region = function.parameter(Scalar::Pointer);
  Value first_row = field(offsetof(Region, first_row));
  Value end_row = field(offsetof(Region, end_row));
  Value first_column = field(offsetof(Region, first_column));
  Value end_column = field(offsetof(Region, end_column));
  Value tile = field(offsetof(Region, tile), Scalar::Pointer);
  Value tile_stride = field(offsetof(Region, tile_stride));
  TermEmitter terms;
};

bool has(const Nest& nest, Term::Kind kind) {
  return std::ranges::find(nest.terms, kind, &Term::kind) != nest.terms.end();
}

std::vector<int> column_widths(const Nest& nest, const Target& target) {
  if (!nest.vector_columns) return {1};
  const std::vector<std::uint64_t> axes = schedule::free_axes(nest);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // A sum down columns takes whole cache lines from each row.
    if (nest.terms[i].kind == Term::Kind::Reduce && (axes[i] & kColumnBit) != 0 &&
        !has(nest, Term::Kind::Guard)) {
      return {4 * target.lanes, target.lanes, 1};
    }
  }
  return {target.lanes, 1};
}

void write(Addressing& addressing, const Nest::Store& place, Value x, DType held) {
  const Scalar element = memory_scalar(place.dtype);
  if (place.accumulates) {
    const Value before = decode(addressing.load(place.slot, element, place.offset, false), place.dtype);
    x = apply(ir::Op::Add, std::array{before, x}, held, held);
  }
  addressing.store(place.slot, encode(x, place.dtype), place.offset);
}

}  // namespace

std::string emit_nest(const Nest& nest, const Target& target) {
  RegionFunction f(nest, target);
  // A product visits short pieces of many rows, which the processor's own prefetcher follows poorly.
  const bool in_product = !nest.store || has(nest, Term::Kind::Sums);
  if (in_product) f.terms.prefetch_rows = kTileRows;
  const auto tile_offset = [&] { return f.tile_offset(f.addressing.position(kRow) - f.first_row); };
  f.terms.sums = [&] { return load({Scalar::F32, f.addressing.lanes()}, f.tile, tile_offset()); };

  f.terms.hoist(nest.root, kColumnBit | 1 << kRow);
  f.addressing.bind(kColumn, f.first_column);
  f.function.loop(f.first_row, f.end_row, 1, [&](const Value& row) {
    f.addressing.bind(kRow, row);
    f.terms.hoist(nest.root, kColumnBit);
    f.terms.sweep(Expr::axis(kColumn, nest.columns), f.first_column, f.end_column,
                  column_widths(nest, target), [&](int lanes) {
                    const Value x = f.terms.emit(nest.root);
                    if (!nest.store) return store(broadcast(x, lanes), f.tile, tile_offset());
                    if (in_product)
                      f.addressing.prefetch(nest.store->slot, memory_scalar(nest.store->dtype),
                                            nest.store->offset, kRow, kTileRows);
                    write(f.addressing, *nest.store, x, nest.terms[nest.root].dtype);
                  });
  });
  return f.function.finish();
}

std::string emit_stream(const Nest& nest, int rows, const Target& target) {
  RegionFunction f(nest, target);
  const Value sums = f.function.parameter(Scalar::Pointer);
  // Eight running sums hide the latency of the multiply-adds, and leave registers for widening the weights.
  const int group =
      std::min(4, kMostStreamRows / static_cast<int>(std::bit_ceil(static_cast<unsigned>(rows))));
  const Expr axis = Expr::axis(kColumn, nest.columns);
  f.addressing.bind(kColumn, f.first_column);
  f.function.loop(f.first_row, f.end_row, group, [&](const Value& first) {
    std::vector<Variable> running;
    running.reserve(kMostStreamRows);
    for (int i = 0; i < kMostStreamRows; ++i)
      running.emplace_back(f.function.constant({Scalar::F32, target.lanes}, 0));
    const auto accumulate = [&](int column, const Value& weights) {
      const int lanes = std::min(weights.type.lanes, target.lanes);
      for (int at = 0; at < weights.type.lanes; at += lanes) {
        const Value part = slice(weights, at, lanes);
        for (int row = 0; row < rows; ++row) {
          const Value left = load({Scalar::F32, lanes}, f.tile, f.tile_offset(row) + at);
          const Variable& sum = running[row * group + column];
          if (lanes > 1) {
            sum.set(fma(left, part, sum.get()));
          } else {
            sum.set(select(equal(lane_numbers(f.function, {Scalar::I32, target.lanes}), 0),
                           fma(left, part, sum.get()), sum.get()));
          }
        }
      }
    };
    f.terms.prefetch_rows = kStreamColumns;
    f.terms.sweep(axis, f.first_column, f.end_column, std::array{2 * target.lanes, 1}, [&](int lanes) {
      for (int column = 0; column < group; ++column) {
        // A group that runs past the end repeats the last row. The caller ignores those sums.
        f.addressing.bind(kRow, smaller(first + column, f.end_row - 1));
        f.terms.scoped([&] { accumulate(column, broadcast(f.terms.emit(nest.root), lanes)); });
      }
    });
    std::vector<Value> vectors(running.size());
    std::ranges::transform(running, vectors.begin(), &Variable::get);
    const Value totals = fold_each(vectors, add);
    for (int row = 0; row < rows; ++row) {
      const Value at = first - f.first_row + row * kStreamColumns;
      store(load({Scalar::F32, group}, sums, at) + slice(totals, row * group, group), sums, at);
    }
  });
  return f.function.finish();
}

}  // namespace tidemill::codegen
