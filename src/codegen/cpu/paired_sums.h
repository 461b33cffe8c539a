#pragma once

#include <vector>

#include "codegen/cpu/multiply_routines.h"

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
  PairedSums(const Target& target, std::vector<Value> rows, const Value& words, Value padded_words);

  /// Finds the pairs that might overflow against this panel.
  void begin_panel(const Value& panel);
  /// The scaled sums, row by row, for the band that starts at `column` of the panel, or zeros unless it
  /// `exists`. It emits `each_pair` in its loops.
  std::vector<Variable> multiply(const Value& column, const Value& exists, const Function::Body& each_pair);

 private:
  /// Pairing two rows in three fills the adders and the multipliers alike.
  static bool is_paired(int row) { return row % 3 != 1; }
  Value pin(const Value& x) const { return pinned_on(target_, x); }
  Value notes_on(const Value& block) const;
  Value tail(const Value& block) const;
  void take(const std::vector<Variable>& sums, std::span<const Value> rows, const Value& pair,
            const Value& line, bool might_overflow);

  const Target& target_;
  const int columns_ = target_.tile_columns();
  const Type vector_{Scalar::I32, target_.lanes};
  std::vector<Value> rows_;
  Value padded_words_;
  Function& f_ = *padded_words_.function;
  Value notes_;
  Value blocks_;
  Value panel_;
};

/// Writes what PairedSums needs into the tail of a panel, which has `words` before its tail.
void prepare_for_pairs(const Target& target, const Value& panel, const Value& words);

}  // namespace tidemill::codegen
