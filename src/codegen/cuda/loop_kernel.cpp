#include "codegen/cuda/loop_kernel.h"

#include "codegen/conversions.h"
#include "codegen/cuda/instructions.h"
#include "codegen/elementwise.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen::cuda {
namespace {

using ir::Expr;
using schedule::Term;

Value may_write(Role role, const Value& wanted, const Value& failure) {
  return role == Role::WritesInput ? wanted & equal(field(failure, offsetof(Failure, rank), Scalar::I64), 0)
                                   : wanted;
}

class LoopEmitter {
 public:
  LoopEmitter(const Work& work, const LoopForm& form) : work_(work), form_(form), f_(work) {}

  std::string emit() {
    if (form_.team == LoopForm::Team::None) {
      emit_points();
    } else {
      emit_teams();
    }
    return f_.finish();
  }

 private:
  /// Binds one of the rows of all matrices.
  void bind_row(const Value& row) {
    batch_ = work_.batch == 1 ? f_.number(0) : quotient(row, f_.size(part_.nest.rows));
    row_ = work_.batch == 1 ? row : remainder(row, f_.size(part_.nest.rows));
    part_.addressing.bind(schedule::kBatch, batch_);
    part_.addressing.bind(schedule::kRow, row_);
  }

  void at(const Value& vector, const Function::Body& body) {
    part_.at(batch_, row_, vector, form_.lanes, body);
  }

  void emit_points() {
    const Value& point = f_.grid_thread;
    Value row, vector;
    if (form_.transposes) {
      const Value strip = quotient(point, kTransposedVectors);
      row = remainder(strip, rows_);
      vector = quotient(strip, rows_) * kTransposedVectors + remainder(point, kTransposedVectors);
    } else {
      const bool is_flat = work_.batch * part_.nest.rows == 1;
      row = is_flat ? f_.number(0) : quotient(point, vectors_);
      vector = is_flat ? point : remainder(point, vectors_);
    }
    f_.function.when(may_write(form_.role, (row < rows_) & (vector < vectors_), failure_), [&] {
      bind_row(row);
      at(vector, [&] { write(); });
    });
  }

  // The threads past the end repeat the last team's work, since barriers need them all.
  void emit_teams() {
    const bool for_row = form_.team == LoopForm::Team::Row;
    const Value in_row = for_row ? pieces_ : vectors_;
    const Value wanted =
        (f_.grid_thread >> (stride_shift_ + team_shift_) << stride_shift_) + (f_.thread & (stride_ - 1));
    const Value team = smaller(wanted, rows_ * in_row - 1);
    const Value writes = may_write(form_.role, equal(team, wanted), failure_);
    const Value position = remainder(team, in_row);
    bind_row(quotient(team, in_row));
    const auto share_reductions = [&] {
      for (const int term : form_.shared_terms)
        part_.terms.define(term, reduce_together(part_.nest.terms[term]));
    };
    if (!for_row) {
      return at(position, [&] {
        share_reductions();
        f_.function.when(writes & equal(member_, 0), [&] { write(); });
      });
    }
    share_reductions();
    part_.terms.hoist(part_.nest.root, 1 << schedule::kColumn);
    const Value length = quotient(vectors_ + pieces_ - 1, pieces_);
    const Value first = position * length;
    f_.function.when(writes, [&] {
      deal(first, smaller(first + length, vectors_),
           [&](const Value& vector) { at(vector, [&] { write(); }); });
    });
  }

  /// Runs `body` for this thread's turns in a range.
  void deal(const Value& begin, const Value& end, const std::function<void(const Value&)>& body) {
    const Value first = begin + member_;
    f_.function.loop(0, (end - first + team_size_ - 1) >> team_shift_, 1,
                     [&](const Value& turn) { body(first + (turn << team_shift_)); });
  }

  Value reduce_together(const Term& term) {
    Addressing& addressing = part_.addressing;
    const Expr& inner = term.axes.back();
    const int lanes = form_.team == LoopForm::Team::Column ? 1 : lanes_along(part_.nest, inner);
    const Expr in_line = schedule::extent_of(inner) / lanes;
    const Expr vectors = term.axes.size() > 1 ? schedule::extent_of(term.axes[0]) * in_line : in_line;
    const Combine combine = [&](const Value& a, const Value& b) {
      return accumulate(term.op, a, b, term.dtype);
    };
    const Value nothing = identity(f_.function, term.op, term.dtype, lanes * addressing.lanes());
    std::uint64_t reduced = 0;
    for (const Expr& axis : term.axes) reduced |= std::uint64_t{1} << schedule::axis_id(axis);
    part_.terms.hoist(term.operands[0], reduced);

    const Variable total(nothing);
    const auto add_run = [&](const Value& begin, const Value& end) {
      const Variable run(nothing);
      deal(begin, end, [&](Value vector) {
        if (term.axes.size() > 1) {
          addressing.bind(schedule::axis_id(term.axes[0]), quotient(vector, f_.size(in_line)));
          vector = remainder(vector, f_.size(in_line));
        }
        part_.terms.scoped([&] {
          addressing.spread(inner, lanes, lanes, vector,
                            [&] { run.set(combine(run.get(), part_.terms.emit(term.operands[0]))); });
        });
      });
      total.set(combine(total.get(), run.get()));
    };
    // Summing in runs keeps the rounding error of a long sum near that of a short one.
    constexpr int kRun = 256;
    const Value end = f_.size(vectors);
    if (ir::provably_le(vectors, 4 * kRun)) {
      add_run(f_.number(0), end);
    } else {
      const Value step = team_size_ * kRun;
      f_.function.loop(0, ((end + team_size_ - 1) >> team_shift_), kRun, [&](const Value& turn) {
        const Value begin = turn << team_shift_;
        add_run(begin, smaller(begin + step, end));
      });
    }
    return across_team(fold(total.get(), addressing.lanes(), combine), term.dtype, combine);
  }

