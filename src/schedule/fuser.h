#pragma once

#include <unordered_map>

#include "schedule/graph_facts.h"
#include "schedule/nest.h"
#include "tidemill/options.h"

namespace tidemill::schedule {

/// What every kernel of a graph is built from. A stored node's buffer has the node's id.
struct FusionContext {
  const GraphFacts& facts;
  const std::vector<bool>& stored;
  Precision precision;
};

/// Builds one kernel's terms, by composing index maps down to the stored nodes. It decides where values
/// are rounded, so the code generators know nothing of precision.
class Fuser {
 public:
  explicit Fuser(const FusionContext& context) : context_(context) {}

  /// New axes, one for each size. They stand until the kernel's loops are laid out.
  ir::Index axes(std::span<const Expr> shape);

  /// A kernel that writes `x` at `index` to the caller's tile.
  Kernel fetch(ir::Value x, const ir::Index& index) &&;
  /// A kernel that writes `x` at `index` to `offset` of the buffer of `target`, which may be `x` itself.
  Kernel store(ir::Value x, const ir::Index& index, ir::Value target, const Expr& offset,
               ir::Op combine = ir::kOverwrite) &&;

 private:
  struct Fused {
    int term;
    /// A type that is known to hold the value exactly.
    DType exact;
  };
  using SharedIndex = std::shared_ptr<const ir::Index>;

  Fused read(ir::Value x, const SharedIndex& index);
  Fused compute(ir::Value x, const SharedIndex& index);
  Fused load(ir::Value stored, const Expr& offset);
  Fused constant(DType dtype, const ir::Number& number);
  Fused apply(ir::Value x, const SharedIndex& index);
  Fused cast(Fused from, DType source, DType dtype);
  Fused bitcast(Fused from, DType source, DType dtype);
  Fused entry(ir::Value x, const SharedIndex& index);
  Fused reindex(ir::Value x, const ir::Index& index);
  Fused pieces(ir::Value concat, std::span<const ir::Value> parts, ir::Index index);
  Fused reduce(ir::Value x, ir::Index index);
  Fused guard(const Expr& condition, Fused inside, Fused outside);

  /// Rounds a new result of that type, where the numerics contract demands it.
  Fused settle(int term, DType dtype);
  Fused round(Fused value, DType dtype);
  int convert(int term, DType dtype);
  int add(Term term);
  /// Names the buffers of lookups by their slots.
  Expr localize(const Expr& expr);
  Kernel finish(int root) &&;

  const FusionContext& context_;
  Kernel kernel_;
  ir::Value target_ = nullptr;
  int next_axis_ = 64;
  std::unordered_multimap<int, std::pair<SharedIndex, Fused>> fused_;
  std::unordered_multimap<std::uint64_t, int> interned_;
};

}  // namespace tidemill::schedule
