#include "support/memory.h"

#include <algorithm>

#include "helpers.h"

namespace tidemill::test {
namespace {

TEST(Memory, IsZeroedAndAligned) {
  constexpr std::size_t kHugePage = 2 << 20;
  for (const std::size_t bytes :
       {std::size_t{0}, std::size_t{1}, kHugePage - 1, kHugePage, 3 * kHugePage + 1}) {
    const std::shared_ptr<void> block = allocate(bytes);
    const auto* data = static_cast<const char*>(block.get());
    ASSERT_NE(data, nullptr);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(data) % (bytes < kHugePage ? 64 : kHugePage), 0);
    EXPECT_EQ(std::count(data, data + bytes, 0), bytes);
  }
}

TEST(Memory, RefusesMoreThanThereIsWithTheAmount) {
  EXPECT_THAT([] { allocate(1'000'000'000'000'000); }, FailsWith("out of memory", "1000000000 MB"));
}

}  // namespace
}  // namespace tidemill::test
