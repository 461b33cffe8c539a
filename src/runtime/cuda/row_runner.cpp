// Scans and sorts.

#include <fmt/format.h>

#include <bit>

#include "codegen/cuda/row_kernels.h"
#include "runtime/cuda/runner.h"

namespace tidemill::runtime::cuda {
namespace {

using codegen::cuda::kBlockThreads;

std::int64_t blocks_for(std::int64_t threads) { return (threads + kBlockThreads - 1) / kBlockThreads; }

Launcher row_kernel(KernelLibrary& library, const char* kind, const schedule::RowStep& step,
                    std::string (*emit)(ir::Op, DType)) {
  return {library,
          {},
          fmt::format("{} {} {}", kind, ir::info(step.op).name, name_of(step.dtype)),
          [emit, op = step.op, dtype = step.dtype](const Work&) { return emit(op, dtype); }};
}

class ScanRunner : public Runner {
 public:
  ScanRunner(const schedule::RowStep& step, KernelLibrary& library)
      : step_(step), scan_(row_kernel(library, "scan", step, codegen::cuda::emit_scan)) {}

  void run(Call& call) override {
    const std::int64_t rows = call.size(step_.rows);
    scan_(call, blocks_for(rows * codegen::cuda::kWarpLanes),
          {call.address(step_.input), call.address(step_.output), rows, call.size(step_.length)});
  }

 private:
  const schedule::RowStep& step_;
  Launcher scan_;
};

class SortRunner : public Runner {
 public:
  SortRunner(const schedule::RowStep& step, KernelLibrary& library)
      : step_(step),
        keys_(row_kernel(library, "sort_keys", step, codegen::cuda::emit_sort_keys)),
        exchanges_(library, {}, "sort", [](const Work&) { return codegen::cuda::emit_sort_exchanges(); }),
        positions_(library, {}, "sort_positions",
                   [](const Work&) { return codegen::cuda::emit_sort_positions(); }) {}

  void run(Call& call) override {
    const std::int64_t rows = call.size(step_.rows);
    const std::int64_t length = call.size(step_.length);
    const std::int64_t kept = call.size(step_.kept);
    if (rows == 0 || kept == 0) return;
    const std::int64_t shift = std::bit_width<std::uint64_t>(length - 1);
    call.reserve({static_cast<std::size_t>(rows << shift) * codegen::cuda::kSortedPairBytes});
    const Address pairs = call.temporaries[0];
    keys_(call, blocks_for(rows << shift), {call.address(step_.input), pairs, rows, length, shift});

    const auto exchange = [&](std::int64_t first, std::int64_t last, std::int64_t widest,
                              std::int64_t narrowest) {
      exchanges_(call, blocks_for((rows << shift) / 2), {pairs, rows, shift, first, last, widest, narrowest});
    };
    // Each longer distance crosses blocks, and takes a launch of its own.
    constexpr std::int64_t kNear = std::countr_zero<unsigned>(kBlockThreads);
    exchange(1, std::min(shift, kNear + 1), kNear, 0);
    for (std::int64_t stage = kNear + 2; stage <= shift; ++stage) {
      for (std::int64_t far = stage - 1; far > kNear; --far) exchange(stage, stage, far, far);
      exchange(stage, stage, kNear, 0);
    }
    positions_(call, blocks_for(rows * kept), {pairs, call.address(step_.output), rows, kept, shift});
  }

 private:
  const schedule::RowStep& step_;
  Launcher keys_, exchanges_, positions_;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const schedule::RowStep& rows, const schedule::Step&,
                                    const Setting& setting) {
  if (rows.sorts) return std::make_unique<SortRunner>(rows, setting.library);
  return std::make_unique<ScanRunner>(rows, setting.library);
}

}  // namespace tidemill::runtime::cuda
