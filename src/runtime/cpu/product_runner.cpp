#include <unistd.h>

#include <tuple>
#include <utility>

#include "runtime/cpu/kept_weights.h"
#include "runtime/cpu/stream_runner.h"
#include "runtime/cpu/winograd.h"

namespace tidemill::runtime {
namespace {

/// The widest block whose chunk of the right operand leaves room in the second-level cache for what streams
/// by.
std::int64_t widest_block(const Engine& engine, std::int64_t depth) {
  static const std::int64_t cache =
      std::clamp<std::int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 512 << 10, 2 << 20);
  // A strip of sums must fit the first-level cache too.
  const std::int64_t words = std::max<std::int64_t>(engine.chunk(depth, 0).words, 64);
  return cache * 3 / 8 / (words * 4) / engine.panel_columns() * engine.panel_columns();
}

/// What reading a packed element costs, in multiply-adds.
constexpr double kReading = 8;

/// This bounds each thread's sums, at a few megabytes.
constexpr std::int64_t kTallestBlock = 96 * kSlabRows;

/// One operand, and its packed copy if it is a weight that is worth keeping.
struct Side {
  Side(const schedule::Operand& operand, CodeLibrary& library)
      : operand(operand), fetch(operand.kernel, library) {}
  Source source(std::int64_t batch) const { return {fetch, operand.summed_rows, batch}; }

  bool has_room() const { return copy != nullptr && copy->memory != nullptr; }
  Packed kept() const { return copy ? copy->packed : Packed{}; }

  const schedule::Operand& operand;
  BoundNest fetch;
  KeptWeights::Copy* copy = nullptr;
};

class ProductRunner : public Runner {
 public:
  ProductRunner(const schedule::ProductStep& step, CodeLibrary& library)
      : step_(step),
        a_(step.a, library),
        b_(step.b, library),
        epilogue_(step.epilogue, library),
        plain_(Arithmetic::F32, step.rows, library),
        fast_(
            pays_to_narrow(step) ? fastest_arithmetic(step.product_class, library.target()) : Arithmetic::F32,
            step.rows, library),
        most_streamed_rows_(most_streamed_rows(step)) {
    if (most_streamed_rows_ >= std::max<std::int64_t>(step.rows.range().low, 1))
      stream_ = make_stream_runner(step, library);
    if (fast_.is_guarded() && can_stream(step) && step.depth.range().high >= kLongSum / 2)
      streamed_b_.emplace(step.b.kernel, kTileRows, schedule::ProductClass::F32, library);
    if (Winograd::may_pay(step, fast_.arithmetic(), library.target()))
      winograd_.emplace(step, fast_.arithmetic(), library);
  }

  bool request_weights(KeptWeights& kept) override {
    for (Side* side : {&a_, &b_}) {
      const auto use = side == &a_ ? KeptWeights::Use::Left : KeptWeights::Use::Right;
      if (keeps(*side))
        side->copy =
            kept.request(side->operand, {use, fast_.arithmetic(), packed_bytes(*side), widens(*side)});
    }
    if (winograd_) winograd_->request_weights(kept);
    return a_.copy != nullptr || b_.copy != nullptr;
  }

  std::span<const float> first_weights(const ThreadPool& pool, int worker) const override {
    return weights_of(grid_, pool.first_task(grid_.tasks(), worker));
  }

  double fallback_share() const override { return has_given_up_ ? 1 : failures_.share(); }

  void run(const Call& call) override {
    const std::int64_t batch = call.size(step_.batch);
    rows_ = call.size(step_.rows);
    columns_ = call.size(step_.columns);
    depth_ = call.size(step_.depth);
    has_given_up_ = false;
    const bool can_fail = fast_.is_guarded() || winograd_.has_value();
    failures_.reset(can_fail ? batch : 0, rows_, columns_, fast_.panel_columns());
    if (batch == 0 || rows_ == 0 || columns_ == 0) return;
    if (rows_ <= most_streamed_rows_ && (!b_.has_room() || b_widens_)) return stream_->run(call);
    a_.fetch.bind(call);
    b_.fetch.bind(call);
    epilogue_.bind(call);
    if (!winograd_ || !winograd_->run(call, b_.source(0), epilogue_, failures_))
      multiply_directly(call, batch);
    if (failures_.count() > 0) redo(call, batch);
  }

