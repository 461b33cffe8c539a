#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "memory.h"

namespace tidemill::stand_in {

constexpr int kLanes = 32;
constexpr std::uint32_t kAllLanes = UINT32_MAX;
/// One register, in each lane of a warp.
using Lanes = std::array<std::uint64_t, kLanes>;

/// The first registers of every kernel.
enum SpecialRegister : int { kThreadNumber, kBlockNumber, kCarry, kDiscarded, kSpecialRegisters };

/// A block's shared memory. It faults on a read of what no one has written, and on a race.
class SharedMemory {
 public:
  explicit SharedMemory(std::size_t bytes) : contents_(bytes), uses_(bytes) {}

  std::byte* access(std::uint64_t offset, int bytes, int thread, bool writes);
  void pass_barrier() { ++epoch_; }
  void start_block() { first_epoch_ = ++epoch_; }

 private:
  struct Use {
    std::int64_t written = 0;
    std::int64_t read = 0;
    int writer = 0;
    /// -1 for several.
    int reader = 0;
  };
  std::vector<std::byte> contents_;
  std::vector<Use> uses_;
  std::int64_t epoch_ = 0;
  std::int64_t first_epoch_ = 0;
};

struct Warp {
  /// Sets a register in the active lanes.
  template <class Compute>
  void set(int target, const Compute& compute) {
    Lanes& result = registers[target];
    if (active == kAllLanes) {
      for (int lane = 0; lane < kLanes; ++lane) result[lane] = compute(lane);
    } else {
      for (std::uint32_t left = active; left != 0; left &= left - 1)
        result[__builtin_ctz(left)] = compute(__builtin_ctz(left));
    }
  }

  std::vector<Lanes> registers;
  std::uint32_t active = 0;
  std::span<const std::uint64_t> parameters;
  SharedMemory* shared = nullptr;
  std::vector<std::byte> local;
  /// Where the last access to global memory went.
  Allocation recent;
};

using Operation = std::function<void(Warp&)>;

/// An instruction as it is written.
struct Statement {
  bool has(std::string_view word) const { return std::ranges::count(words, word) > 0; }
  int operator[](std::size_t operand) const { return operands.at(operand).at(0); }

  /// The parts of its name, as in ld, global, v4, f32.
  std::vector<std::string> words;
  /// Constants and addresses of variables lie in registers too. An operand in braces has several.
  std::vector<std::vector<int>> operands;
  /// Of the operand in brackets.
  std::int64_t offset = 0;
};

struct ValueType {
  /// b, u or s for integers; f for floats, g for bf16, and p for predicates.
  char kind;
  int bits;
  /// As in f16x2.
  bool is_pair = false;

  bool is_float() const { return kind == 'f' || kind == 'g'; }
  std::uint64_t cut(std::uint64_t x) const { return x & (UINT64_MAX >> (64 - bits)); }
  std::uint64_t extend(std::uint64_t x) const {
    return kind == 's' ? static_cast<std::int64_t>(x << (64 - bits)) >> (64 - bits) : cut(x);
  }
};

/// Those that the name has, in order.
std::vector<ValueType> types_of(const Statement& statement);
double to_real(ValueType type, std::uint64_t bits);
/// Every NaN narrower than f64 becomes the one that a GPU makes.
std::uint64_t from_real(ValueType type, double x);

// Each gives nothing for an instruction of another kind.
Operation integer_operation(const Statement& statement);
Operation float_operation(const Statement& statement);
Operation movement(const Statement& statement);
/// Those that the lanes of a warp do together.
Operation collective_operation(const Statement& statement);

struct Instruction {
  enum class Flow : std::uint8_t { Plain, Collective, Barrier, Branch, Return };
  Flow flow = Flow::Plain;
  Operation operation;
  /// A predicate's register, or -1.
  int guard = -1;
  bool guard_is_negated = false;
  std::size_t target = 0;
  std::string text;
};

struct Kernel {
  /// The one entry of a module.
  explicit Kernel(const std::string& ptx);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel();

  /// Blocks and their warps take turns in either order, so that a result which depends on that shows.
  void run(std::uint32_t blocks, std::uint32_t threads, std::span<const std::uint64_t> arguments,
           bool backwards) const;

  std::vector<Instruction> code;
  int parameters = 0;
  int registers = kSpecialRegisters;
  /// By value, the register that holds it.
  std::map<std::uint64_t, int> constants;
  std::size_t shared_bytes = 0;
  std::size_t local_bytes = 0;
  std::vector<std::uint64_t> variables;
};

}  // namespace tidemill::stand_in
