#include "runtime/cpu/block_product.h"

namespace tidemill::runtime {
namespace {

using codegen::kErrorLanes;

class ProductPass {
 public:
  /// A guarded engine needs `failures`. Unless `only` is empty, it has a flag for each strip.
  ProductPass(const BlockProduct& product, Failures* failures, std::span<const std::uint8_t> only)
      : p_(product), failures_(failures), only_(only) {}

  void run() && {
    for (std::int64_t index = 0; index < chunks_; ++index) {
      const Chunk chunk = engine_.chunk(p_.depth, index);
      const Panels right = right_chunk(chunk, index);
      plan_prefetch(chunk, index);
      for_pieces(p_.block.rows, kSlabRows, [&](Span slab) {
        if (!is_wanted(slab)) return;
        const Rows left = left_slab(slab, chunk, index);
        for_pieces(slab, kTileRows, [&](Span rows) {
          if (is_wanted(rows)) multiply_strip(rows, chunk, index, left.from(rows.begin - slab.begin), right);
        });
      });
    }
  }

 private:
  std::int64_t strip_of(std::int64_t row) const { return (row - p_.block.rows.begin) / kTileRows; }

  bool is_wanted(Span rows) const {
    return only_.empty() ||
           std::any_of(&only_[strip_of(rows.begin)], &only_[strip_of(rows.end - 1)] + 1, std::identity());
  }

  std::span<const float> packed_right(std::int64_t index) const {
    return p_.packed_b.panels(engine_, p_.block, p_.depth, index);
  }

  Panels right_chunk(const Chunk& chunk, std::int64_t index) const {
    if (p_.packed_b.words) return engine_.panels_at(packed_right(index).data(), chunk);
    return engine_.right(p_.b, p_.block.columns, chunk, p_.block.rows.size(), p_.scratch.right, p_.scratch);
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
    const Span columns = p_.block.columns;
    engine_.multiply(rows.size(), {left, right, columns.size(), engine_.words_in(chunk.depth), sums,
                                   index > 0, errors, upcoming(strip, chunk, left)});
    if (index + 1 < chunks_ || sums_in_place_) return;
    if (errors && engine_.judge(sums, rows.size(), panels_, errors, failed_)) {
      for (std::int64_t panel = 0; panel < panels_; ++panel) {
        if (failed_[panel] != 0) failures_->add(p_.block.batch, rows.begin, columns.begin + panel * width_);
      }
    }
    if (p_.epilogue)
      (*p_.epilogue)(
          {p_.block.batch, rows.begin, rows.end, columns.begin, columns.end, sums.start, sums.stride});
  }

  const BlockProduct& p_;
  Failures* failures_;
  std::span<const std::uint8_t> only_;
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
  double* errors_ =
      engine_.is_guarded() ? p_.scratch.errors.get<double>(kept_strips_ * panels_ * kErrorLanes) : nullptr;
  std::uint8_t* failed_ = engine_.is_guarded() ? p_.scratch.failed.get<std::uint8_t>(panels_) : nullptr;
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

void BlockProduct::run(Failures& failures) const { ProductPass(*this, &failures, {}).run(); }

void BlockProduct::redo(const Failures& failures, const FewRows* streamed) const {
  const std::span<const std::uint8_t> failed = failures.of(block);
  const std::int64_t count = std::ranges::count(failed, 1);
  if (count == 0) return;
  constexpr int kMostStreamedStrips = 2;
  if (!streamed || count > kMostStreamedStrips) return ProductPass(*this, nullptr, failed).run();
  for_pieces(block.rows, kTileRows, [&](Span rows) {
    if (failed[(rows.begin - block.rows.begin) / kTileRows] == 0) return;
    streamed->finish(streamed->fetch(a.fetch, block.batch, rows, depth, scratch.few_rows),
                     {block.batch, rows, block.columns}, *epilogue);
  });
}

}  // namespace tidemill::runtime
