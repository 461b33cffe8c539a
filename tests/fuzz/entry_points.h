#pragma once

// libFuzzer's interface. The environment's TIDEMILL_READER names the reader under test.

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
#pragma GCC visibility push(default)
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                    unsigned seed);
std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size, const std::uint8_t* donor,
                                      std::size_t donor_size, std::uint8_t* out, std::size_t capacity,
                                      unsigned seed);
/// The driver's own changes to bytes.
std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);
#pragma GCC visibility pop
}
// NOLINTEND(readability-identifier-naming)
