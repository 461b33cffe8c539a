#include "codegen/cpu/paired_sums.h"

#include <array>

#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

Value halves(const Value& words) { return bitcast(words, Scalar::I16); }
Value add_halves(const Value& a, const Value& b) { return bitcast(halves(a) + halves(b), Scalar::I32); }
Value larger_halves(const Value& a, const Value& b) {
  return bitcast(larger(halves(a), halves(b)), Scalar::I32);
}
Value magnitudes(const Value& words) { return larger_halves(words, bitcast(0 - halves(words), Scalar::I32)); }

Value add_dot(const Target& target, const Value& a, const Value& b, const Value& sum) {
  return multiply_add(Arithmetic::Int16, target, a, b, sum);
}

/// What is noted about each block of the strip, in words: the largest magnitudes among the paired rows, each
/// row's sum of a0 a1 and its step, and a bit for each pair that exists and for each that might overflow.
constexpr int kPeaks = 0;
constexpr int kOwnTerms = kBlockWords;
constexpr int kSteps = kOwnTerms + kErrorLanes;
constexpr int kPairs = kSteps + kErrorLanes;
constexpr int kOverflows = kPairs + 1;
constexpr int kNoteWords = kPairs + kLineWords;

}  // namespace

PairedSums::PairedSums(const Target& target, std::vector<Value> rows, const Value& words, Value padded_words)
    : target_(target),
      rows_(std::move(rows)),
      padded_words_(std::move(padded_words)),
      notes_(f_.local({Scalar::I32, kLineWords}, kChunkBlocks * kNoteWords / kLineWords)),
      blocks_((words + (kBlockWords - 1)) >> std::countr_zero<unsigned>(kBlockWords)) {
  const Value zero = f_.constant(vector_, 0);
  f_.loop(0, blocks_, 1, [&](const Value& block) {
    const Value notes = notes_on(block);
    const Value first = block * kBlockWords;
    const Value count = smaller(words - first, kBlockWords);
    std::vector<Variable> terms;
    for (int row = 0; row < kErrorLanes; ++row) terms.emplace_back(zero);
    f_.loop(0, count, target_.lanes, [&](const Value& word) {
      Value peaks;
      for (int row = 0; row < std::ssize(rows_); ++row) {
        if (!is_paired(row)) continue;
        const Value x = load(vector_, rows_[row], first + word);
        peaks = row == 0 ? magnitudes(x) : larger_halves(peaks, magnitudes(x));
        const Value partners = bitcast(binary("lshr", "", bitcast(x, Scalar::I64), 32), Scalar::I32);
        terms[row].set(add_dot(target_, x, partners, terms[row].get()));
      }
      store(peaks, notes, kPeaks + word);
    });
    std::vector<Value> lanes(kErrorLanes);
    std::ranges::transform(terms, lanes.begin(), &Variable::get);
    store(fold_each(lanes, add), notes, kOwnTerms);
    for (int row = 0; row < std::ssize(rows_); ++row)
      store(load(Scalar::F32, rows_[row], padded_words_ + block), notes, kSteps + row);
    store(convert("trunc", (f_.constant(Scalar::I64, 1) << ((count + 1) >> 1)) - 1, Scalar::I32), notes,
          kPairs);
  });
}

Value PairedSums::notes_on(const Value& block) const {
  return element_address(notes_, Scalar::I32, block * kNoteWords);
}

Value PairedSums::tail(const Value& block) const {
  return element_address(panel_, Scalar::I32, (padded_words_ + block) * columns_);
}

