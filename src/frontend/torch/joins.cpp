// Ops that join a list of tensors, or split one into a list.

#include <algorithm>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/fourier.h"
#include "ops/indexing.h"
#include "ops/sorting.h"

namespace tidemill::frontend::torch {
namespace {

constexpr std::int64_t kMaxPieces = 1 << 16;

Array join(const std::vector<Array>& all, std::int64_t axis) {
  // For the sake of old code, an empty vector may be joined to anything.
  std::vector<Array> kept = all;
  std::erase_if(kept, [](Array x) { return x.shape() == Shape{0}; });
  return kept.empty() ? all[0] : concat(kept, axis);
}

/// As NumPy does it: a vector becomes a row, and a matrix gains a last axis.
template <int rank>
Array at_least(Array x) {
  if (x.rank() < std::min(rank, 2)) return at_least<rank>(unsqueeze(x, {0}));
  return x.rank() < rank ? unsqueeze(x, {-1}) : x;
}

Array as_column(Array x) { return x.rank() < 2 ? unsqueeze(with_an_axis(x), {1}) : x; }

template <auto change>
std::vector<Array> each(std::vector<Array> tensors) {
  std::ranges::transform(tensors, tensors.begin(), change);
  return tensors;
}

template <int rank>
Datum each_at_least(const Call& c) {
  return c[0].get_if<List>() ? Datum(as_list(each<at_least<rank>>(c.tensors(0))))
                             : at_least<rank>(c.tensor(0));
}

Datum join_horizontally(const Call& c) {
  const std::vector<Array> pieces = each<at_least<1>>(common_tensors(c, 0));
  return join(pieces, pieces[0].rank() > 1);
}

Datum block_diagonal(const Call& c) {
  std::vector<Array> blocks = each<at_least<2>>(common_tensors(c, 0));
  Expr before = 0, after = 0;
  for (const Array& block : blocks) after = after + block.size(1);
  for (Array& block : blocks) {
    const Expr width = block.size(1);
    after = after - width;
    block = pad(block, std::vector<ops::Padding>{{before, after}}, 0.0);
    before = before + width;
  }
  return concat(blocks, 0);
}

std::vector<Array> broadcast_together(std::vector<Array> tensors) {
  Shape shape;
  for (const Array& x : tensors) shape = broadcast_shapes(x.graph(), shape, x.shape());
  for (Array& x : tensors) x = broadcast_to(x, shape);
  return tensors;
}

std::vector<Array> grids(const Call& c) {
  std::vector<Array> vectors = c.tensors(0);
  const bool swaps = c.has(1) && c.text(1) == "xy" && vectors.size() > 1;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    Shape shape(vectors.size(), 1);
    shape[swaps && i < 2 ? 1 - i : i] = element_count(vectors[i].shape());
    vectors[i] = reshape(vectors[i], shape);
  }
  return broadcast_together(vectors);
}

Datum cartesian_product(const Call& c) {
  return c.list(0).size() == 1 ? c.list(0)[0] : stack(each<flattened>(grids(c)), 1);
}

Datum combinations(const Call& c) {
  const Array x = c.tensor(0);
  if (c.integer(1) < 0 || c.integer(1) > 16) fail("the length must be from 0 to 16");
  if (c.integer(1) == 0) return slice(x, 0, {0, 0});
  Array ascends = ops::full(c.graph(), DType::Bool, 1.0, Shape(c.integer(1), x.size(0)));
  for (int axis = 1; axis < ascends.rank(); ++axis)
    ascends = ascends & (c.flag(2) ? ops::less_equal : ops::less)(positions_along(ascends, axis - 1),
                                                                  positions_along(ascends, axis));
  return gather(x, select_slices(x, 0, nonzero(ascends), ops::Negative::Refused));
}

/// How many pieces there are. Where that is dynamic, the op that unpacks them tells.
std::int64_t piece_count(const Call& c, const Expr& count) {
  const std::int64_t known = count.is_constant() ? count.constant() : c.op().unpacked_count;
  if (known < 0 || known > kMaxPieces) fail("the pieces must be few, and fixed in number");
  c.graph().require_equal(count, known, "the number of pieces differs");
  return known;
}

Datum split_by_size(const Call& c, const Expr& size, const Expr& count_if_empty) {
  const Expr total = c.tensor(0).size(c.integer(2));
  if (total != 0) c.graph().require_le(1, size, "the size of a piece must be positive");
  const std::int64_t count = piece_count(c, total == 0 ? count_if_empty : ceil_div(total, size));
  Shape sizes(count, total == 0 ? 0 : size);
  if (count > 0 && total != 0) sizes.back() = total - (count - 1) * size;
  return as_list(split(c.tensor(0), c.integer(2), sizes));
}

Datum chunk(const Call& c) {
  if (c.integer(1) < 1) fail("there must be a chunk");
  return split_by_size(c, ceil_div(c.tensor(0).size(c.integer(2)), c.size(1)), c.size(1));
}

/// Operand 1 is a number of nearly equal sections, or the places to cut at.
Datum cut(const Call& c, std::int64_t axis) {
  const Array x = c.tensor(0);
  const Expr& size = x.size(axis);
  Shape cuts;
  if (c[1].get_if<List>()) {
    cuts = c.sizes(1);
  } else {
    const std::int64_t count = piece_count(c, c.size(1));
    if (count < 1) fail("there must be a section");
    for (std::int64_t i = 1; i < count; ++i) cuts.push_back(size / count * i + min(size % count, i));
  }
  cuts.push_back(size);
  List pieces;
  for (std::size_t i = 0; i < cuts.size(); ++i)
    pieces.emplace_back(slice(x, axis, python_slice(x, axis, i == 0 ? 0 : cuts[i - 1], cuts[i], 1)));
  return pieces;
}

Datum unbind(const Call& c) {
  List slices(piece_count(c, c.tensor(0).size(c.integer(1))));
  for (std::int64_t i = 0; i < std::ssize(slices); ++i) slices[i] = select(c.tensor(0), c.integer(1), i);
  return slices;
}

/// Pads each tensor to whole chunks, and joins their flattened chunks.
Datum join_chunks(const Call& c) {
  if (c.integer(2) < 1) fail("there must be a chunk");
  std::vector<Array> pieces = common_tensors(c, 0);
  for (Array& x : pieces) {
    const int axis = ops::resolve_axis(c.integer(1), x.rank());
    const Expr each_size = ceil_div(x.size(axis), c.size(2));
    x = merge_axes(split_axis(with_length(x, axis, each_size * c.size(2)), axis, {c.size(2), each_size}),
                   axis + 1, -1);
  }
  return concat(pieces, -1);
}

}  // namespace

