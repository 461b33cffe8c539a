#include "frontend/interpreter/running_statistics.h"

#include "frontend/interpreter/variable.h"
#include "ops/norms.h"
#include "ops/reductions.h"

namespace tidemill::frontend {

void update_running_statistics(std::string_view name, const Call& call, const Call& values) {
  const bool always = name == "_batch_norm_with_update";
  const bool by_instance = name == "instance_norm";
  const bool if_training = by_instance || name == "batch_norm" || name == "native_batch_norm" ||
                           name == "_native_batch_norm_legit" || name == "cudnn_batch_norm";
  const auto is_mutable = [&](int i) { return call[i].get_if<std::shared_ptr<Variable>>() != nullptr; };
  if (!(always || if_training) || !(is_mutable(3) || is_mutable(4)) || (if_training && !values.flag(5)))
    return;

  const Array x = values.tensor(0);
  ops::Over positions{ops::axis_range(2, x.rank()), false};
  if (!by_instance) positions.axes.insert(positions.axes.begin(), 0);
  const double momentum = values.real(always ? 5 : 6);
  for (const auto& [i, found] : {std::pair(3, mean(x, positions)), {4, variance(x, positions, 1)}}) {
    if (!is_mutable(i)) continue;
    const Array now = by_instance ? mean(found, {{0}, false}) : found;
    call.variable(i)->write(running_average(values.tensor(i), now, momentum));
  }
}

}  // namespace tidemill::frontend
