#pragma once

#include <array>

#include "runtime/cpu/runner.h"

namespace tidemill::runtime {

/// Multiplies a few rows by a right operand that is read once, from where it lies, along the summed axis.
class FewRows {
 public:
  static constexpr std::int64_t kMost = 20;
  /// With more, the operand's columns should be few enough to stay in cache from one pass to the next.
  static constexpr std::int64_t kMostInOnePass = 4;
  static constexpr std::int64_t kFewColumns = 16;

  /// The left operand, in the form that the right one's format wants.
  struct Left {
    codegen::Rows rows;
    /// Which of the matrix's rows these are.
    Span span;
    std::int64_t depth;
    std::array<float, kMost> corrections;
  };

  /// One pass over the right operand serves `group` rows.
  FewRows(const schedule::Kernel& right, std::int64_t group, schedule::ProductClass product_class,
          CodeLibrary& library);

  std::int64_t group() const { return group_; }
  void bind(const Call& call) { right_.bind(call); }
  Left fetch(const BoundNest& left, std::int64_t matrix, Span rows, std::int64_t depth,
             GrowingBlock& memory) const;
  /// Writes a group's sums for at most kStreamColumns columns, in rows that lie that far apart.
  void multiply(const Left& left, const Block& block, float* sums) const;

  /// Multiplies any block of those rows, and hands the sums to an epilogue.
  void finish(const Left& left, const Block& block, const BoundNest& epilogue) const;

 private:
  bool is_shifted() const { return format_.kind == codegen::StreamFormat::Kind::Shifted; }

  std::int64_t group_;
  BoundKernel<codegen::StreamFunction> right_;
  codegen::StreamFormat format_;
};

}  // namespace tidemill::runtime
