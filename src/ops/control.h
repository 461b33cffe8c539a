#pragma once

#include <functional>

#include "ops/array.h"

/// Loops, branches and sizes that depend on data.
///
/// A body is a function that adds nodes to the graph. What it computes is visible afterwards only through
/// the arrays that it returns. Conditions are arrays of one element, of any type.
namespace tidemill::ops {

using Arrays = std::vector<Array>;

/// An integer or bool array of one element, as a size. It folds where it can. A call fails unless it is
/// from `least` to `most`.
Expr measure(Array x, std::int64_t least = -ir::Range::kUnbounded, const Expr& most = ir::Range::kUnbounded);

/// The row-major positions of the elements that are not zero, in order, as i64.
Array true_positions(Array mask);

/// What one trip of a loop leaves for the next.
struct Trip {
  Arrays carried;
  /// Absent means true.
  Array continues;
};

/// Makes at most `limit` trips, and none unless `starts`, which may be absent. The counter runs from 0, and
/// is known to be below `limit`. Carried arrays keep their types and ranks. If their sizes change, `body` is
/// called again, with those sizes dynamic.
Arrays loop(ir::Graph& graph, const Expr& limit, Array starts, const Arrays& initial,
            const std::function<Trip(const Expr& counter, const Arrays& carried)>& body);
/// `condition` is called on the initial arrays, and on those that `body` returns.
Arrays while_loop(ir::Graph& graph, const Arrays& initial,
                  const std::function<Array(const Arrays&)>& condition,
                  const std::function<Arrays(const Arrays&)>& body);

/// Only the chosen side runs, or can fail; a side that is never chosen is not even called. Their arrays
/// agree in type and rank, and may differ in size.
Arrays branch(Array condition, const std::function<Arrays()>& then, const std::function<Arrays()>& otherwise);

}  // namespace tidemill::ops
