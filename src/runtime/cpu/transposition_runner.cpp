#include "runtime/cpu/transposition_runner.h"

#include <array>

#include "codegen/cpu/pack_routines.h"

namespace tidemill::runtime {
namespace {

using schedule::kColumn;
using schedule::kRow;
using schedule::Term;

/// The kernel that computes one term into a tile, with the step's rows as its columns.
schedule::Kernel turned(schedule::Kernel kernel, int term) {
  schedule::Nest& nest = kernel.nest;
  nest.store.reset();
  nest.root = term;
  nest.terms.resize(term + 1);
  nest.substitute(std::array{ir::Expr::axis(kRow, nest.rows), ir::Expr::axis(kColumn, nest.columns)},
                  std::array{ir::Expr::axis(kColumn, nest.rows), ir::Expr::axis(kRow, nest.columns)});
  std::swap(nest.rows, nest.columns);
  return kernel;
}

/// The kernel that does the rest, with that term in a tile.
schedule::Kernel remainder(schedule::Kernel kernel, int term) {
  std::vector<Term>& terms = kernel.nest.terms;
  const Term in_tile{.kind = Term::Kind::Sums, .dtype = DType::F32};
  terms[term] = in_tile;
  if (term == kernel.nest.root) {
    terms = {in_tile};
    kernel.nest.root = 0;
  }
  return kernel;
}

class TranspositionRunner : public Runner {
 public:
  TranspositionRunner(const schedule::LoopStep& step, int term, CodeLibrary& library)
      : step_(step),
        first_(turned(step.kernel, term)),
        second_(remainder(step.kernel, term)),
        from_(first_, library),
        to_(second_, library),
        transpose_(library.routine<codegen::Transpose>(codegen::emit_transpose)) {}

  void run(const Call& call) override {
    constexpr std::int64_t kSide = codegen::kLoopAlignment;
    const std::int64_t rows = call.size(second_.nest.rows);
    const std::int64_t columns = call.size(second_.nest.columns);
    if (rows == 0 || columns == 0) return;
    from_.bind(call);
    to_.bind(call);
    // A block fits the first-level cache twice over. A thin one is as much longer.
    const auto side = [&](std::int64_t other) {
      return kSide * std::max<std::int64_t>(kSide / round_up(other, 16), 1);
    };
    const double work = static_cast<double>(rows * columns) * static_cast<double>(2 + call.size(step_.work));
    const Grid grid{1,
                    {rows, side(columns), ceil_div(rows, side(columns))},
                    {columns, side(rows), ceil_div(columns, side(rows))}};
    run_blocks(call.pool, grid, work,
               [&](std::int64_t task, int worker) { move(grid.block(task), call.scratch[worker]); });
  }

 private:
  void move(const Block& block, Scratch& scratch) const {
    const auto& [batch, rows, columns] = block;
    const auto place = [](const BoundNest& nest, Span outer, Span inner, GrowingBlock& memory) {
      if (nest.is_plain()) return nest.in_place(0).from(outer.begin, inner.begin);
      const std::int64_t stride = round_up(inner.size(), 16);
      return codegen::Rows{memory.get<float>(outer.size() * stride), stride};
    };
    const codegen::Rows from = place(from_, columns, rows, scratch.fetched);
    const codegen::Rows to = place(to_, rows, columns, scratch.transposed);
    if (!from_.is_plain())
      from_({0, columns.begin, columns.end, rows.begin, rows.end, from.start, from.stride});
    transpose_(from.start, from.stride, columns.size(), rows.size(), to.start, to.stride);
    if (!to_.is_plain()) to_({0, rows.begin, rows.end, columns.begin, columns.end, to.start, to.stride});
  }

  const schedule::LoopStep& step_;
  schedule::Kernel first_;
  schedule::Kernel second_;
  BoundNest from_;
  BoundNest to_;
  Code<codegen::Transpose> transpose_;
};

}  // namespace

std::unique_ptr<Runner> make_transposition_runner(const schedule::LoopStep& step, CodeLibrary& library) {
  if (!step.transposes || !step.along_rows) return nullptr;
  return std::make_unique<TranspositionRunner>(step, *step.along_rows, library);
}

}  // namespace tidemill::runtime
