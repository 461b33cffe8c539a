#pragma once

#include <random>

#include "kernels/harness.h"
#include "ops/convolution.h"
#include "ops/indexing.h"

namespace tidemill::testing {

/// Fills a program with seeded random steps. They work on small integers held in floats, so that every order
/// of summing gives the same bits.
class RandomGraph {
 public:
  RandomGraph(Program& program, int seed);

  /// New sizes and values at each call.
  std::vector<Tensor> inputs();
  /// Too small to hide a difference of 1. Unless a result is a softmax or the like, it only lets zeros differ
  /// in sign.
  double tolerance(Precision precision) const {
    return is_exact_ ? 1e-30 : precision == Precision::Fast ? 1e-3 : 1e-4;
  }

 private:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T any_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  /// The last two are large enough for the paths that only pay at some size: int16, and Winograd's.
  enum class Theme : std::uint8_t { Any, Image, Tokens, Features };

  DType any_type();
  ir::Shape any_shape();
  Tensor small_integers(DType dtype, const Sizes& shape);
  Array source(const ir::Shape& shape);
  Array pick();
  Array like(Array x);
  Array bounded(Array x);
  void add_results();

  Array in_theme(Array x);
  Array next(Array x);
  Array on_elements(Array x);
  Array on_integers(Array x);
  Array view(Array x, int axis);
  Array reduced(Array x, int axis);
  Array indexed(Array x, int axis);
  Array product(Array x);
  Array convolved(Array x);
  Array pooled(Array x);
  Array repeated(Array x);
  Array either(Array x);
  Array inexact(Array x);
  Array attended(Array x);

  Array body(Array x, unsigned seed);
  Array filtered(Array x, int axis);
  Array indices();
  ops::Selection selection(Array x, int axis);
  Array update(Array x);
  Array finish_sums(Array sums, DType operands);
  std::vector<ops::Sweep> sweeps_over(Array x, const ir::Shape& kernel);

  Program& p_;
  std::mt19937 random_;
  Theme theme_ = one_in(4)    ? Theme::Image
                 : one_in(8)  ? Theme::Tokens
                 : one_in(16) ? Theme::Features
                              : Theme::Any;
  /// What the inputs' shapes bind. Each is at least 1.
  ir::Shape lengths_;
  Array indices_;
  int depth_ = 0;
  std::vector<Array> pool_;
  bool is_exact_ = true;
};

}  // namespace tidemill::testing
