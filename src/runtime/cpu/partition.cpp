#include "runtime/cpu/partition.h"

#include <limits>

namespace tidemill::runtime {

Grid spread(Grid grid, double work, int threads, std::int64_t least_area) {
  // Spare tasks even out cores that run at different speeds.
  constexpr int kTasksForEachThread = 16;
  if (threads == 1) return grid;
  const auto wanted =
      static_cast<std::int64_t>(std::min<double>(work / least_work, threads * kTasksForEachThread));
  const auto unbalanced = [&] {
    return grid.tasks() > 1 && grid.tasks() < 2 * wanted && grid.tasks() % threads != 0;
  };
  const auto wants_more = [&] {
    const bool small = grid.rows.longest() * grid.columns.longest() < 2 * least_area;
    return grid.tasks() < (small ? std::min<std::int64_t>(wanted, threads) : wanted);
  };
  while (wants_more() || unbalanced()) {
    Cut& cut = grid.rows.parts < grid.rows.units() ? grid.rows : grid.columns;
    if (cut.parts == cut.units()) break;
    ++cut.parts;
  }
  return grid;
}

Grid spread_product(const Grid& least, const ProductCosts& costs, int threads) {
  // Cores run at different speeds, so the last to finish trails by part of a task.
  constexpr double kStraggling = 0.25;
  const auto time = [&](const Grid& grid) {
    const auto cost = [&](double rows, double columns) {
      return (rows + costs.right_in_rows) * (columns + costs.left_in_columns) * costs.each_sum +
             least_work / 16;
    };
    const auto mean = [](const Cut& cut) {
      return static_cast<double>(cut.extent) / static_cast<double>(cut.parts);
    };
    const auto longest = [](const Cut& cut) { return static_cast<double>(cut.part(0).size()); };
    const double usual = cost(mean(grid.rows), mean(grid.columns));
    if (threads == 1 || grid.tasks() == 1) return usual * static_cast<double>(grid.tasks());
    return usual * static_cast<double>(ceil_div(grid.tasks(), threads) - 1) +
           (1 + kStraggling) * cost(longest(grid.rows), longest(grid.columns)) + least_work / 2;
  };
  const std::int64_t most_tasks = std::max<std::int64_t>(2 * least.tasks(), 12 * threads);
  Grid best = least;
  double best_time = std::numeric_limits<double>::infinity();
  for (Grid grid = least; grid.tasks() <= most_tasks && grid.rows.parts <= grid.rows.units();
       ++grid.rows.parts) {
    for (Grid finer = grid; finer.tasks() <= most_tasks && finer.columns.parts <= finer.columns.units();
         ++finer.columns.parts) {
      if (const double estimate = time(finer); estimate < best_time) {
        best = finer;
        best_time = estimate;
      }
    }
  }
  return best;
}

}  // namespace tidemill::runtime