Rules join_rules() {
  return {
      {"aten.cat aten.concat aten.concatenate", 2,
       [](const Call& c) { return join(common_tensors(c, 0), c.integer(1)); }},
      {"aten.stack", 2, [](const Call& c) { return stack(common_tensors(c, 0), c.integer(1)); }},
      {"aten.hstack", 1, join_horizontally},
      {"aten.vstack aten.row_stack", 1,
       [](const Call& c) { return join(each<at_least<2>>(common_tensors(c, 0)), 0); }},
      {"aten.dstack", 1, [](const Call& c) { return join(each<at_least<3>>(common_tensors(c, 0)), 2); }},
      {"aten.column_stack", 1, [](const Call& c) { return join(each<as_column>(common_tensors(c, 0)), 1); }},
      {"aten.block_diag", 1, block_diagonal},
      {"aten._chunk_cat", 3, join_chunks},
      {"aten.atleast_1d aten.atleast_1d.Sequence", 1, each_at_least<1>},
      {"aten.atleast_2d aten.atleast_2d.Sequence", 1, each_at_least<2>},
      {"aten.atleast_3d aten.atleast_3d.Sequence", 1, each_at_least<3>},
      {"aten.broadcast_tensors", 1, [](const Call& c) { return as_list(broadcast_together(c.tensors(0))); }},
      {"aten.meshgrid aten.meshgrid.indexing", {1, 2}, [](const Call& c) { return as_list(grids(c)); }},
      {"aten.cartesian_prod", 1, cartesian_product},
      {"aten.combinations", 3, combinations},

      {"aten.split.Tensor aten.unsafe_split.Tensor", 3,
       [](const Call& c) { return split_by_size(c, c.size(1), 1); }},
      {"aten.split_with_sizes aten.split.sizes aten.unsafe_split_with_sizes", 3,
       [](const Call& c) { return as_list(split(c.tensor(0), c.integer(2), c.sizes(1))); }},
      {"aten.chunk aten.unsafe_chunk", 3, chunk},
      {"aten.tensor_split.sections aten.tensor_split.indices", 3,
       [](const Call& c) { return cut(c, c.integer(2)); }},
      {"aten.vsplit.int aten.vsplit.array", 2, [](const Call& c) { return cut(c, 0); }},
      {"aten.hsplit.int aten.hsplit.array", 2, [](const Call& c) { return cut(c, c.tensor(0).rank() > 1); }},
      {"aten.dsplit.int aten.dsplit.array", 2, [](const Call& c) { return cut(c, 2); }},
      {"aten.unbind.int", 2, unbind},
  };
}

}  // namespace tidemill::frontend::torch
