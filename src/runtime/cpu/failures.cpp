#include "runtime/cpu/failures.h"

namespace tidemill::runtime {

void Failures::reset(std::int64_t batch, std::int64_t rows, std::int64_t columns,
                     std::int64_t panel_columns) {
  if (count_.exchange(0) > 0) flags_.clear();
  panels_ = ceil_div(columns, panel_columns);
  strips_ = ceil_div(rows, codegen::kTileRows);
  panel_columns_ = panel_columns;
  flags_.resize(batch * panels_ * strips_);
}

void Failures::add(std::int64_t batch, std::int64_t row, std::int64_t column) {
  if (std::atomic_ref(flags_[place(batch, row, column)]).exchange(1) == 0) ++count_;
}

std::span<const std::uint8_t> Failures::of(const Block& block) const {
  return std::span(flags_).subspan(place(block.batch, block.rows.begin, block.columns.begin),
                                   ceil_div(block.rows.size(), codegen::kTileRows));
}

}  // namespace tidemill::runtime
