#include "runtime/cpu/block_product.h"

namespace tidemill::runtime {
namespace {

using codegen::kErrorLanes;

/// Calls `body` with each run of flags that are set. Null flags are all set.
template <class Body>
void for_runs(const std::uint8_t* flags, std::int64_t count, const Body& body) {
  if (!flags) return body(Span{0, count});
  for (const std::uint8_t* end = flags; end != flags + count;) {
    const std::uint8_t* begin = std::find(end, flags + count, 1);
    end = std::find(begin, flags + count, 0);
    if (begin != end) body(Span{begin - flags, end - flags});
  }
}

Span columns_of(Span panels, const BlockProduct& product) {
  const Span all = product.block.columns;
  const std::int64_t width = product.engine.panel_columns();
  return {all.begin + panels.begin * width, std::min(all.begin + panels.end * width, all.end)};
}

class ProductPass {
 public:
  ProductPass(const BlockProduct& product, const Failures* only)
      : p_(product), only_(only ? only->tiles : nullptr) {
    if (engine_.is_guarded()) {
      errors_ = p_.scratch.errors.get<double>(kept_strips_ * panels_ * kErrorLanes);
      failures_.tiles = p_.scratch.failed.get<std::uint8_t>(strips_ * panels_);
    }
    if (!only_) return;
    wanted_panels_ = p_.scratch.redo.get<std::uint8_t>(panels_);
    std::fill_n(wanted_panels_, panels_, 0);
    for (std::int64_t tile = 0; tile < strips_ * panels_; ++tile)
      wanted_panels_[tile % panels_] |= only_[tile];
  }

  Failures run() && {
    for (std::int64_t index = 0; index < chunks_; ++index) {
      const Chunk chunk = engine_.chunk(p_.depth, index);
      const Panels right = right_chunk(chunk, index);
      plan_prefetch(chunk, index);
      for_pieces(p_.block.rows, kSlabRows, [&](Span slab) {
        if (!is_wanted(slab)) return;
        const Rows left = left_slab(slab, chunk, index);
        for_pieces(slab, kTileRows, [&](Span rows) {
          multiply_strip(rows, chunk, index, left.from(rows.begin - slab.begin), right);
        });
      });
    }
    return failures_;
  }

 private:
  std::int64_t strip_of(std::int64_t row) const { return (row - p_.block.rows.begin) / kTileRows; }

  bool is_wanted(Span slab) const {
    return !only_ || std::any_of(only_ + strip_of(slab.begin) * panels_,
                                 only_ + (strip_of(slab.end - 1) + 1) * panels_, std::identity());
  }

  std::span<const float> packed_right(std::int64_t index) const {
    return p_.packed_b.panels(engine_, p_.block, p_.depth, index);
  }

  Panels right_chunk(const Chunk& chunk, std::int64_t index) const {
    if (p_.packed_b.words) return engine_.panels_at(packed_right(index).data(), chunk);
    if (!only_)
      return engine_.right(p_.b, p_.block.columns, chunk, p_.block.rows.size(), p_.scratch.right, p_.scratch);
    auto* packed = p_.scratch.right.get<float>(panels_ * engine_.panel_stride(chunk));
    for_runs(wanted_panels_, panels_, [&](Span panels) {
      engine_.pack_right(p_.b, columns_of(panels, p_), chunk,
                         packed + panels.begin * engine_.panel_stride(chunk), p_.scratch);
    });
    return engine_.panels_at(packed, chunk);
  }

  Rows left_slab(Span slab, const Chunk& chunk, std::int64_t index) const {
    const Packed& whole = p_.packed_a;
    const std::int64_t stride = engine_.row_stride(chunk);
    if (whole.words) return Rows{whole.chunk(p_.block.batch, index), stride}.from(slab.begin - whole.first);
    return engine_.left(p_.a, slab, chunk, p_.scratch.left.get<float>(kSlabRows * stride), p_.scratch);
  }

  /// The last strips of a chunk fetch the next chunk of kept weights; the others fetch the strips after them.
  void plan_prefetch(const Chunk& chunk, std::int64_t index) {
    constexpr std::int64_t kMostStrips = 16;
    const std::int64_t words = std::max<std::int64_t>(panels_ * engine_.words_in(chunk.depth), 1);
    const auto step_for = [&](std::int64_t floats) { return std::min(ceil_div(4 * floats, words), width_); };
    left_step_ = step_for(kTileRows * engine_.row_stride(chunk));
    const std::span<const float> next = index + 1 == chunks_ ? p_.next_weights
                                        : p_.packed_b.words  ? packed_right(index + 1)
                                                             : std::span<const float>();
    fetching_strips_ = next.empty() ? 0 : std::min(strips_, kMostStrips);
    if (fetching_strips_ == 0) return;
    weights_ = {next.data(), step_for(std::ssize(next) / fetching_strips_)};
    floats_for_each_strip_ = weights_.step * words / 4;
  }

