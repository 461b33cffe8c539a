// IREE's attention, whose operands are laid out by indexing maps.

#include <algorithm>
#include <limits>

#include "frontend/interpreter/repairs.h"
#include "frontend/linalg/rules.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/products.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

using Labels = std::vector<int>;

std::vector<Labels> indexing_maps(const Call& c) {
  std::vector<Labels> maps;
  for (const mlir::Attribute* map : c.op().attribute("indexing_maps").array())
    maps.push_back(map->affine_map().projection());
  if (std::ssize(maps) != c.count()) fail("{} operands have {} indexing maps", c.count(), maps.size());
  return maps;
}

/// The dimensions of attention, by their part in it.
struct Roles {
  Labels batch;
  Labels queries;
  Labels keys;
  Labels key_width;
  Labels value_width;
};

Roles assign_roles(const std::vector<Labels>& maps, int dimensions) {
  Roles roles;
  for (int label = 0; label < dimensions; ++label) {
    const auto in = [&](const Labels& map) { return std::ranges::count(map, label) > 0; };
    const bool in_queries = in(maps[0]);
    const bool in_keys = in(maps[1]);
    if (!in(maps.back())) {
      (in_queries ? roles.key_width : roles.keys).push_back(label);
    } else if (in_keys || (in_queries && in(maps[2]))) {
      roles.batch.push_back(label);
    } else {
      (in_queries ? roles.queries : roles.value_width).push_back(label);
    }
  }
  return roles;
}

void require_plain_scores(const mlir::Operation& op) {
  for (const mlir::Region& region : op.regions) {
    const std::vector<mlir::Operation>& body = region.operations;
    if (body.size() != 1 || body[0].operands != std::vector{region.first_argument}) {
      fail("a region that changes the scores is not supported");
    }
  }
}

ops::Labelled attention_mask(const Call& c, Labels labels, const Roles& roles, const Shape& sizes) {
  Array mask = restore_mask_infinities(c.interpreter(), c.tensor(4));
  if (is_integer(mask.dtype())) mask = convert(mask & ops::full(c.graph(), mask.dtype(), 1.0), DType::Bool);
  if (mask.rank() == 4 && labels.size() == 2 && roles.batch.size() == 1) {
    mask = spread_batched_mask(c.interpreter(), mask, sizes[roles.batch[0]]);
    labels.insert(labels.begin(), roles.batch[0]);
  }
  return {mask, std::move(labels)};
}

/// The operands are queries, keys, values, a scale, perhaps a mask, and a tensor that gives the result's
/// type.
Datum attention(const Call& c) {
  require_plain_scores(c.op());
  const std::vector<Labels> maps = indexing_maps(c);
  const ops::Labelled q{c.tensor(0), maps[0]};
  const ops::Labelled k{c.tensor(1), maps[1]};
  const ops::Labelled v{c.tensor(2), maps[2]};
  const ops::Labelled result{c.tensor(c.count() - 1), maps.back()};
  const Shape sizes = ops::label_sizes({q, k, v, result});
  const Roles roles = assign_roles(maps, static_cast<int>(sizes.size()));

  ops::Attention attention{
      .queries = group_labels(q, {roles.batch, roles.queries, roles.key_width}, sizes),
      .keys = group_labels(k, {roles.batch, roles.keys, roles.key_width}, sizes),
      .values = group_labels(v, {roles.batch, roles.keys, roles.value_width}, sizes),
      .scale = c.tensor(3),
      .masked_row = std::numeric_limits<double>::quiet_NaN(),
  };
  if (c.count() == 6) {
    const ops::Labelled mask = attention_mask(c, maps[4], roles, sizes);
    ops::require_consistent({q, k, mask});
    attention.mask = group_labels(mask, {roles.batch, roles.queries, roles.keys}, sizes);
  }
  return ungroup_labels(attend(attention, result.array.dtype()),
                        {roles.batch, roles.queries, roles.value_width}, sizes, result.labels);
}

}  // namespace

Rules attention_rules() { return {{"iree_linalg_ext.attention", {5, 6}, attention}}; }

}  // namespace tidemill::frontend::linalg
