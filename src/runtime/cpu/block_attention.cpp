#include "runtime/cpu/block_attention.h"

#include <cmath>
#include <limits>
#include <utility>

namespace tidemill::runtime {
namespace {

using codegen::kErrorLanes;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
/// One chunk of the second product, in any arithmetic.
constexpr std::int64_t kKeyBlock = codegen::kChunkWords;
static_assert(kKeyBlock <= codegen::kStreamColumns);
constexpr std::int64_t kUpcomingStep = 8;
constexpr std::int64_t kMostPanels = kKeyBlock / 8;

class AttentionPass {
 public:
  AttentionPass(const BlockAttention& attention, std::uint8_t* redo) : a_(attention), redo_(redo) {}

  void run() {
    std::fill_n(sums_.start, strips_ * kTileRows * sums_stride_, 0.0F);
    if (has_mask_ && !a_.mask) std::fill_n(mask_, kKeyBlock, 0.0F);
    if (guarded_) std::fill_n(errors_, strips_ * panels_ * kErrorLanes, 0.0);
    for (codegen::SoftmaxState& state : std::span(states_, strips_)) {
      state.peaks.fill(-kInfinity);
      state.totals.fill(0);
    }
    if (a_.streamed_keys)
      few_queries_ =
          a_.streamed_keys->fetch(a_.q.fetch, a_.q.batch, a_.queries, a_.sizes.depth, scratch_.few_rows);
    for (std::int64_t index = 0; index < chunks_; ++index) {
      engine_.pack_left(a_.q, a_.queries, engine_.chunk(a_.sizes.depth, index),
                        queries_ + index * query_stride_, scratch_);
    }
    for_pieces({0, a_.sizes.keys}, kKeyBlock, [&](Span keys) {
      const std::int64_t padded = round_up(keys.size(), engine_.panel_columns());
      const Chunk chunk{keys, padded / codegen::numbers_in_word(engine_.arithmetic())};
      bool packed = false;
      const std::int64_t seen_by_all = a_.shares_mask ? fetch_mask({0, 1}, keys) : 0;
      for_wanted_strips([&](std::int64_t strip, Span rows) {
        const Span seen{keys.begin, keys.begin + (a_.shares_mask ? seen_by_all : fetch_mask(rows, keys))};
        if (seen.size() == 0) return;
        if (!std::exchange(packed, true)) pack_keys(chunk);
        attend(strip, rows, {seen, chunk.words}, keys, padded);
      });
    });
    for_wanted_strips([&](std::int64_t strip, Span rows) { finish(strip, rows); });
  }

 private:
  template <class Body>
  void for_wanted_strips(const Body& body) const {
    for_pieces(a_.queries, kTileRows, [&](Span rows) {
      const std::int64_t strip = (rows.begin - a_.queries.begin) / kTileRows;
      if (!redo_ || (redo_[strip] != 0) != guarded_) body(strip, rows);
    });
  }

  /// Returns how many of the keys are left, without the last ones that it hides from all the rows.
  std::int64_t fetch_mask(Span rows, Span keys) const {
    std::int64_t count = keys.size();
    if (!a_.mask) return count;
    (*a_.mask)({a_.q.batch, rows.begin, rows.end, keys.begin, keys.end, mask_, kKeyBlock});
    a_.count_unmasked(mask_, kKeyBlock, rows.size(), &count);
    return count;
  }

  void pack_keys(const Chunk& chunk) {
    for (std::int64_t index = 0; index < chunks_; ++index) {
      engine_.pack_right(a_.k, chunk.depth, engine_.chunk(a_.sizes.depth, index), keys_ + index * key_stride_,
                         scratch_);
    }
    values_ = engine_.right(a_.v, {0, a_.sizes.width}, chunk, a_.queries.size(), scratch_.values, scratch_);
  }

