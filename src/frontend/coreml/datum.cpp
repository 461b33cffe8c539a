#include "frontend/coreml/datum.h"

#include "ops/control.h"
#include "ops/sorting.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {

Array compacted(const Nonzeros& nonzeros) {
  return take_along(reshape(nonzeros.spread, {-1}), 0, true_positions(nonzeros.mask));
}

std::string_view kind_of(const Datum& datum) {
  static constexpr std::string_view kKinds[] = {"a tensor",
                                                "a string",
                                                "a list",
                                                "a state",
                                                "sparse data",
                                                "a list of labels",
                                                "a classifier's result"};
  return kKinds[datum.index()];
}

}  // namespace tidemill::frontend::coreml
