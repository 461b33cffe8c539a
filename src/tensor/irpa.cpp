// An IREE parameter archive is a chain of headers, each with a table of entries, a segment of names and
// metadata, and a segment of bytes. Only the metadata that iree-turbine writes gives types and shapes.

#include "tensor/irpa.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "tensor/bytes.h"
#include "tensor/python_types.h"

namespace tidemill::irpa {
namespace {

constexpr std::string_view kMagic = "IRPA";
constexpr std::size_t kEntryAlignment = 16;

enum class EntryType : std::uint32_t { Erased, Splat, Data, External };

#pragma pack(push, 1)
struct Range {
  std::uint64_t offset;
  std::uint64_t length;
};

struct Header {
  std::array<char, 4> magic;
  std::uint16_t major;
  std::uint16_t minor;
  std::uint64_t size;
  std::uint64_t next;
  std::uint64_t flags;
  std::uint64_t entry_count;
  Range entries;
  Range metadata;
  Range storage;
};

struct Entry {
  std::uint64_t size;
  EntryType type;
  std::uint64_t flags;
  Range name;
  Range metadata;
  std::uint64_t alignment;
};

struct Splat {
  std::uint64_t bytes;
  std::array<char, 16> pattern;
  std::uint8_t pattern_bytes;
};
#pragma pack(pop)

/// Gives `stored` the type and shape in the metadata, if it has any.
void apply_metadata(std::string_view metadata, StoredTensor& stored) {
  constexpr std::string_view kPrefix = "PYTORCH:";
  if (!metadata.starts_with(kPrefix)) return;
  std::string type;
  std::vector<std::int64_t> shape;
  try {
    const auto json = nlohmann::json::parse(metadata.substr(kPrefix.size()));
    json.at("dtype").get_to(type);
    json.at("shape").get_to(shape);
  } catch (const nlohmann::json::exception&) {
    fail("its metadata is damaged");
  }
  const auto* found = std::ranges::find(kPythonTypeNames, type);
  if (found == kPythonTypeNames.end()) return;
  const Tensor typed(static_cast<DType>(found - kPythonTypeNames.begin()), shape, stored.tensor.storage());
  if (typed.bytes() != stored.tensor.bytes())
    fail("it is said to be {}, but has {} bytes", typed.type_string(), stored.tensor.bytes());
  stored.tensor = typed;
  stored.form = StoredTensor::Form::Plain;
}

class Reader {
 public:
  explicit Reader(const MappedFile& file) : file_(file), path_(file.path().string()) {}

  std::vector<StoredTensor> read() && {
    for (std::size_t start = 0;;) {
      const auto header = read_field<Header>(file_, start, "a header");
      if (std::string_view(header.magic.data(), header.magic.size()) != kMagic)
        fail("{}: there is no header at offset {}", path_, start);
      if (header.major != 0) fail("{}: irpa version {} is not supported", path_, std::uint16_t{header.major});
      read_entries(start, header);
      if (header.next == 0) return std::move(tensors_);
      start = segment(start, {header.next, 0}, "the next header").offset;
    }
  }

 private:
  /// A range that counts from a header, as one in the file.
  Range segment(std::size_t start, Range range, std::string_view what) const {
    const std::uint64_t offset = start + std::min<std::uint64_t>(range.offset, file_.size() + 1);
    file_.share(offset, range.length, what);
    return {offset, range.length};
  }

  std::size_t within(Range outer, Range inner, std::string_view what) const {
    if (inner.offset > outer.length || inner.length > outer.length - inner.offset)
      fail("{}: the archive is damaged: {} lies outside its segment", path_, what);
    return outer.offset + inner.offset;
  }

  void read_entries(std::size_t start, const Header& header) {
    const Range table = segment(start, header.entries, "the table of entries");
    const Range texts = segment(start, header.metadata, "the table of names");
    // An archive of splats alone may end before its empty storage starts.
    const Range storage = header.storage.length == 0 ? Range{} : segment(start, header.storage, "the data");
    const auto text = [&](Range range) {
      return file_.text(within(texts, range, "a name"), range.length, "a name");
    };
    std::size_t position = 0;
    for (std::uint64_t i = 0; i < header.entry_count; ++i) {
      const std::size_t at = within(table, {position, sizeof(Entry)}, "an entry");
      const auto entry = read_field<Entry>(file_, at, "an entry");
      if (entry.size < sizeof(Entry) || entry.size > table.length)
        fail("{}: the archive is damaged: entry {} has an impossible size", path_, i);
      position += (entry.size + kEntryAlignment - 1) / kEntryAlignment * kEntryAlignment;
      if (entry.type == EntryType::Erased) continue;
      StoredTensor stored{.name = std::string(text(entry.name)), .form = StoredTensor::Form::Bytes};
      const std::string what = "entry " + stored.name;
      stored.tensor = bytes_of_entry(entry.type, at + sizeof(Entry), storage, what);
      const std::string_view metadata = text(entry.metadata);
      at_place(path_ + ": " + what, [&] { apply_metadata(metadata, stored); });
      tensors_.push_back(std::move(stored));
    }
  }

  Tensor bytes_of_entry(EntryType type, std::size_t at, Range storage, const std::string& what) {
    if (type == EntryType::Splat) {
      const auto splat = read_field<Splat>(file_, at, what);
      return at_place(path_ + ": " + what, [&] { return repeat(splat); });
    }
    if (type == EntryType::External) fail("{}: {} lies in another file, which is not supported", path_, what);
    if (type != EntryType::Data) fail("{}: {} has the unknown type {}", path_, what, fmt::underlying(type));
    const auto range = read_field<Range>(file_, at, what);
    const auto data = file_.share(within(storage, range, what), range.length, what);
    return {DType::U8, {static_cast<std::int64_t>(range.length)}, data};
  }

  /// A stripped archive is all splats, so they share memory, and zeros are never written.
  Tensor repeat(const Splat& splat) {
    if (splat.pattern_bytes == 0 || splat.pattern_bytes > splat.pattern.size())
      fail("its pattern has an impossible length");
    const std::string pattern(splat.pattern.data(), splat.pattern_bytes);
    const std::vector shape{static_cast<std::int64_t>(splat.bytes)};
    Tensor& block = splats_[pattern];
    if (!block.storage() || block.bytes() < splat.bytes) {
      block = Tensor(DType::U8, shape);
      if (pattern.find_first_not_of('\0') != std::string::npos) {
        for (std::size_t at = 0; at < splat.bytes; at += pattern.size())
          pattern.copy(block.data<char>() + at, splat.bytes - at);
      }
    }
    return {DType::U8, shape, block.storage()};
  }

  const MappedFile& file_;
  std::string path_;
  std::vector<StoredTensor> tensors_;
  std::map<std::string, Tensor> splats_;
};

}  // namespace

bool recognize(const MappedFile& file) { return file.text().starts_with(kMagic); }

std::vector<StoredTensor> read(const MappedFile& file) { return Reader(file).read(); }

}  // namespace tidemill::irpa
