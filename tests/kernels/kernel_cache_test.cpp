#include "runtime/kernel_cache.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace tidemill::runtime {
namespace {

namespace fs = std::filesystem;

class KernelCacheTest : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  fs::path root_ = fs::path(::testing::TempDir()) / ("kernel_cache_" + std::to_string(getpid()));
  fs::path folder_ = root_ / "tidemill";
};

TEST_F(KernelCacheTest, KeepsEntriesInAPrivateFolder) {
  KernelCache(folder_).insert("key", "code");
  EXPECT_EQ(KernelCache(folder_).find("key"), "code");
  EXPECT_EQ(KernelCache(folder_).find("other"), std::nullopt);
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
}

TEST_F(KernelCacheTest, IgnoresDamagedAndMisplacedEntries) {
  const KernelCache cache(folder_);
  cache.insert("key", "code");
  fs::copy(folder_ / "key", folder_ / "other");
  EXPECT_EQ(cache.find("other"), std::nullopt);
  for (const std::uintmax_t size : {34, 5, 0}) {
    fs::resize_file(folder_ / "key", size);
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }
  cache.insert("key", "code");
  EXPECT_EQ(cache.find("key"), "code");
}

TEST_F(KernelCacheTest, DistrustsAFolderThatOthersMayWrite) {
  KernelCache(folder_).insert("key", "code");
  fs::permissions(folder_, fs::perms::all);
  EXPECT_EQ(KernelCache(folder_).find("key"), std::nullopt);
}

TEST_F(KernelCacheTest, DoesWithoutAFolder) {
  fs::create_directories(root_);
  std::ofstream(root_ / "file") << "in the way";
  const KernelCache cache(root_ / "file/tidemill");
  cache.insert("key", "code");
  cache.trim();
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(KernelCacheTest, DropsTheLeastRecentlyUsed) {
  const KernelCache cache(folder_, 2500);
  for (const char* key : {"a", "b", "c"}) cache.insert(key, std::string(1000, 'x'));
  fs::last_write_time(folder_ / "b", fs::file_time_type::clock::now() - std::chrono::hours(1));
  cache.trim();
  EXPECT_TRUE(cache.find("a") && cache.find("c"));
  EXPECT_EQ(cache.find("b"), std::nullopt);
}

}  // namespace
}  // namespace tidemill::runtime
