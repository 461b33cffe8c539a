#include "tidemill/tensor_file.h"

#include <utility>

#include "support/error.h"
#include "tensor/bytes.h"
#include "tensor/npy.h"
#include "tensor/safetensors.h"

namespace tidemill {

std::vector<NamedTensor> read_tensors(const std::filesystem::path& path) {
  const MappedFile file(path);
  if (npy::recognize(file)) return npy::read(file);
  if (safetensors::recognize(file)) return safetensors::read(file);
  constexpr std::size_t kShortestFile = 10;
  if (file.size() < kShortestFile)
    fail("{}: the file is truncated: it has {} bytes", path.string(), file.size());
  fail("{}: not a safetensors or npy file", path.string());
}

Tensor read_raw_tensor(const std::filesystem::path& path, DType dtype, std::vector<std::int64_t> shape,
                       std::size_t offset) {
  auto data = MappedFile(path).share(offset, bytes_of(dtype, shape), "the tensor");
  return {dtype, std::move(shape), std::move(data)};
}

TensorWriter::TensorWriter(const std::filesystem::path& path, FileFormat format)
    : file_(std::make_unique<AtomicFile>(path)), format_(format) {}
TensorWriter::TensorWriter(TensorWriter&&) noexcept = default;
TensorWriter& TensorWriter::operator=(TensorWriter&&) noexcept = default;
TensorWriter::~TensorWriter() = default;

void TensorWriter::write(std::span<const NamedTensor> tensors) {
  switch (format_) {
    case FileFormat::Safetensors: safetensors::write(*file_, tensors); break;
    case FileFormat::Npy:
      for (const NamedTensor& entry : tensors) npy::write(*file_, entry.tensor);
      break;
    case FileFormat::Raw:
      for (const NamedTensor& entry : tensors) file_->write(element_bytes(entry.tensor));
      break;
  }
}

void TensorWriter::commit() { file_->commit(); }

void write_tensors(const std::filesystem::path& path, std::span<const NamedTensor> tensors,
                   FileFormat format) {
  TensorWriter writer(path, format);
  writer.write(tensors);
  writer.commit();
}

}  // namespace tidemill
