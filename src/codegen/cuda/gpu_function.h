#pragma once

#include <deque>

#include "codegen/term_emitter.h"

namespace tidemill::codegen::cuda {

constexpr int kWarpLanes = 32;
constexpr int kBlockThreads = 256;
constexpr int kBlockWarps = kBlockThreads / kWarpLanes;

/// The nests that one kernel is generated from. Its parameters, all of 64 bits, are each part's buffers, then
/// symbols(), then those of its own.
struct Work {
  std::vector<schedule::Kernel> parts;
  ir::Expr batch = 1;

  std::vector<int> symbols() const;
};

/// A kernel under construction. Its grid has one dimension, of blocks of kBlockThreads threads.
class GpuFunction {
 public:
  struct Part {
    Part(Function& function, const schedule::Nest& nest, const Value& buffers, const Value& symbols)
        : nest(nest), addressing(buffers, symbols, false), terms(function, nest, addressing, 1) {}

    /// Runs `body` with the columns at `lanes` positions, from `lanes * vector`.
    void at(const Value& batch, const Value& row, const Value& vector, int lanes, const Function::Body& body);
    Value root() { return terms.emit(nest.root); }

    const schedule::Nest& nest;
    Addressing addressing;
    TermEmitter terms;
  };

  explicit GpuFunction(const Work& work);

  Value size(const ir::Expr& expr) { return parts[0].addressing.value(expr); }
  Value number(std::int64_t value) { return function.constant(Scalar::I64, value); }
  /// The block's shared memory. Every use starts at the same address.
  Value shared(int bytes);
  /// Makes ptxas aim at that many blocks for each multiprocessor. Otherwise it saves registers, at the cost
  /// of starting few loads at a time.
  void expect_blocks(int blocks) { expected_blocks_ = blocks; }
  std::string finish() const;

  Function function{true};
  std::deque<Part> parts;
  Value block, thread, warp, lane;
  /// Counted over the whole grid.
  Value grid_thread, grid_warp;

 private:
  int shared_bytes_ = 0;
  int expected_blocks_ = 0;
};

/// For values that are not negative, which divide faster.
inline Value quotient(const Operand& a, const Operand& b) { return binary("udiv", "", a, b); }
inline Value remainder(const Operand& a, const Operand& b) { return binary("urem", "", a, b); }

/// The largest power of two, up to `most`, that is known to divide `extent`.
int dividing_lanes(const ir::Expr& extent, int most);

}  // namespace tidemill::codegen::cuda