 private:
  void multiply_directly(const Call& call, std::int64_t batch) {
    has_given_up_ = keeps_failing(call);
    const Engine& engine = skims() ? skimming_ : has_given_up_ ? plain_ : fast_;
    if (&engine == &fast_) keep_weights(call);
    const Grid grid = partition(call, engine, batch, rows_);
    if (!costs(engine).shares_left(grid)) return multiply(call, engine, grid, 0, 0, kept(a_, engine));
    constexpr std::int64_t kMostSharedWords = 40 << 20;
    const std::int64_t slab_words = engine.chunk_count(depth_) * engine.left_chunk_stride(depth_, kSlabRows);
    Cut bands{rows_, kSlabRows};
    bands.parts = ceil_div(bands.units(), std::max<std::int64_t>(kMostSharedWords / slab_words, 1));
    auto* memory = call.shared.get<float>(bands.longest() / kSlabRows * slab_words);
    for (std::int64_t matrix = 0; matrix < batch; ++matrix) {
      for (std::int64_t band = 0; band < bands.parts; ++band) {
        const Span rows = bands.part(band);
        const Packed packed = pack_whole(call, engine, a_, matrix, rows, memory);
        multiply(call, engine, partition(call, engine, 1, rows.size()), matrix, rows.begin, packed);
      }
    }
  }

  /// Failures gather in a few rows, so they are shared out by panels.
  void redo(const Call& call, std::int64_t batch) {
    if (streamed_b_) streamed_b_->bind(call);
    const std::int64_t width = plain_.panel_columns();
    const Grid grid{batch,
                    {rows_, kTileRows, ceil_div(rows_, kTallestBlock)},
                    {columns_, width, ceil_div(columns_, width)}};
    const auto take = [&](std::int64_t task, int worker) {
      product_of(grid.block(task), plain_, call.scratch[worker])
          .redo(failures_, streamed_b_ ? &*streamed_b_ : nullptr);
    };
    run_blocks(call.pool, grid, work(kTileRows) * static_cast<double>(failures_.count()), take);
  }

  BlockProduct product_of(const Block& block, const Engine& engine, Scratch& scratch) const {
    return {engine,     block,   depth_,           a_.source(block.batch), b_.source(block.batch),
            &epilogue_, scratch, kept(a_, engine), kept(b_, engine)};
  }

  std::span<const float> weights_of(const Grid& grid, std::int64_t task) const {
    if (!b_.kept().words || task >= grid.tasks()) return {};
    return b_.kept().panels(fast_, grid.block(task), depth_, 0);
  }

  /// Narrowing an operand costs about as much as multiplying it by a few dozen rows, unless it is done once.
  static bool pays_to_narrow(const schedule::ProductStep& step) {
    constexpr std::int64_t kLeast = 32;
    const auto is_long = [](const ir::Expr& size) { return size.range().high >= kLeast; };
    // Each strip also pays for its scales and its guard.
    constexpr double kLeastForEachRow = 4096;
    const auto most = [](const ir::Expr& size) { return static_cast<double>(size.range().high); };
    return most(step.depth) * most(step.columns) >= kLeastForEachRow && is_long(step.depth) &&
           (step.b.is_constant || is_long(step.rows)) && (step.a.is_constant || is_long(step.columns));
  }

  /// A few rows times a wide matrix go at the speed of reading it, which a copy would halve.
  bool skims() const {
    return rows_ <= 3 * kTileRows && !b_.has_room() && columns_ > 2 * fast_.panel_columns() &&
           fast_.can_read_right_in_place(b_.source(0), columns_);
  }

  double work(std::int64_t rows) const {
    // Reading the right operand costs as much as a few more rows.
    return static_cast<double>((rows + 4) * round_up(columns_, 16)) * static_cast<double>(depth_ + 8) / 2;
  }

