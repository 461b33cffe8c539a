// Instructions that move data: between registers, between lanes, and to and from memory.

#include <cstring>
#include <utility>

#include "ptx.h"

namespace tidemill::stand_in {
namespace {

/// 0 stands for a generic address, which may lie in any window.
std::uint64_t window_of(const Statement& s) {
  return s.has("global")   ? kGlobalWindow
         : s.has("shared") ? kSharedWindow
         : s.has("local")  ? kLocalWindow
                           : 0;
}

std::byte* locate(Warp& w, int lane, std::uint64_t window, std::uint64_t address, int bytes, bool writes) {
  require((address & (bytes - 1)) == 0, "{:#x} is not aligned to {} bytes", address, bytes);
  const std::uint64_t offset = address % kSharedWindow;
  require(window == 0 || window == address - offset, "{:#x} is in another kind of memory", address);
  if (address - offset == kSharedWindow)
    return w.shared->access(offset, bytes, static_cast<int>(w.registers[kThreadNumber][lane]), writes);
  if (address - offset == kLocalWindow) {
    const std::size_t each = w.local.size() / kLanes;
    require(offset + bytes <= each, "{:#x} is outside the thread's own memory", address);
    return &w.local[lane * each + offset];
  }
  if (!w.recent.holds(address, bytes)) w.recent = allocation_at(address, bytes);
  return w.recent.contents + (address - w.recent.start);
}

Operation load_or_store(const Statement& s, ValueType type) {
  const bool writes = s.words[0] == "st";
  return [=, values = s.operands[writes ? 1 : 0], base = s[writes ? 0 : 1], offset = s.offset,
          window = window_of(s)](Warp& w) {
    const int size = type.bits / 8;
    for (std::uint32_t left = w.active; left != 0; left &= left - 1) {
      const int lane = __builtin_ctz(left);
      std::byte* place = locate(w, lane, window, w.registers[base][lane] + offset,
                                size * static_cast<int>(values.size()), writes);
      for (const int value : values) {
        std::uint64_t& held = w.registers[value][lane];
        if (writes) {
          std::memcpy(place, &held, size);
        } else {
          std::memcpy(&held, place, size);
          held = type.extend(held);
        }
        place += size;
      }
    }
  };
}

/// Either side may be several narrower registers.
Operation move(const Statement& s, ValueType type) {
  return [=, targets = s.operands[0], sources = s.operands[1]](Warp& w) {
    const ValueType piece{'b', type.bits / static_cast<int>(std::max(targets.size(), sources.size()))};
    for (std::size_t part = 0; part < targets.size(); ++part) {
      w.set(targets[part], [&](int i) {
        std::uint64_t whole = w.registers[sources[0]][i];
        for (std::size_t n = 1; n < sources.size(); ++n)
          whole = ValueType{'b', static_cast<int>(n) * piece.bits}.cut(whole) | w.registers[sources[n]][i]
                                                                                    << n * piece.bits;
        return whole >> part * piece.bits;
      });
    }
  };
}

Operation matrix_product(const Statement& s, ValueType half) {
  return [=](Warp& w) {
    std::array<std::array<double, 16>, 16> a{};
    std::array<std::array<double, 16>, 8> b{};
    const auto element = [&](int operand, int lane, int i) {
      return to_real(half, w.registers[s.operands[operand][i / 2]][lane] >> i % 2 * 16);
    };
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < 8; ++i)
        a[lane / 4 + i / 2 % 2 * 8][lane % 4 * 2 + i % 2 + i / 4 * 8] = element(1, lane, i);
      for (int i = 0; i < 4; ++i) b[lane / 4][lane % 4 * 2 + i % 2 + i / 2 * 8] = element(2, lane, i);
    }
    constexpr ValueType kFloat{'f', 32};
    std::array<Lanes, 4> sums{};
    for (int i = 0; i < 4; ++i) {
      for (int lane = 0; lane < kLanes; ++lane) {
        double sum = to_real(kFloat, w.registers[s.operands[3][i]][lane]);
        for (int k = 0; k < 16; ++k) sum += a[lane / 4 + i / 2 * 8][k] * b[lane % 4 * 2 + i % 2][k];
        sums[i][lane] = from_real(kFloat, sum);
      }
    }
    for (int i = 0; i < 4; ++i) w.registers[s.operands[0][i]] = sums[i];
  };
}

}  // namespace

std::byte* SharedMemory::access(std::uint64_t offset, int bytes, int thread, bool writes) {
  require(offset + bytes <= contents_.size(), "byte {} is outside the shared memory", offset);
  for (Use& use : std::span(uses_).subspan(offset, bytes)) {
    const bool races = (use.written == epoch_ && use.writer != thread) ||
                       (writes && use.read == epoch_ && use.reader != thread);
    require(!races, "threads race for byte {} of the shared memory", offset);
    require(writes || use.written >= first_epoch_, "byte {} of the shared memory has not been written",
            offset);
    if (writes) {
      use.written = epoch_;
      use.writer = thread;
    } else {
      use.reader = use.read == epoch_ && use.reader != thread ? -1 : thread;
      use.read = epoch_;
    }
  }
  return &contents_[offset];
}

Operation movement(const Statement& s) {
  const std::string& name = s.words[0];
  const std::vector<ValueType> types = types_of(s);
  if (types.size() != 1) return nullptr;
  if (name == "mov" || name == "cvta") return move(s, types[0]);
  if (name == "selp") {
    return [d = s[0], a = s[1], b = s[2], c = s[3]](Warp& w) {
      w.set(d, [&](int i) { return w.registers[(w.registers[c][i] & 1) != 0 ? a : b][i]; });
    };
  }
  if (name == "ld" && s.has("param")) {
    return [=, d = s[0], parameter = s[1], offset = s.offset](Warp& w) {
      const std::uint64_t value = types[0].extend(w.parameters[w.registers[parameter][0] / 8] >> 8 * offset);
      w.set(d, [&](int) { return value; });
    };
  }
  if (name == "ld" || name == "st") return load_or_store(s, types[0]);
  if (name != "atom" || !((s.has("max") && s.has("u64")) || (s.has("or") && s.has("b64")))) return nullptr;
  return [=](Warp& w) {
    w.set(s[0], [&](int i) {
      auto* place = reinterpret_cast<std::uint64_t*>(
          locate(w, i, window_of(s), w.registers[s[1]][i] + s.offset, 8, true));
      const std::uint64_t x = w.registers[s[2]][i];
      return std::exchange(*place, s.has("or") ? *place | x : std::max(*place, x));
    });
  };
}

Operation collective_operation(const Statement& s) {
  if (s.has("mma") && s.has("m16n8k16")) return matrix_product(s, types_of(s)[1]);
  if (s.has("shfl") && (s.has("bfly") || s.has("idx"))) {
    return [d = s[0], a = s[1], b = s[2], flips = s.has("bfly")](Warp& w) {
      const Lanes before = w.registers[a];
      w.set(d, [&](int i) { return before[(w.registers[b][i] ^ (flips ? i : 0)) % kLanes]; });
    };
  }
  if (!s.has("vote") || !s.has("ballot")) return nullptr;
  return [d = s[0], a = s[1]](Warp& w) {
    std::uint64_t votes = 0;
    for (int lane = 0; lane < kLanes; ++lane) votes |= (w.registers[a][lane] & 1) << lane;
    w.registers[d].fill(votes);
  };
}

}  // namespace tidemill::stand_in
