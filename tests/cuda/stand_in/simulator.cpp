// Runs a grid. Each lane has its own place in the code, as on a GPU; those that are furthest behind go next.

#include "ptx.h"

namespace tidemill::stand_in {
namespace {

using Flow = Instruction::Flow;

class RunningWarp {
 public:
  RunningWarp(const Kernel& kernel, int first_thread, std::span<const std::uint64_t> parameters,
              SharedMemory& shared)
      : code_(kernel.code),
        warp_{.registers = std::vector<Lanes>(kernel.registers),
              .parameters = parameters,
              .shared = &shared,
              .local = std::vector<std::byte>(kLanes * kernel.local_bytes)} {
    for (const auto& [value, held_in] : kernel.constants) warp_.registers[held_in].fill(value);
    for (int lane = 0; lane < kLanes; ++lane) warp_.registers[kThreadNumber][lane] = first_thread + lane;
  }

  void start(std::uint32_t block) {
    warp_.registers[kBlockNumber].fill(block);
    groups_ = {{0, kAllLanes}};
  }

  /// Returns the place of the barrier that it has reached, or 0 if it has ended.
  std::size_t run() {
    while (!groups_.empty()) {
      const auto ready = std::ranges::find_if(
          groups_, [&](const auto& group) { return !must_wait(group.first, group.second); });
      require(ready != groups_.end(), "only some lanes reach `{}`", code_[groups_.begin()->first].text);
      const auto [place, lanes] = *ready;
      const auto next = groups_.erase(ready);
      if (code_[place].flow == Flow::Barrier) {
        groups_[place + 1] = lanes;
        return place + 1;
      }
      advance(place, lanes, next == groups_.end() ? SIZE_MAX : next->first);
    }
    return 0;
  }

 private:
  bool must_wait(std::size_t place, std::uint32_t lanes) const {
    return lanes != kAllLanes &&
           (code_[place].flow == Flow::Collective || code_[place].flow == Flow::Barrier);
  }

  std::uint32_t chosen(const Instruction& instruction, std::uint32_t lanes) const {
    if (instruction.guard < 0) return lanes;
    std::uint32_t set = 0;
    for (int lane = 0; lane < kLanes; ++lane) set |= (warp_.registers[instruction.guard][lane] & 1) << lane;
    return lanes & (instruction.guard_is_negated ? ~set : set);
  }

  void park(std::size_t place, std::uint32_t lanes) {
    if (lanes != 0) groups_[place] |= lanes;
  }

  /// Until the lanes part, wait, or come up with others.
  void advance(std::size_t place, std::uint32_t lanes, std::size_t others) {
    try {
      while (place < others && !must_wait(place, lanes) && code_[place].flow != Flow::Barrier) {
        const Instruction& instruction = code_[place];
        warp_.active = chosen(instruction, lanes);
        if (instruction.operation) {
          instruction.operation(warp_);
          ++place;
        } else if (warp_.active == 0) {
          ++place;
        } else if (instruction.flow == Flow::Branch && lanes == kAllLanes && warp_.active == lanes) {
          place = instruction.target;
        } else {
          if (instruction.flow == Flow::Branch) park(instruction.target, warp_.active);
          return park(place + 1, lanes & ~warp_.active);
        }
      }
    } catch (const Fault& fault) {
      throw Fault(fmt::format("`{}` in block {}: {}", code_[place].text, warp_.registers[kBlockNumber][0],
                              fault.what()));
    }
    park(place, lanes);
  }

  const std::vector<Instruction>& code_;
  Warp warp_;
  /// By place in the code, the lanes that are there.
  std::map<std::size_t, std::uint32_t> groups_;
};

}  // namespace

void Kernel::run(std::uint32_t blocks, std::uint32_t threads, std::span<const std::uint64_t> arguments,
                 bool backwards) const {
  SharedMemory shared(shared_bytes);
  std::vector<RunningWarp> warps;
  for (std::uint32_t first = 0; first < threads; first += kLanes)
    warps.emplace_back(*this, backwards ? threads - kLanes - first : first, arguments, shared);
  for (std::uint32_t turn = 0; turn < blocks; ++turn) {
    shared.start_block();
    for (RunningWarp& warp : warps) warp.start(backwards ? blocks - 1 - turn : turn);
    for (std::size_t barrier = 1; barrier != 0; shared.pass_barrier()) {
      barrier = warps[0].run();
      for (RunningWarp& warp : std::span(warps).subspan(1))
        require(warp.run() == barrier, "only some warps reach a barrier");
    }
  }
}

}  // namespace tidemill::stand_in