  void attend(std::int64_t strip, Span rows, const Chunk& keys, Span packed_keys, std::int64_t padded) const {
    // In f32 the scores are laid out as a packed strip already.
    const Rows scores{scores_,
                      a_.streamed_keys ? codegen::kStreamColumns : engine_.row_stride({keys.depth, padded})};
    if (a_.streamed_keys) a_.streamed_keys->multiply(few_queries_, {a_.q.batch, rows, keys.depth}, scores_);
    const std::int64_t key_panels = ceil_div(keys.depth.size(), engine_.panel_columns());
    const Rows sums = sums_.from(strip * kTileRows);
    double* errors = errors_ + strip * panels_ * kErrorLanes;
    std::array<double, kMostPanels * kErrorLanes> score_errors;  // NOLINT: written before it is read.
    for (std::int64_t index = 0; index < chunks_; ++index) {
      const Chunk chunk = engine_.chunk(a_.sizes.depth, index);
      engine_.multiply(rows.size(), {queries(strip, index),
                                     engine_.panels_at(keys_ + index * key_stride_, chunk),
                                     keys.depth.size(),
                                     engine_.words_in(chunk.depth),
                                     scores,
                                     index > 0,
                                     score_errors.data(),
                                     {sums.start, kUpcomingStep}});
    }
    if (guarded_ && engine_.judge(scores, rows.size(), key_panels, score_errors.data(), failed_)) {
      redo_[strip] = 1;
      return;
    }
    const codegen::SoftmaxArguments arguments{scores.start,
                                              scores.stride,
                                              has_mask_ ? mask_ : nullptr,
                                              a_.shares_mask ? 0 : kKeyBlock,
                                              rows.size(),
                                              keys.depth.size(),
                                              states_ + strip,
                                              sums.start,
                                              sums_stride_,
                                              errors,
                                              guarded_ ? panels_ : 0,
                                              a_.scale};
    a_.softmax(&arguments);
    if (guarded_) engine_.pack_rows(scores, rows.size(), keys, weights_);
    // Packing has given the masked keys weights of zero, so the last block can be summed whole.
    const std::int64_t words = engine_.words_in(keys.depth);
    const std::int64_t summed =
        guarded_ ? std::min(round_up(words, codegen::kBlockWords), engine_.words_in(packed_keys)) : words;
    engine_.multiply(rows.size(), {guarded_ ? Rows{weights_, engine_.row_stride(keys)} : scores,
                                   values_,
                                   a_.sizes.width,
                                   summed,
                                   sums,
                                   true,
                                   errors,
                                   {queries(strip + 1, 0).start, kUpcomingStep}});
  }

  Rows queries(std::int64_t strip, std::int64_t index) const {
    const std::int64_t stride = engine_.row_stride(engine_.chunk(a_.sizes.depth, index));
    return Rows{queries_ + index * query_stride_, stride}.from(strip * kTileRows);
  }

  void rescale(float* row, float factor) const {
    // A fixed inner count lets any compiler vectorise this.
    constexpr std::int64_t kGroup = 8;
    for (float* group = row; group < row + a_.sizes.width; group += kGroup) {
      for (std::int64_t i = 0; i < kGroup; ++i) group[i] *= factor;
    }
  }

  void finish(std::int64_t strip, Span rows) const {
    const Rows sums = sums_.from(strip * kTileRows);
    if (guarded_ &&
        engine_.judge(sums, rows.size(), panels_, errors_ + strip * panels_ * kErrorLanes, failed_)) {
      redo_[strip] = 1;
      return;
    }
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      const float total = states_[strip].totals[row];
      if (total != 0) {
        rescale(sums.from(row).start, 1 / total);
      } else {
        std::fill_n(sums.from(row).start, a_.sizes.width, a_.sizes.keys == 0 ? 0 : a_.masked_row);
      }
    }
    a_.epilogue({a_.q.batch, rows.begin, rows.end, 0, a_.sizes.width, sums.start, sums.stride});
  }

  const BlockAttention& a_;
  std::uint8_t* redo_;
  const Engine& engine_ = a_.engine;
  Scratch& scratch_ = a_.scratch;
  const bool guarded_ = engine_.is_guarded();
  /// An unusual scale is applied along with a mask of zeros.
  const bool has_mask_ = a_.mask || std::isnan(a_.scale) || a_.scale <= 0 || a_.scale > 1;
  const std::int64_t strips_ = ceil_div(a_.queries.size(), kTileRows);
  const std::int64_t panels_ = ceil_div(a_.sizes.width, engine_.panel_columns());
  /// Of packed queries and keys.
  const std::int64_t chunks_ = a_.streamed_keys ? 0 : engine_.chunk_count(a_.sizes.depth);
  const std::int64_t query_stride_ = engine_.left_chunk_stride(a_.sizes.depth, a_.queries.size());
  const std::int64_t key_stride_ = engine_.right_chunk_stride(a_.sizes.depth, kKeyBlock);
  const std::int64_t sums_stride_ = panels_ * engine_.panel_columns();
  const std::int64_t strip_words_ = kTileRows * engine_.row_stride({{}, kKeyBlock});
  float* queries_ = scratch_.left.get<float>(chunks_ * query_stride_);
  float* keys_ = scratch_.right.get<float>(chunks_ * key_stride_);
  Panels values_{};
  FewRows::Left few_queries_{};
  const Rows sums_{scratch_.sums.get<float>(strips_ * kTileRows * sums_stride_), sums_stride_};
  double* errors_ = scratch_.errors.get<double>(strips_ * panels_ * kErrorLanes);
  codegen::SoftmaxState* states_ = scratch_.softmax.get<codegen::SoftmaxState>(strips_);
  float* scores_ = scratch_.scores.get<float>(strip_words_);
  float* weights_ = scratch_.weights.get<float>(strip_words_);
  float* mask_ = scratch_.mask.get<float>(kTileRows * kKeyBlock);
  std::uint8_t* failed_ = scratch_.failed.get<std::uint8_t>(std::max(panels_, kMostPanels));
};

}  // namespace

void BlockAttention::run(std::uint8_t* redo) const { AttentionPass(*this, redo).run(); }

}  // namespace tidemill::runtime
