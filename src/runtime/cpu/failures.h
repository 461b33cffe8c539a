#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "codegen/cpu/target.h"
#include "runtime/cpu/partition.h"

namespace tidemill::runtime {

/// The register tiles of a product that have failed a guard, and must be done again in f32.
class Failures {
 public:
  /// Clears them, for matrices of that size.
  void reset(std::int64_t batch, std::int64_t rows, std::int64_t columns, std::int64_t panel_columns);
  /// The tile that holds this element. Any thread may add any.
  void add(std::int64_t batch, std::int64_t row, std::int64_t column);
  std::int64_t count() const { return count_; }
  double share() const {
    return count_ == 0 ? 0 : static_cast<double>(count_) / static_cast<double>(flags_.size());
  }
  /// A flag for each strip of a block that is one panel wide.
  std::span<const std::uint8_t> of(const Block& block) const;

 private:
  std::int64_t place(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return (batch * panels_ + column / panel_columns_) * strips_ + row / codegen::kTileRows;
  }

  std::int64_t panels_ = 0;
  std::int64_t strips_ = 0;
  std::int64_t panel_columns_ = 1;
  std::vector<std::uint8_t> flags_;
  std::atomic<std::int64_t> count_ = 0;
};

}  // namespace tidemill::runtime
