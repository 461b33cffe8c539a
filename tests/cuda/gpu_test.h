#pragma once

#include <dlfcn.h>

#include "kernels/harness.h"
#include "runtime/cuda/gpu.h"

namespace tidemill::testing {

class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!gpu_under_test()) GTEST_SKIP() << "TIDEMILL_TEST_GPU is not set";
  }
};

/// How often something has happened since this was made. Only the stand-in can tell.
class Tally {
 public:
  explicit Tally(const char* what) : what_(what), before_(now()) {}

  static bool is_kept() { return counter() != nullptr; }
  std::int64_t count() const { return now() - before_; }

 private:
  using Counter = std::int64_t (*)(const char*);
  static Counter counter() {
    return reinterpret_cast<Counter>(
        dlsym(runtime::cuda::open_cuda_library({"libcuda.so.1"}), "stand_in_count"));
  }
  std::int64_t now() const { return is_kept() ? counter()(what_) : 0; }

  const char* what_;
  std::int64_t before_;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a statement.
#define EXPECT_TALLY(tally, wanted) EXPECT_EQ((tally).count(), Tally::is_kept() ? (wanted) : 0)

}  // namespace tidemill::testing