  codegen::Upcoming upcoming(std::int64_t strip, const Chunk& chunk, Rows left) const {
    if (const std::int64_t turn = strip - (strips_ - fetching_strips_); turn >= 0)
      return {weights_.start + turn * floats_for_each_strip_, weights_.step};
    // Rows that lie far apart are left to the processor's own prefetcher.
    return {left.from(kTileRows).start, left.stride <= engine_.row_stride(chunk) ? left_step_ : 0};
  }

  void multiply_strip(Span rows, const Chunk& chunk, std::int64_t index, Rows left, const Panels& right) {
    const std::int64_t strip = strip_of(rows.begin);
    const std::int64_t place = kept_strips_ == 1 ? 0 : strip;
    const Rows sums = sums_.from(place * kTileRows);
    double* errors = errors_ ? errors_ + place * panels_ * kErrorLanes : nullptr;
    for_runs(only_ ? only_ + strip * panels_ : nullptr, panels_, [&](Span panels) {
      const Rows tile = sums.from(0, panels.begin * width_);
      const Span columns = columns_of(panels, p_);
      engine_.multiply(rows.size(),
                       {left, right.from(panels.begin), columns.size(), engine_.words_in(chunk.depth), tile,
                        index > 0, errors, upcoming(strip, chunk, left)});
      if (index + 1 < chunks_ || sums_in_place_) return;
      std::uint8_t* failed = errors ? failures_.tiles + strip * panels_ : nullptr;
      if (errors && engine_.judge(sums, rows.size(), panels_, errors, failed))
        failures_.count += std::count(failed, failed + panels_, 1);
      if (p_.epilogue)
        (*p_.epilogue)(
            {p_.block.batch, rows.begin, rows.end, columns.begin, columns.end, tile.start, tile.stride});
    });
  }

  const BlockProduct& p_;
  const std::uint8_t* only_;
  const Engine& engine_ = p_.engine;
  const std::int64_t width_ = engine_.panel_columns();
  const std::int64_t panels_ = ceil_div(p_.block.columns.size(), width_);
  const std::int64_t stride_ = panels_ * width_;
  const std::int64_t strips_ = ceil_div(p_.block.rows.size(), kTileRows);
  const std::int64_t chunks_ = engine_.chunk_count(p_.depth);
  const bool sums_in_place_ =
      engine_.arithmetic() == Arithmetic::F32 && p_.epilogue && p_.epilogue->is_plain();
  /// With one chunk a strip is done at once, and the next takes its place.
  const std::int64_t kept_strips_ = chunks_ == 1 && !sums_in_place_ ? 1 : strips_;
  const Rows sums_ =
      sums_in_place_ ? p_.epilogue->in_place(p_.block.batch).from(p_.block.rows.begin, p_.block.columns.begin)
                     : Rows{p_.scratch.sums.get<float>(kept_strips_ * kTileRows * stride_), stride_};
  double* errors_ = nullptr;
  std::uint8_t* wanted_panels_ = nullptr;
  Failures failures_;
  std::int64_t left_step_ = 0;
  std::int64_t fetching_strips_ = 0;
  std::int64_t floats_for_each_strip_ = 0;
  codegen::Upcoming weights_{};
};

}  // namespace

std::span<const float> Packed::panels(const Engine& engine, const Block& block, std::int64_t depth,
                                      std::int64_t index) const {
  const std::int64_t stride = engine.panel_stride(engine.chunk(depth, index));
  return {chunk(block.batch, index) + (block.columns.begin - first) / engine.panel_columns() * stride,
          static_cast<std::size_t>(ceil_div(block.columns.size(), engine.panel_columns()) * stride)};
}

Failures BlockProduct::run(const Failures* only) const { return ProductPass(*this, only).run(); }

void BlockProduct::stream(const FewRows& right, const Failures& only) const {
  const std::int64_t panels = ceil_div(block.columns.size(), engine.panel_columns());
  for_pieces(block.rows, kTileRows, [&](Span rows) {
    const std::uint8_t* failed = only.tiles + (rows.begin - block.rows.begin) / kTileRows * panels;
    if (std::none_of(failed, failed + panels, std::identity())) return;
    const FewRows::Left left = right.fetch(a.fetch, block.batch, rows, depth, scratch.few_rows);
    for_runs(failed, panels,
             [&](Span run) { right.finish(left, {block.batch, rows, columns_of(run, *this)}, *epilogue); });
  });
}

}  // namespace tidemill::runtime
