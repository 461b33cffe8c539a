// Measures this machine's peak arithmetic and memory bandwidth on all its cores, and prints them as JSON.

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstring>

#include "runtime/cpu/engine.h"
#include "support/memory.h"

namespace {

using namespace tidemill;           // NOLINT(google-build-using-namespace)
using namespace tidemill::codegen;  // NOLINT(google-build-using-namespace)

using Probe = void (*)(float* memory, std::int64_t count);
constexpr int kChains = 12;

/// Independent multiply-adds in registers. Loading one operand each round keeps LLVM from hoisting products.
std::string emit_arithmetic(Arithmetic arithmetic, const Target& target) {
  Function f;
  const Value memory = f.parameter(Scalar::Pointer);
  const Value count = f.parameter(Scalar::I64);
  const Type words{Scalar::I32, target.lanes};
  const Type sum_type = arithmetic == Arithmetic::Int16 ? words : words.with(Scalar::F32);
  std::vector<Variable> sums;
  sums.reserve(kChains);
  for (int i = 0; i < kChains; ++i) sums.emplace_back(load(sum_type, memory, i * target.lanes));
  const std::array fixed{load(words, memory, 0), load(words, memory, target.lanes)};
  f.loop(0, count, 1, [&](const Value& round) {
    for (int i = 0; i < kChains; ++i) {
      const Value moving = load(words, memory, ((round & 1) + i / 2) * target.lanes);
      sums[i].set(multiply_add(arithmetic, target, moving, fixed[i % 2], sums[i].get()));
    }
  });
  for (int i = 0; i < kChains; ++i) store(sums[i].get(), memory, i * target.lanes);
  return f.finish();
}

/// Reads several distant streams at once, which keeps more of the memory system busy than one does.
std::string emit_reading(const Target& target) {
  constexpr int kStreams = 4;
  Function f;
  const Value memory = f.parameter(Scalar::Pointer);
  const Value length = f.parameter(Scalar::I64) / kStreams;
  const Variable seen(f.constant({Scalar::I32, 2 * target.lanes}, 0));
  f.loop(0, length, 2L * target.lanes, [&](const Value& at) {
    for (int i = 0; i < kStreams; ++i) seen.set(seen.get() | load(seen.get().type, memory, length * i + at));
  });
  store(seen.get(), memory, 0);
  return f.finish();
}

/// In billions of `amount` a second: the best of several tries, with every core doing `amount`.
double best_rate(ThreadPool& pool, double amount, const std::function<void(std::int64_t core)>& work) {
  constexpr int kTries = 12;
  double best = 0;
  for (int i = 0; i < kTries; ++i) {
    const auto start = std::chrono::steady_clock::now();
    pool.run(pool.size(), [&](std::int64_t core, int) { work(core); });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, amount * pool.size() / taken.count() / 1e9);
  }
  return best;
}

}  // namespace

int main() {
  const Target& target = Target::host();
  const auto pool = ThreadPool::shared(0);
  runtime::CodeLibrary library(target);
  const auto probe = [&](schedule::ProductClass product_class) {
    const Arithmetic arithmetic = runtime::fastest_arithmetic(product_class, target);
    return std::pair(library.routine<Probe>(emit_arithmetic, arithmetic), numbers_in_word(arithmetic));
  };
  using enum schedule::ProductClass;
  const std::array probes{probe(F32), probe(BF16), probe(ScaledInt16)};
  const auto read = library.routine<Probe>(emit_reading);
  library.build(*pool, runtime::KernelCache(""));

  std::vector<double> peaks;
  for (const auto& entry : probes) {
    constexpr std::int64_t kRounds = 1 << 25;
    peaks.push_back(
        best_rate(*pool, 2.0 * kRounds * kChains * target.lanes * entry.second, [&](std::int64_t) {
          alignas(64) std::array<float, 256> memory{};
          entry.first(memory.data(), kRounds);
        }));
  }
  const std::int64_t floats = (std::int64_t{1} << 29) / pool->size() / 1024 * 1024;
  const std::size_t bytes = floats * sizeof(float);
  const auto memory = allocate(bytes * pool->size());
  std::memset(memory.get(), 1, bytes * pool->size());
  const double bandwidth = best_rate(*pool, static_cast<double>(bytes), [&](std::int64_t core) {
    read(static_cast<float*>(memory.get()) + core * floats, floats);
  });
  fmt::print(
      R"({{"cpu": "{}", "threads": {}, "f32": {:.1f}, "bf16": {:.1f}, "f16": {:.1f}, "bandwidth": {:.1f}}})"
      "\n",
      target.cpu, pool->size(), peaks[0], peaks[1], peaks[2], bandwidth);
}
