// Ops that move blocks of pixels to and from the channels or the batch of x[n, c, h, w].

#include "frontend/coreml/rules.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {
namespace {

Array regroup(Array x, Shape parts, const ops::Axes& order, Shape merged) {
  if (x.rank() != 4) fail("`x` must be [batch,channels,height,width], not {}", x.shape_string());
  return reshape(permute(reshape(x, std::move(parts)), order), std::move(merged));
}

Shape block_shape(const Call& call) {
  Shape block = call.sizes("block_shape", 2);
  for (const Expr& size : block) call.graph().require_le(1, size, "a block is empty");
  return block;
}

Results space_to_batch(const Call& call) {
  const Shape b = block_shape(call), amounts = call.sizes("paddings", 4);
  const Array x = pad(call.tensor("x"),
                      std::vector<ops::Padding>{{amounts[0], amounts[1]}, {amounts[2], amounts[3]}}, 0.0);
  const Expr &n = x.size(0), &c = x.size(1), h = x.size(2) / b[0], w = x.size(3) / b[1];
  return {regroup(x, {n, c, h, b[0], w, b[1]}, {3, 5, 0, 1, 2, 4}, {b[0] * b[1] * n, c, h, w})};
}

Results batch_to_space(const Call& call) {
  const Shape b = block_shape(call), crops = call.sizes("crops", 4);
  const Array x = call.tensor("x");
  const Expr n = x.size(0) / (b[0] * b[1]), &c = x.size(1), &h = x.size(2), &w = x.size(3);
  const Array whole = regroup(x, {b[0], b[1], n, c, h, w}, {2, 3, 4, 0, 5, 1}, {n, c, h * b[0], w * b[1]});
  return {pad(whole, std::vector<ops::Padding>{{-crops[0], -crops[1]}, {-crops[2], -crops[3]}}, 0.0)};
}

}  // namespace

Rules shuffle_rules() {
  using enum ops::BlockOrder;
  return {
      {"depth_to_space",
       [](const Call& c) { return depth_to_space(c.tensor("x"), c.positive("block_size"), BlocksFirst); }},
      {"space_to_depth",
       [](const Call& c) { return space_to_depth(c.tensor("x"), c.positive("block_size"), BlocksFirst); }},
      {"pixel_shuffle",
       [](const Call& c) {
         return depth_to_space(c.tensor("x"), c.positive("upscale_factor"), ChannelsFirst);
       }},
      {"pixel_unshuffle",
       [](const Call& c) {
         return space_to_depth(c.tensor("x"), c.positive("downscale_factor"), ChannelsFirst);
       }},
      {"space_to_batch", space_to_batch},
      {"batch_to_space", batch_to_space},
  };
}

}  // namespace tidemill::frontend::coreml
