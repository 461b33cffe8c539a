#include "fuzz/entry_points.h"

#include <sys/resource.h>

#include <cstdlib>

#include "fuzz/mutations.h"
#include "tidemill/error.h"

namespace tidemill::fuzz {
namespace {

const Reader& reader() {
  static const Reader& chosen = []() -> const Reader& {
    // Large tensors are then refused, as on a small machine. Filling them would only take time.
    const rlimit no_room{1, RLIM_INFINITY};
    setrlimit(RLIMIT_RSS, &no_room);
    const char* name = std::getenv("TIDEMILL_READER");
    return reader_named(name != nullptr ? name : "");
  }();
  return chosen;
}

std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace
}  // namespace tidemill::fuzz

using tidemill::fuzz::as_text;
using tidemill::fuzz::reader;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto read = reader().read;
  try {
    read(as_text(data, size));
  } catch (const tidemill::Error&) {  // NOLINT(bugprone-empty-catch): that is how bad input should end.
  }
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                    unsigned seed) {
  const unsigned bytewise_in_eight = reader().syntax <= tidemill::fuzz::Syntax::Protobuf ? 2 : 6;
  if (seed % 8 < bytewise_in_eight) return LLVMFuzzerMutate(data, size, capacity);
  return LLVMFuzzerCustomCrossOver(data, size, data, size, data, capacity, seed);
}

std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size, const std::uint8_t* donor,
                                      std::size_t donor_size, std::uint8_t* out, std::size_t capacity,
                                      unsigned seed) {
  std::minstd_rand random(seed);
  return mutated(reader().syntax, as_text(data, size), as_text(donor, donor_size), random)
      .copy(reinterpret_cast<char*>(out), capacity);
}