void PairedSums::begin_panel(const Value& panel) {
  panel_ = panel;
  const Type all{Scalar::I32, kBlockWords};
  f_.loop(0, blocks_, 1, [&](const Value& block) {
    const Value notes = notes_on(block);
    const Value sums = add_halves(load(all, notes, kPeaks), load(all, tail(block), kPeaksLine * columns_));
    const Value flags = unequal(bitcast(sums, Scalar::I64) & 0x8000'8000'8000'8000, 0);
    const Value pairs = load(Scalar::I32, notes, kPairs);
    store(bitcast(flags, Scalar::I32) & pairs, notes, kOverflows);
  });
}

std::vector<Variable> PairedSums::multiply(const Value& column, const Value& exists,
                                           const Function::Body& each_pair) {
  const int band = kPairedVectors * target_.lanes;
  std::vector<Variable> totals;
  for (int i = 0; i < std::ssize(rows_) * kPairedVectors; ++i)
    totals.emplace_back(f_.constant(vector_.with(Scalar::F32), 0));
  const Value next_panel = (padded_words_ + tail_words(target_)) * columns_;
  f_.loop(0, select(exists, blocks_, 0), 1, [&](const Value& block) {
    const Value notes = pin(notes_on(block));
    const Value steps = pin(element_address(tail(block), Scalar::I32, column));
    // Tails lie off the stream of words that the processor follows.
    const Value next_steps = pin(element_address(steps, Scalar::I32, next_panel));
    for (int at = 0; at < band; at += kLineWords) {
      prefetch(element_address(steps, Scalar::I32, at), 1);
      prefetch(element_address(next_steps, Scalar::I32, kOwnTermsLine * columns_ + at), 1);
      prefetch(element_address(next_steps, Scalar::I32, kPeaksLine * columns_ + at), 1);
    }
    const Value first = block * kBlockWords;
    const Value lines = pin(element_address(panel_, Scalar::I32, column * padded_words_ + first * band));
    std::vector<Value> rows;
    for (const Value& row : rows_) rows.push_back(pin(element_address(row, Scalar::I32, first)));
    std::vector<Variable> sums;
    for (int i = 0; i < std::ssize(totals); ++i) {
      const int row = i / kPairedVectors;
      const int at = kOwnTermsLine * columns_ + i % kPairedVectors * target_.lanes;
      sums.emplace_back(is_paired(row) ? load(vector_, steps, at) - load(Scalar::I32, notes, kOwnTerms + row)
                                       : f_.constant(vector_, 0));
    }
    for (const bool might_overflow : {false, true}) {
      const Value overflows = load(Scalar::I32, notes, kOverflows);
      const Variable left(convert(
          "zext", might_overflow ? overflows : overflows ^ load(Scalar::I32, notes, kPairs), Scalar::I64));
      f_.repeat([&] { return unequal(left.get(), 0); },
                [&] {
                  const Value pair =
                      pin(f_.call(Scalar::I64, "llvm.cttz.i64", {left.get(), f_.constant(Scalar::I1, 1)}));
                  each_pair();
                  take(sums, rows, pair, element_address(lines, Scalar::I32, pair * (2 * band)),
                       might_overflow);
                  left.set(left.get() & (left.get() - 1));
                });
    }
    for (int i = 0; i < std::ssize(sums); ++i) {
      const int row = i / kPairedVectors;
      const int at = i % kPairedVectors * target_.lanes;
      totals[i].set(
          fma(convert("sitofp", sums[i].get(), Scalar::F32) * load(vector_.with(Scalar::F32), steps, at),
              load(Scalar::F32, notes, kSteps + row), totals[i].get()));
    }
  });
  return totals;
}

void PairedSums::take(const std::vector<Variable>& sums, std::span<const Value> rows, const Value& pair,
                      const Value& line, bool might_overflow) {
  const auto right = [&](int which, int i) {
    return load(vector_, line, (which * kPairedVectors + i) * target_.lanes);
  };
  const std::array b0{right(0, 0), right(0, 1)};
  const std::array b1{right(1, 0), right(1, 1)};
  const auto dot = [&](const Value& a, const Value& b) {
    return add_dot(target_, a, b, f_.constant(vector_, 0));
  };
  std::array<Value, kPairedVectors> right_terms;
  for (int i = 0; might_overflow && i < kPairedVectors; ++i) right_terms[i] = dot(b0[i], b1[i]);
  for (int row = 0; row < std::ssize(rows_); ++row) {
    const Value words = element_address(rows[row], Scalar::I64, pair);
    const Value a0 = broadcast(load(Scalar::I32, words, 0), target_.lanes);
    const Value a1 = broadcast(load(Scalar::I32, words, 1), target_.lanes);
    const Value left_term = might_overflow && is_paired(row) ? dot(a0, a1) : Value{};
    for (int i = 0; i < kPairedVectors; ++i) {
      const Variable& sum = sums[row * kPairedVectors + i];
      if (is_paired(row) && !might_overflow) {
        sum.set(add_dot(target_, add_halves(a0, b1[i]), add_halves(a1, b0[i]), sum.get()));
        continue;
      }
      if (is_paired(row)) sum.set(sum.get() + (left_term + right_terms[i]));
      sum.set(add_dot(target_, a1, b1[i], add_dot(target_, a0, b0[i], sum.get())));
    }
  }
}

void prepare_for_pairs(const Target& target, const Value& panel, const Value& words) {
  Function& f = *panel.function;
  const int columns = target.tile_columns();
  const Type vector{Scalar::I32, target.lanes};
  const Value peaks = f.local(vector, target.lanes);
  f.loop(0, words, kBlockWords, [&](const Value& begin) {
    const Value tail = element_address(panel, Scalar::I32, (words + begin / kBlockWords) * columns);
    std::vector<Variable> terms;
    for (int i = 0; i < target.tile_vectors; ++i) terms.emplace_back(f.constant(vector, 0));
    f.loop(begin, smaller(begin + kBlockWords, words), target.lanes, [&](const Value& first) {
      f.loop(0, target.lanes, 2, [&](const Value& word) {
        std::array<Value, 2> largest;
        for (int i = 0; i < target.tile_vectors; ++i) {
          std::array<Value, 2> b;
          for (int which = 0; which < 2; ++which) {
            b[which] =
                load(vector, panel,
                     (words * (i / kPairedVectors) + first + word + which) * (kPairedVectors * target.lanes) +
                         i % kPairedVectors * target.lanes);
            largest[which] =
                i == 0 ? magnitudes(b[which]) : larger_halves(largest[which], magnitudes(b[which]));
          }
          terms[i].set(add_dot(target, b[0], b[1], terms[i].get()));
        }
        // Swapped, each lies where the left word that it is added to does.
        for (int which = 0; which < 2; ++which)
          store(largest[which], peaks, (word + (1 - which)) * target.lanes);
      });
      std::vector<Value> each(target.lanes);
      for (int word = 0; word < target.lanes; ++word) each[word] = load(vector, peaks, word * target.lanes);
      store(fold_each(each, larger_halves), tail, first - begin + kPeaksLine * columns);
    });
    for (int i = 0; i < target.tile_vectors; ++i)
      store(0 - terms[i].get(), tail, kOwnTermsLine * columns + i * target.lanes);
  });
}

}  // namespace tidemill::codegen