  /// Within a warp by shuffles, and between warps through shared memory.
  Value across_team(const Value& own, DType dtype, const Combine& combine) {
    const Variable total(own);
    const Value span = stride_ << team_shift_;
    for (int distance = 1; distance < kWarpLanes; distance *= 2) {
      f_.function.when((stride_ <= distance) & (span > distance),
                       [&] { total.set(combine(total.get(), from_partner(total.get(), distance))); });
    }
    const Value step = larger(stride_, kWarpLanes);
    f_.function.when(span > step, [&] {
      const int lanes = own.type.lanes;
      const Type type{memory_scalar(dtype), lanes};
      const Value memory = f_.shared(kBlockThreads * lanes * type.bits() / 8);
      store(encode(total.get(), dtype), memory, f_.thread * lanes, lanes);
      barrier(f_.function);
      const Value first = (f_.thread & (0 - span)) + (f_.thread & (step - 1));
      const auto read = [&](const Value& thread) {
        return decode(load(type, memory, thread * lanes, false, lanes), dtype);
      };
      total.set(read(first));
      f_.function.loop(1, span >> intrinsic("ctpop", {step - 1}), 1,
                       [&](const Value& i) { total.set(combine(total.get(), read(first + i * step))); });
      barrier(f_.function);
    });
    return total.get();
  }

  void write() {
    Value x = part_.root();
    if (form_.role == Role::ChecksIndices || form_.role == Role::ChecksDivisors) {
      const Value is_bad = form_.role == Role::ChecksIndices ? compare("uge", "", x, limit_) : equal(x, 0);
      f_.function.when(is_bad, [&] {
        f_.function.when(atomic_max(failure_, rank_) <= rank_, [&] {
          atomic_max(element_address(failure_, Scalar::I8, offsetof(Failure, value)), x);
        });
      });
      x = select(is_bad, 0, x);
    }
    part_.terms.store(x);
  }

  const Work& work_;
  const LoopForm& form_;
  GpuFunction f_;
  GpuFunction::Part& part_ = f_.parts[0];
  const Value team_shift_ = f_.function.parameter(Scalar::I64);
  const Value given_stride_shift_ = f_.function.parameter(Scalar::I64);
  const Value pieces_ = f_.function.parameter(Scalar::I64);
  const Value failure_ = f_.function.parameter(Scalar::Pointer);
  const Value rank_ = f_.function.parameter(Scalar::I64);
  const Value limit_ = f_.function.parameter(Scalar::I64);
  const Value stride_shift_ = form_.team == LoopForm::Team::Column ? given_stride_shift_ : f_.number(0);
  const Value stride_ = 1 << stride_shift_;
  const Value team_size_ = 1 << team_shift_;
  const Value member_ = (f_.thread >> stride_shift_) & (team_size_ - 1);
  const Value rows_ = f_.size(work_.batch * part_.nest.rows);
  const Value vectors_ = f_.size(part_.nest.columns / form_.lanes);
  Value batch_, row_;
};

}  // namespace

std::string emit_loop(const Work& work, const LoopForm& form) { return LoopEmitter(work, form).emit(); }

std::string emit_scatter(const Work& work, Role role) {
  GpuFunction f(work);
  GpuFunction::Part& part = f.parts[0];
  const Value owners = f.function.parameter(Scalar::I64);
  const Value failure = f.function.parameter(Scalar::Pointer);
  const Value rows = f.size(part.nest.rows);
  const Value owner = remainder(f.grid_warp, owners);
  const Value column = quotient(f.grid_warp, owners) * kWarpLanes + f.lane;
  const Value writes = may_write(role, column < f.size(part.nest.columns), failure);
  f.function.loop(0, rows, kWarpLanes, [&](const Value& first) {
    part.addressing.bind(schedule::kRow, smaller(first + f.lane, rows - 1));
    const Value place = part.addressing.value(part.nest.store->offset.with_axis(schedule::kColumn, 0));
    const Value hash = binary("lshr", "", place * 0x9E3779B97F4A7C15ULL, 32);
    const Value own = ballot((first + f.lane < rows) & equal((hash * owners) >> 32, owner));
    const Variable waiting(convert("zext", own, Scalar::I64));
    f.function.when(writes, [&] {
      f.function.loop(0, intrinsic("ctpop", {waiting.get()}), 1, [&](const Value&) {
        const Value bits = waiting.get();
        waiting.set(bits & (bits - 1));
        const Value row = first + intrinsic("ctpop", {(bits & (0 - bits)) - 1});
        part.at(f.number(0), row, column, 1, [&] { part.terms.store(part.root()); });
      });
    });
  });
  return f.finish();
}

}  // namespace tidemill::codegen::cuda