  bool keeps(const Side& side) const {
    // Past this many uses of each element, packing it again costs nothing that shows, unless it gathers.
    constexpr std::int64_t kManyUses = 4096;
    return side.operand.is_constant &&
           (side.operand.is_gathered || (&side == &a_ ? step_.columns : step_.rows).range().low < kManyUses);
  }

  /// Such a copy would take twice the memory or more, and as much longer to read. Twice beats gathering.
  bool widens(const Side& side) const {
    return is_narrower(side.operand, side.operand.is_gathered
                                         ? 2
                                         : sizeof(float) / codegen::numbers_in_word(fast_.arithmetic()));
  }

  std::int64_t chunk_stride(const Engine& engine, const Side& side, std::int64_t depth,
                            std::int64_t count) const {
    return &side == &a_ ? engine.left_chunk_stride(depth, count) : engine.right_chunk_stride(depth, count);
  }

  std::size_t packed_bytes(const Side& side) const {
    const std::int64_t depth = step_.depth.constant();
    const std::int64_t count = (&side == &a_ ? step_.rows : step_.columns).constant();
    return matrices(side) * fast_.chunk_count(depth) * chunk_stride(fast_, side, depth, count) *
           sizeof(float);
  }

  /// Of a constant operand.
  std::int64_t matrices(const Side& side) const {
    return side.operand.kernel.nest.uses(ir::Expr::axis(schedule::kBatch, step_.batch))
               ? step_.batch.constant()
               : 1;
  }

  Packed kept(const Side& side, const Engine& engine) const {
    return &engine == &fast_ ? side.kept() : Packed{};
  }

  void keep_weights(const Call& call) {
    for (Side* side : {&a_, &b_}) {
      if (!side->has_room() || side->kept().words) continue;
      auto& [memory, packed] = *side->copy;
      const std::int64_t count = matrices(*side);
      const std::int64_t stride = static_cast<std::int64_t>(packed_bytes(*side) / sizeof(float)) / count;
      for (std::int64_t matrix = count - 1; matrix >= 0; --matrix)
        packed = pack_whole(call, fast_, *side, matrix, {0, side == &a_ ? rows_ : columns_},
                            memory + matrix * stride);
      packed.batch_stride = count > 1 ? stride : 0;
    }
  }

  Packed pack_whole(const Call& call, const Engine& engine, const Side& side, std::int64_t matrix, Span span,
                    float* memory) const {
    const Packed packed{memory, chunk_stride(engine, side, depth_, span.size()), span.begin};
    // A multiple of every slab and panel. Tasks run in the order in which the source lies.
    const std::int64_t piece = side.operand.summed_rows || &side == &b_ ? 192 : kSlabRows;
    const std::int64_t pieces = ceil_div(span.size(), piece);
    const std::int64_t chunks = engine.chunk_count(depth_);
    call.pool.run(pieces * chunks, [&](std::int64_t task, int worker) {
      const std::int64_t index = side.operand.summed_rows ? task / pieces : task % chunks;
      const std::int64_t offset = (side.operand.summed_rows ? task % pieces : task / chunks) * piece;
      const Chunk chunk = engine.chunk(depth_, index);
      const Span some{span.begin + offset, std::min(span.begin + offset + piece, span.end)};
      float* start = memory + index * packed.chunk_stride;
      if (&side == &a_) {
        engine.pack_left(side.source(matrix), some, chunk, start + offset * engine.row_stride(chunk),
                         call.scratch[worker]);
      } else {
        engine.pack_right(side.source(matrix), some, chunk,
                          start + offset / engine.panel_columns() * engine.panel_stride(chunk),
                          call.scratch[worker]);
      }
    });
    return packed;
  }

  /// Tries a fixed corner of a large product, so that the choice depends on neither threads nor earlier
  /// calls.
  bool keeps_failing(const Call& call) const {
    constexpr double kWorthTrying = 1 << 28;
    constexpr std::int64_t kStrips = 2;
    constexpr std::int64_t kPanels = 2;
    const Block corner{0, {0, kStrips * kTileRows}, {0, kPanels * fast_.panel_columns()}};
    if (!fast_.is_guarded() || work(rows_) < kWorthTrying || rows_ < corner.rows.end ||
        columns_ < corner.columns.end)
      return false;
    BlockProduct trial = product_of(corner, fast_, call.scratch[0]);
    trial.epilogue = nullptr;
    Failures failures;
    failures.reset(1, corner.rows.end, corner.columns.end, fast_.panel_columns());
    trial.run(failures);
    return failures.share() > 0.5;
  }

