// Bags of embeddings, and the gradient of a lookup.

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/fourier.h"
#include "ops/indexing.h"
#include "ops/sorting.h"

namespace tidemill::frontend::torch {
namespace {

enum class BagMode : std::uint8_t { Sum, Mean, Max };

ops::Selection rows_at(Array table, Array indices) {
  return select_slices(table, 0, indices, ops::Negative::Refused);
}

/// Combines each of `rows` into the row that its index names, in a table that starts as `start`.
Array accumulate_rows(Array rows, Array indices, const Expr& count, Op op = Op::Add, ir::Number start = 0.0) {
  Shape shape(rows.shape().begin() + std::min(indices.rank(), rows.rank()), rows.shape().end());
  shape.insert(shape.begin(), count);
  const Array table = ops::full(rows.graph(), ops::working_type(rows.dtype()), start, shape);
  return scatter(table, rows_at(table, indices), convert(rows, table.dtype()), op);
}

Array occurrences(Array indices, const Expr& count) {
  return accumulate_rows(ops::full(indices.graph(), DType::I64, 1.0, indices.shape()), indices, count);
}

Datum embedding_gradient(const Call& c) {
  const Array indices = convert(c.tensor(1), DType::I64);
  Array rows =
      where(unsqueeze(equal(indices, count_beside(c.size(3), indices)), {-1}), 0, float_tensor(c, 0));
  if (c.flag(4)) {
    const Array counts = convert(occurrences(indices, c.size(2)), rows.dtype());
    rows = rows / unsqueeze(gather(counts, rows_at(counts, indices)), {-1});
  }
  return like_input(c, accumulate_rows(rows, indices, c.size(2)));
}

Datum renormalize_rows(const Call& c) {
  const Array table = float_tensor(c, 0);
  const ops::Selection rows = rows_at(table, flattened(c.tensor(1)));
  return scatter(table, rows,
                 std::get<Array>(c.as("aten.renorm", {gather(table, rows), c[3], Expr(0), c[2]})));
}

/// PyTorch leaves a result empty where its own backward pass would not read it.
Array unless_declared_empty(const Call& c, int result, Array x) {
  const std::optional<DeclaredShape>& declared = c.result_type(result).shape;
  const DType dtype = c.declared_dtype(result).value_or(x.dtype());
  if (!declared || may_have_shape(x, *declared)) return convert(x, dtype);
  require_static(*declared);
  return ops::full(c.graph(), dtype, 0.0, {declared->begin(), declared->end()});
}

BagMode bag_mode(const Call& c, int i) {
  if (c.integer(i) < 0 || c.integer(i) > 2) fail("the mode {} is not known", c.integer(i));
  return static_cast<BagMode>(c.integer(i));
}

Array integer_vector(const Call& c, int i) { return convert(flattened(c.tensor(i)), DType::I64); }

/// The bag of each index.
Array owners_of(Array indices, Array starts) {
  return search_sorted(starts, iota(starts.graph(), DType::I64, indices.size(0)), true) - 1;
}

/// The gradient of each index's bag. It is 0 for padding, and for what follows the last bag.
Array gradients_by_index(const Call& c, Array gradient, int indices_at, int padding_at) {
  const Array indices = integer_vector(c, indices_at);
  const Array padded = pad(gradient, std::vector<ops::Padding>{{0, 1}, {}}, 0.0);
  const Array is_padding = equal(indices, count_beside(c.size(padding_at), indices));
  const Array owners = owners_of(indices, integer_vector(c, indices_at + 1));
  return gather(padded, rows_at(padded, where(is_padding, count_beside(gradient.size(0), indices), owners)));
}

Datum embedding_bag_backward(const Call& c) {
  if (c.flag(7) || c.flag(9)) fail("gradients that are sparse or scaled by frequency are not supported");
  Array gradient = float_tensor(c, 0);
  const Array sizes = unsqueeze(with_length(integer_vector(c, 4), 0, gradient.size(0)), {1});
  if (bag_mode(c, 8) == BagMode::Max) {
    const Array zeros = ops::full(c.graph(), gradient.dtype(), 0.0, {c.size(6), gradient.size(1)});
    return scatter(zeros,
                   select_along(zeros, 0, where(equal(sizes, 0), 0, convert(c.tensor(5), DType::I64)),
                                ops::Negative::Refused),
                   like_input(c, where(equal(sizes, 0), 0, gradient)), Op::Add);
  }
  if (bag_mode(c, 8) == BagMode::Mean)
    gradient = gradient / convert(maximum(sizes, 1), ops::working_type(gradient.dtype()));
  Array rows = gradients_by_index(c, gradient, 1, 11);
  if (c.has(10)) rows = rows * unsqueeze(flattened(c.tensor(10)), {1});
  return like_input(c, accumulate_rows(rows, integer_vector(c, 1), c.size(6)));
}

Datum sample_weights_backward(const Call& c) {
  const Array rows = gather(float_tensor(c, 1), rows_at(c.tensor(1), integer_vector(c, 2)));
  return like_input(c, sum(rows * gradients_by_index(c, float_tensor(c, 0), 2, 6), {{1}, false}));
}

Datum embedding_bag(const Call& c) {
  const Array table = float_tensor(c, 0);
  const Array indices = integer_vector(c, 1);
  const Array starts = integer_vector(c, 2);
  const BagMode mode = bag_mode(c, 4);
  const Expr bags = starts.size(0) - c.flag(7);

  // Padding, and whatever follows the last bag, goes to one more.
  const Array owners = owners_of(indices, starts);
  const bool wraps = c.has(8) && c.integer(8) < 0 && c.op().name.ends_with("padding_idx");
  const Array padding = count_beside(c.optional_size(8).value_or(-1) + (wraps ? table.size(0) : 0), indices);
  const Array targets = where(equal(indices, padding), count_beside(bags, indices), owners);
  const auto by_bag = [&](Array rows, Op op, ir::Number start) {
    return slice(accumulate_rows(rows, targets, bags + 1, op, start), 0, {0, bags});
  };
  const Array sizes = slice(occurrences(targets, bags + 1), 0, {0, bags});
  const Array is_empty = unsqueeze(equal(sizes, 0), {1});
  Array rows = gather(table, rows_at(table, indices));
  if (c.has(6)) rows = rows * unsqueeze(flattened(c.tensor(6)), {1});

  Array result =
      mode == BagMode::Max ? by_bag(rows, Op::Max, ops::lowest(rows.dtype())) : by_bag(rows, Op::Add, 0.0);
  Array winners = sizes;
  if (mode == BagMode::Mean) result = result / unsqueeze(convert(sizes, result.dtype()), {1});
  if (mode == BagMode::Max && bags != 0) {
    const Array peaks = gather(result, rows_at(result, minimum(targets, count_beside(bags - 1, targets))));
    winners = by_bag(where(equal(rows, peaks), unsqueeze(indices, {1}), 0), Op::Max, 0.0);
  }
  return List{like_input(c, where(is_empty, 0, result)), unless_declared_empty(c, 1, owners),
              unless_declared_empty(c, 2, sizes), unless_declared_empty(c, 3, winners)};
}

}  // namespace

Rules embedding_rules() {
  return {
      {"aten.embedding_bag aten.embedding_bag.padding_idx aten._embedding_bag "
       "aten._embedding_bag_forward_only",
       {8, 9},
       embedding_bag},
      {"aten.embedding_dense_backward aten.embedding_backward", {5, 6}, embedding_gradient},
      {"aten._embedding_bag_backward", 12, embedding_bag_backward},
      {"aten._embedding_bag_per_sample_weights_backward", 7, sample_weights_backward},
      {"aten.embedding_renorm", 4, renormalize_rows},
  };
}

}  // namespace tidemill::frontend::torch
