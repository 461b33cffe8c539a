#pragma once

#include <vector>

#include "codegen/cpu/packed_format.h"
#include "codegen/function.h"

namespace tidemill::codegen {

/// Sums blocks of int16 with a third fewer multiplications, for processors whose adders idle while they
/// multiply. For two neighbouring words, by Winograd's inner product of 1968,
///
///     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
///
/// and the last two terms belong to one operand each. In wrapping integers that is exact, unless a0 + b1 or
/// a1 + b0 overflows. The operands' peaks show the few pairs where it might, and those are multiplied out.
class PairedSums {
 public:
  /// With fewer rows, the multipliers wait for loads anyway.
  static constexpr int kLeastRows = 4;

  /// Looks over the strip, whose rows have `words`, and zeros up to `padded_words`.
  PairedSums(const Target& target, std::vector<Value> rows, Value words, Value padded_words);

  /// Finds the pairs that might overflow against this panel.
  void begin_panel(const Value& panel);
  /// One block's sums for the band that starts at `column` of the panel, row by row. It emits `each_pair` in
  /// its loops.
  std::vector<Variable> multiply(const Value& block, const Value& column, const Function::Body& each_pair);

 private:
  /// Pairing two rows in three fills the adders and the multipliers alike.
  static bool is_paired(int row) { return row % 3 != 1; }
  void for_blocks(const std::function<void(const Value& block, const Value& end)>& body);
  Value tail(int line, const Value& block) const;
  void take(const std::vector<Variable>& sums, const Value& word, const Value& line, bool might_overflow);

  const Target& target_;
  std::vector<Value> rows_;
  Value words_;
  Value padded_words_;
  Function& f_ = *words_.function;
  Type vector_{Scalar::I32, target_.lanes};
  /// By word: the largest magnitudes among the paired rows.
  Value peaks_ = f_.local(Scalar::I32, kChunkWords);
  /// By block and row: the sum of a0 a1.
  Value own_terms_ = f_.local(Scalar::I32, kChunkBlocks* kErrorLanes);
  /// By block: a bit for each pair that might overflow.
  Value overflows_ = f_.local(Scalar::I64, kChunkBlocks);
  Value panel_;
};

/// Writes what PairedSums needs into the tail of a panel, which has `words` before its tail.
void prepare_for_pairs(const Target& target, const Value& panel, const Value& words);

}  // namespace tidemill::codegen
