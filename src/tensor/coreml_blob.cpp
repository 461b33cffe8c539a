// Core ML's weight.bin is a 64-byte header, then for each tensor a 64-byte record and its bytes.

#include "tensor/coreml_blob.h"

#include <optional>
#include <utility>

#include "support/error.h"
#include "tensor/bytes.h"

namespace tidemill::coreml_blob {
namespace {

constexpr std::size_t kVersionOffset = 4;
constexpr std::uint32_t kVersion = 2;
constexpr std::size_t kFirstRecord = 64;
constexpr std::uint32_t kSentinel = 0xDEADBEEF;

struct Record {
  std::uint32_t sentinel;
  std::uint32_t type_code;
  std::uint64_t bytes;
  std::uint64_t data_offset;
};

std::optional<DType> type_of(std::uint32_t code) {
  switch (code) {
    case 1: return DType::F16;
    case 2: return DType::F32;
    case 3: return DType::U8;
    case 4: return DType::I8;
    case 5: return DType::BF16;
    case 6: return DType::I16;
    case 7: return DType::U16;
    // Integers of under 8 bits are read as the bytes that they are packed in.
    case 8:
    case 9:
    case 10:
    case 11:
    case 12:
    case 13: return DType::U8;
    case 14: return DType::I32;
    case 15: return DType::U32;
    case 16: return DType::F8E4M3FN;
    case 17: return DType::F8E5M2;
    default: return std::nullopt;
  }
}

}  // namespace

bool recognize(const MappedFile& file) {
  return file.size() >= kFirstRecord + sizeof(Record) &&
         read_field<std::uint32_t>(file, kVersionOffset, "the header") == kVersion &&
         read_field<Record>(file, kFirstRecord, "a record").sentinel == kSentinel;
}

Tensor read(const MappedFile& file, std::uint64_t offset, DType dtype, std::vector<std::int64_t> shape) {
  const std::string path = file.path().string();
  const auto record = read_field<Record>(file, offset, "the blob's record");
  if (record.sentinel != kSentinel) fail("{}: there is no blob at offset {}", path, offset);
  const std::optional<DType> stored = type_of(record.type_code);
  if (!stored)
    fail("{}: the blob at offset {} has the unsupported type code {}", path, offset, record.type_code);
  const std::size_t bytes = bytes_of(dtype, shape);
  if (stored != dtype || record.bytes != bytes) {
    fail("{}: the blob at offset {} is {} bytes of {}, but the program takes {} bytes of {}", path, offset,
         record.bytes, name_of(*stored), bytes, name_of(dtype));
  }
  return {dtype, std::move(shape), file.share(record.data_offset, bytes, "the blob")};
}

}  // namespace tidemill::coreml_blob
