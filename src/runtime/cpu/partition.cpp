#include "runtime/cpu/partition.h"

namespace tidemill::runtime {

Grid spread(Grid grid, double work, int threads, double aspect, std::int64_t least_area) {
  // Spare tasks even out cores that run at different speeds. A product pays for each with more packing.
  const int tasks_for_each_thread = aspect == 0 ? 16 : 6;
  if (threads == 1) return grid;
  const auto wanted =
      static_cast<std::int64_t>(std::min<double>(work / kLeastWork, threads * tasks_for_each_thread));
  const auto unbalanced = [&] {
    return grid.tasks() > 1 && grid.tasks() < 2 * wanted && grid.tasks() % threads != 0;
  };
  const auto wants_more = [&] {
    const bool small = grid.rows.longest() * grid.columns.longest() < 2 * least_area;
    return grid.tasks() < (small ? std::min<std::int64_t>(wanted, threads) : wanted);
  };
  while (wants_more() || unbalanced()) {
    const bool rows_can = grid.rows.parts < grid.rows.units();
    const bool columns_can = grid.columns.parts < grid.columns.units();
    if (!rows_can && !columns_can) break;
    const bool tall =
        static_cast<double>(grid.rows.longest()) > aspect * static_cast<double>(grid.columns.longest());
    ++(rows_can && (tall || !columns_can) ? grid.rows : grid.columns).parts;
  }
  return grid;
}

}  // namespace tidemill::runtime
