#include "codegen/cpu/paired_sums.h"

#include <array>

#include "codegen/cpu/multiply_routines.h"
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

Value count_bits(const char* intrinsic, const Value& x) {
  return x.function->call(x.type, intrinsic, {x, x.function->constant(Scalar::I1, 0)});
}

}  // namespace

PairedSums::PairedSums(const Target& target, std::vector<Value> rows, Value words, Value padded_words)
    : target_(target),
      rows_(std::move(rows)),
      words_(std::move(words)),
      padded_words_(std::move(padded_words)) {
  const Value zero = f_.constant(vector_, 0);
  for_blocks([&](const Value& block, const Value& end) {
    std::vector<Variable> terms;
    for (int row = 0; row < kErrorLanes; ++row) terms.emplace_back(zero);
    f_.loop(block * kBlockWords, end, target_.lanes, [&](const Value& word) {
      Value peaks = zero;
      for (int row = 0; row < std::ssize(rows_); ++row) {
        if (!is_paired(row)) continue;
        const Value x = load(vector_, rows_[row], word);
        peaks = row == 0 ? magnitudes(x) : larger_halves(peaks, magnitudes(x));
        const Value partners = bitcast(binary("lshr", "", bitcast(x, Scalar::I64), 32), Scalar::I32);
        terms[row].set(add_dot(target_, x, partners, terms[row].get()));
      }
      store(peaks, peaks_, word);
    });
    std::vector<Value> lanes(kErrorLanes);
    std::ranges::transform(terms, lanes.begin(), &Variable::get);
    store(fold_each(lanes, add), own_terms_, block * kErrorLanes);
  });
}

void PairedSums::for_blocks(const std::function<void(const Value&, const Value&)>& body) {
  f_.loop(0, (words_ + (kBlockWords - 1)) >> std::countr_zero<unsigned>(kBlockWords), 1,
          [&](const Value& block) { body(block, smaller((block + 1) * kBlockWords, words_)); });
}

Value PairedSums::tail(int line, const Value& block) const {
  return element_address(panel_, Scalar::I32, (padded_words_ + line + block) * target_.tile_columns());
}

void PairedSums::begin_panel(const Value& panel) {
  panel_ = panel;
  const Type all{Scalar::I32, kBlockWords};
  for_blocks([&](const Value& block, const Value& end) {
    // Past the block's end lie stale peaks, whose bits are dropped.
    const Value sums =
        add_halves(load(all, peaks_, block * kBlockWords), load(all, tail(kPeaksLine, block), 0));
    const Value flags = unequal(bitcast(sums, Scalar::I64) & 0x8000'8000'8000'8000, 0);
    const Value bits = convert("zext", bitcast(flags, Scalar::I32), Scalar::I64);
    const Value past_the_last = f_.constant(Scalar::I64, 1) << ((end - block * kBlockWords + 1) >> 1);
    store((bits & (past_the_last - 1)) | past_the_last, overflows_, block);
  });
}

std::vector<Variable> PairedSums::multiply(const Value& block, const Value& column,
                                           const Function::Body& each_pair) {
  std::vector<Variable> sums;
  for (int i = 0; i < std::ssize(rows_) * kPairedVectors; ++i) {
    sums.emplace_back(f_.constant(vector_, 0));
  }
  // Tails lie off the stream of words that the processor follows.
  for (int i = 0; i < kPairedVectors; ++i) {
    const Value at = column + i * target_.lanes;
    for (const int line : {0, kOwnTermsLine})
      prefetch(element_address(tail(line, block), Scalar::I32, at), 1);
    const Value panel_words = (padded_words_ + tail_words(target_)) * target_.tile_columns();
    prefetch(element_address(tail(kPeaksLine, block), Scalar::I32, panel_words + at), 1);
  }
  const Value first = block * kBlockWords;
  const int band = kPairedVectors * target_.lanes;
  const Variable line(element_address(panel_, Scalar::I32, first * band + column * padded_words_));
  const auto take_next = [&](const Value& word, bool might_overflow) {
    each_pair();
    const Value here = line.get();
    take(sums, word, here, might_overflow);
    line.set(element_address(here, Scalar::I32, 2 * band));
  };
  // Each bit ends a run of safe pairs. The last stands for the end of the block.
  const Variable ends(load(Scalar::I64, overflows_, block));
  const Variable begin(first);
  f_.loop(0, intrinsic("ctpop", {ends.get()}), 1, [&](const Value&) {
    const Value end = first + count_bits("llvm.cttz.i64", ends.get()) * 2;
    f_.loop(begin.get(), end, 2, [&](const Value& word) { take_next(word, false); });
    ends.set(ends.get() & (ends.get() - 1));
    f_.when(unequal(ends.get(), 0), [&] { take_next(end, true); });
    begin.set(end + 2);
  });
  for (int i = 0; i < std::ssize(sums); ++i) {
    const int row = i / kPairedVectors;
    if (!is_paired(row)) continue;
    const Value right =
        load(vector_, tail(kOwnTermsLine, block), column + i % kPairedVectors * target_.lanes);
    sums[i].set(sums[i].get() - (right + load(Scalar::I32, own_terms_, block * kErrorLanes + row)));
  }
  return sums;
}

void PairedSums::take(const std::vector<Variable>& sums, const Value& word, const Value& line,
                      bool might_overflow) {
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
    const Value a0 = broadcast(load(Scalar::I32, rows_[row], word), target_.lanes);
    const Value a1 = broadcast(load(Scalar::I32, rows_[row], word + 1), target_.lanes);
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
      store(terms[i].get(), tail, kOwnTermsLine * columns + i * target.lanes);
  });
}

}  // namespace tidemill::codegen
