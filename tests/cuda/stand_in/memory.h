#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>

/// A stand-in for NVIDIA's driver, cuBLASLt and cuDNN, for tests on machines that have no GPU. It interprets
/// the very PTX that a GPU would get, and refuses whatever their documentation does not allow.
namespace tidemill::stand_in {

/// What a GPU would fault on, or a library refuse.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Arguments>
void require(bool condition, fmt::format_string<Arguments...> problem, Arguments&&... arguments) {
  if (!condition) throw Fault(fmt::format(problem, std::forward<Arguments>(arguments)...));
}

/// The number in the environment variable STAND_IN_name.
std::int64_t setting(const char* name, std::int64_t otherwise);
/// Whether STAND_IN_SKIPS_WORK is set. Then large programs go through their calls quickly, to no result.
bool skips_work();

// No address of the GPU's is valid on the host.
constexpr std::uint64_t kSharedWindow = std::uint64_t{1} << 50;
constexpr std::uint64_t kLocalWindow = std::uint64_t{2} << 50;
constexpr std::uint64_t kGlobalWindow = std::uint64_t{3} << 50;

struct Allocation {
  bool holds(std::uint64_t address, std::uint64_t count) const {
    return address >= start && address - start <= bytes && count <= bytes - (address - start);
  }

  std::uint64_t start = 0;
  std::uint64_t bytes = 0;
  std::byte* contents = nullptr;
};

/// 0 if there is no room. All bits start as ones, which is NaN.
std::uint64_t allocate(std::uint64_t bytes);
void release(std::uint64_t address);
std::uint64_t total_memory();
std::uint64_t free_memory();

/// These fault unless one allocation holds all the bytes.
const Allocation& allocation_at(std::uint64_t address, std::uint64_t bytes);
std::byte* contents_at(std::uint64_t address, std::uint64_t bytes);

}  // namespace tidemill::stand_in
