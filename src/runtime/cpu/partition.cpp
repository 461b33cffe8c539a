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
  constexpr double kStraggling = 0.1;
  // Other steps are cut by rows, so threads that share rows fetch them from each other's caches.
  constexpr double kCrossing = 40;
  const auto time = [&](const Grid& grid) {
    const bool shares = costs.shares_left(grid);
    const auto cost = [&](double rows, double columns) {
      const double left = shares ? costs.shared_left_in_columns : costs.left_in_columns;
      return (rows + costs.right_in_rows) * (columns + left) * costs.each_sum + least_work / 16;
    };
    const auto mean = [](const Cut& cut) {
      return static_cast<double>(cut.extent) / static_cast<double>(cut.parts);
    };
    const auto longest = [](const Cut& cut) {
      return static_cast<double>(std::min(cut.longest(), cut.extent));
    };
    const double usual = cost(mean(grid.rows), mean(grid.columns));
    const auto all_rows = static_cast<double>(grid.batch * grid.rows.extent);
    const double ahead =
        shares ? all_rows / threads * costs.left_in_columns * costs.each_sum + least_work : 0;
    if (threads == 1 || grid.tasks() == 1) return ahead + usual * static_cast<double>(grid.tasks());
    const double foreign_rows = std::max(mean(grid.rows) - all_rows / threads, 0.0);
    const double crossing =
        foreign_rows * kCrossing * (costs.each_sum + static_cast<double>(grid.columns.extent) / threads / 2);
    return ahead + crossing + usual * static_cast<double>(ceil_div(grid.tasks(), threads) - 1) +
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