  /// What preparing an element costs, in multiply-adds.
  double packing_cost(const Side& side, const Engine& engine) const {
    if (kept(side, engine).words || (&side == &a_ && engine.reads_left_in_place(a_.source(0))))
      return kReading;
    return engine.arithmetic() != Arithmetic::F32 ? 8 * kReading
           : side.fetch.is_plain()                ? 2 * kReading
                                                  : 3 * kReading;
  }

  ProductCosts costs(const Engine& engine) const {
    // Each task packs what it reads, unless several would pack the same rows of a large matrix.
    constexpr double kWorthSharing = 1 << 22;
    const double left = packing_cost(a_, engine);
    return {static_cast<double>(depth_ + 8) / 2, packing_cost(b_, engine), left,
            left > kReading && work(rows_) > kWorthSharing ? kReading : 0};
  }

  Grid partition(const Call& call, const Engine& engine, std::int64_t batch, std::int64_t rows) {
    const std::tuple problem{&engine, batch, rows, columns_, depth_, kept(b_, engine).words};
    if (std::exchange(partitioned_, problem) == problem) return grid_;
    const bool in_panels = engine.arithmetic() != Arithmetic::F32 || kept(b_, engine).words;
    const Cut row_cut{rows, step_.a.summed_rows ? kSlabRows : kTileRows, ceil_div(rows, kTallestBlock)};
    const Cut column_cut{columns_, in_panels ? engine.panel_columns() : 16,
                         ceil_div(columns_, widest_block(engine, depth_))};
    return grid_ = spread_product({batch, row_cut, column_cut}, costs(engine), call.pool.size());
  }

  /// What the worker will probably read after this task.
  std::span<const float> weights_after(const ThreadPool& pool, const Grid& grid, std::int64_t task,
                                       int worker) const {
    const bool is_last = task + 1 == grid.tasks() || task + 1 == pool.first_task(grid.tasks(), worker + 1);
    return is_last && next_with_weights ? next_with_weights->first_weights(pool, worker)
                                        : weights_of(grid, task + 1);
  }

  void multiply(const Call& call, const Engine& engine, const Grid& grid, std::int64_t first_matrix,
                std::int64_t first_row, Packed left) {
    const auto take = [&](std::int64_t task, int worker) {
      Block block = grid.block(task);
      block.batch += first_matrix;
      block.rows = {block.rows.begin + first_row, block.rows.end + first_row};
      BlockProduct product = product_of(block, engine, call.scratch[worker]);
      product.packed_a = left;
      product.next_weights = weights_after(call.pool, grid, task, worker);
      product.run(failures_);
    };
    run_blocks(call.pool, grid, work(grid.rows.extent) * static_cast<double>(grid.batch), take);
  }

  const schedule::ProductStep& step_;
  Side a_;
  Side b_;
  BoundNest epilogue_;
  Engine plain_;
  Engine fast_;
  Engine skimming_ = plain_.skimming();
  bool b_widens_ = widens(b_);
  std::int64_t most_streamed_rows_;
  std::unique_ptr<Runner> stream_;
  /// For tiles that fail the guard.
  std::optional<FewRows> streamed_b_;
  std::optional<Winograd> winograd_;
  Grid grid_{};
  /// What `grid_` was chosen for.
  std::tuple<const Engine*, std::int64_t, std::int64_t, std::int64_t, std::int64_t, float*> partitioned_;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t depth_ = 0;
  Failures failures_;
  /// Whether the last call ran wholly in f32, since its trial failed.
  bool has_given_up_ = false;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const schedule::ProductStep& step, CodeLibrary& library) {
  if (always_streams(step)) return make_stream_runner(step, library);
  return std::make_unique<ProductRunner>(step, library);
}

}  // namespace tidemill::runtime
