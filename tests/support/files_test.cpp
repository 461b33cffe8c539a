#include <sys/stat.h>

#include "helpers.h"
#include "support/atomic_file.h"
#include "support/mapped_file.h"

namespace tidemill::test {
namespace {

TEST(MappedFile, KeepsWritesFromTheFile) {
  const Scratch scratch;
  const std::shared_ptr<void> tail = MappedFile(scratch.write("file", "abc")).share(1, 2, "the tail");
  EXPECT_EQ(std::exchange(*static_cast<char*>(tail.get()), 'X'), 'b');
  EXPECT_EQ(scratch.read("file"), "abc");
}

TEST(MappedFile, MapsEmptyFilesAndFilesLargerThanMemory) {
  const Scratch scratch;
  const auto path = scratch.write("sparse", "");
  EXPECT_EQ(MappedFile(path).text(), "");
  std::filesystem::resize_file(path, std::size_t{1} << 38);
  EXPECT_EQ(MappedFile(path).text().back(), 0);
}

TEST(MappedFile, RefusesWhatIsNotThere) {
  const Scratch scratch;
  ASSERT_EQ(mkfifo(scratch.path("pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { MappedFile(scratch.path("absent")); }, FailsWith("absent: cannot open"));
  EXPECT_THAT([&] { MappedFile(scratch.path("")); }, FailsWith("not a folder"));
  EXPECT_THAT([&] { MappedFile(scratch.path("pipe")); }, FailsWith("not a pipe"));
  const MappedFile file(scratch.write("file", "abc"));
  EXPECT_THAT([&] { file.share(2, 2, "the tail"); }, FailsWith("truncated", "the tail"));
  EXPECT_THAT([&] { file.share(2, SIZE_MAX, "the tail"); }, FailsWith("truncated"));
}

TEST(AtomicFile, ReplacesTheOldFileOnlyWhenCommitted) {
  const Scratch scratch;
  const auto path = scratch.write("file", "old");
  AtomicFile(path).write("abandoned");
  AtomicFile file(path);
  file.write("new");
  EXPECT_EQ(scratch.read("file"), "old");
  file.commit();
  EXPECT_EQ(scratch.read("file"), "new");
  EXPECT_EQ(scratch.file_count(), 1);
}

TEST(AtomicFile, WritesThroughALink) {
  const Scratch scratch;
  std::filesystem::create_symlink(scratch.write("file", "old"), scratch.path("link"));
  AtomicFile file(scratch.path("link"));
  file.write("new");
  file.commit();
  EXPECT_EQ(scratch.read("file"), "new");
}

TEST(AtomicFile, FailsAtOnceWhereItCannotBeMade) {
  const Scratch scratch;
  EXPECT_THAT([&] { AtomicFile(scratch.path("absent/file")); }, FailsWith("absent/file: cannot write"));
  EXPECT_THAT([&] { AtomicFile(scratch.path("")); }, FailsWith("cannot write"));
}

}  // namespace
}  // namespace tidemill::test
