#include "codegen/cpu/nest_function.h"

#include <algorithm>
#include <array>

#include "codegen/cpu/region_function.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

using ir::Expr;

using schedule::kColumn;
using schedule::kRow;
using schedule::Nest;
using schedule::Term;

constexpr int kLine = 61;
constexpr std::uint64_t kLineBit = std::uint64_t{1} << kLine;
constexpr std::uint64_t kColumnBit = 1 << kColumn;

std::vector<int> column_widths(const Nest& nest, const Target& target) {
  if (!nest.vector_columns) return {1};
  const std::vector<std::uint64_t> axes = schedule::free_axes(nest);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // A sum down columns takes whole cache lines from each row.
    if (nest.terms[i].kind == Term::Kind::Reduce && (axes[i] & kColumnBit) != 0 &&
        !nest.has(Term::Kind::Guard)) {
      return {4 * target.lanes, target.lanes, 1};
    }
  }
  return {target.lanes, 1};
}

/// A polynomial is one chain of dependent instructions. It takes two at a time to keep the processor busy.
bool has_one_long_chain(const Nest& nest) {
  return 1 == std::ranges::count_if(nest.terms, [](const Term& term) {
           return term.kind == Term::Kind::Apply && term.dtype == DType::F32 && term.op >= ir::Op::Exp &&
                  term.op <= ir::Op::Erf;
         });
}

std::vector<Expr> column_divisors(const Nest& nest) {
  std::vector<Expr> divisors;
  nest.for_each_expr([&](const Expr& expr) {
    expr.for_each_atom([&](const ir::Atom& atom) {
      const bool divides = atom.kind == ir::Atom::Kind::Div || atom.kind == ir::Atom::Kind::Mod;
      if (divides && atom.a.uses_axis(kColumn)) divisors.push_back(atom.b);
    });
  });
  return divisors;
}

/// Where columns run over several axes, such as an image's, offsets jump at the end of each line. Unless the
/// jumps fall between vectors, this gives the nest with columns that run along one line.
std::optional<Nest> split_into_lines(const Nest& nest, const Target& target) {
  constexpr int kShortestLine = 5;
  const std::vector<Expr> divisors = column_divisors(nest);
  if (std::ranges::all_of(divisors, [&](const Expr& divisor) { return divisor % target.lanes == 0; }))
    return std::nullopt;
  for (const Expr& length : divisors) {
    if (length.uses_any_axis() || ir::provably_le(length, kShortestLine - 1)) continue;
    Nest lines = nest;
    const Expr column =
        Expr::axis(kLine, ir::ceil_div(nest.columns, length)) * length + Expr::axis(kColumn, length);
    lines.substitute(std::array{Expr::axis(kColumn, nest.columns)}, {&column, 1});
    lines.columns = length;
    if (column_divisors(lines).empty()) return lines;
  }
  return std::nullopt;
}

}  // namespace

std::string emit_nest(const Nest& whole, const Target& target) {
  const bool may_repeat = whole.vector_columns && (!whole.store || whole.store->combine == ir::kOverwrite);
  const std::optional<Nest> lines = may_repeat ? split_into_lines(whole, target) : std::nullopt;
  const Nest& nest = lines ? *lines : whole;
  RegionFunction f(nest, target);
  // A product visits short pieces of many rows, which the processor's own prefetcher follows poorly.
  constexpr int kShortRow = 256;
  if (!nest.store || nest.has(Term::Kind::Sums)) {
    f.terms.prefetch_rows(!nest.store && ir::provably_le(whole.columns, kShortRow) ? 16 : kTileRows);
  }
  Value line_start = f.function.constant(Scalar::I64, 0);
  const auto tile_offset = [&] {
    return f.tile_offset(f.addressing.position(kRow) - f.first_row) + line_start;
  };
  f.terms.sums = [&] {
    return load_lanes({Scalar::F32, f.addressing.lanes()}, f.tile, tile_offset(), f.addressing.live());
  };
  const std::optional<RowReuse> reuse = lines ? std::nullopt : find_row_reuse(nest);
  if (reuse) f.terms.reuse_row(*reuse, f.tile);
  const auto emit_point = [&](int lanes) {
    const Value x = f.terms.emit(nest.root);
    if (!nest.store) return store_lanes(broadcast(x, lanes), f.tile, tile_offset(), f.addressing.live());
    f.terms.prefetch(nest.store->slot, nest.store->dtype, nest.store->offset);
    f.terms.store(x);
  };

  const Expr column = Expr::axis(kColumn, nest.columns);
  std::vector<int> widths = column_widths(nest, target);
  // Vectors may start anywhere if no offset depends on where they start.
  const bool may_overlap = may_repeat && nest.columns != 1 && column_divisors(nest).empty();
  const bool whole_vectors = !lines && nest.columns % target.lanes == 0;
  const bool doubles = may_overlap && widths[0] == target.lanes && has_one_long_chain(nest);
  const bool overlaps = may_overlap && (doubles || !whole_vectors);
  if (doubles) widths.insert(widths.begin(), 2 * target.lanes);
  if (whole_vectors && overlaps) widths.pop_back();
  if (lines && target.lanes > 4 && !target.has_masks) widths.insert(widths.end() - 1, 4);
  const auto emit_line = [&](const Value& begin, const Value& end) {
    f.terms.hoist(nest.root, kColumnBit);
    overlaps ? f.terms.cover(column, begin, end, widths, emit_point)
             : f.terms.sweep(column, begin, end, widths, emit_point);
  };
  f.terms.hoist(nest.root, kColumnBit | kLineBit | 1 << kRow);
  const Value length = larger(f.addressing.value(nest.columns), 1);
  const Value first_line = f.first_column / length;
  const Value end_line = (f.end_column - 1) / length + 1;
  f.function.loop(f.first_row, f.end_row, 1, [&](const Value& row) {
    f.addressing.bind(kRow, row);
    if (nest.vector_columns) f.terms.hoist_taps();
    if (!lines) return emit_line(f.first_column, f.end_column);
    f.terms.hoist(nest.root, kColumnBit | kLineBit);
    f.function.loop(first_line, end_line, 1, [&](const Value& line) {
      f.addressing.bind(kLine, line);
      line_start = line * length;
      emit_line(larger(f.first_column - line_start, 0), smaller(f.end_column - line_start, length));
    });
  });
  return f.function.finish();
}

}  // namespace tidemill::codegen
