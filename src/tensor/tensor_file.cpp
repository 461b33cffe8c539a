#include "tidemill/tensor_file.h"

#include <utility>

#include "support/error.h"
#include "tensor/bytes.h"
#include "tensor/image_file.h"
#include "tensor/npy.h"
#include "tensor/safetensors.h"
#include "tensor/wav.h"
#include "tensor/weight_file.h"

namespace tidemill {

std::vector<NamedTensor> read_tensors(const std::filesystem::path& path) {
  std::vector<NamedTensor> tensors;
  for (const StoredTensor& stored : read_stored_tensors(MappedFile(path)))
    tensors.push_back({stored.name, stored.tensor});
  return tensors;
}

Tensor read_raw_tensor(const std::filesystem::path& path, DType dtype, std::vector<std::int64_t> shape,
                       std::size_t offset) {
  auto data = MappedFile(path).share(offset, bytes_of(dtype, shape), "the tensor");
  return {dtype, std::move(shape), std::move(data)};
}

TensorWriter::TensorWriter(const std::filesystem::path& path, FileFormat format, int sample_rate)
    : file_(std::make_unique<AtomicFile>(path)), format_(format), sample_rate_(sample_rate) {
  if (format == FileFormat::Wav && sample_rate <= 0)
    fail("{}: a WAV file needs a sample rate", path.string());
}
TensorWriter::TensorWriter(TensorWriter&&) noexcept = default;
TensorWriter& TensorWriter::operator=(TensorWriter&&) noexcept = default;
TensorWriter::~TensorWriter() = default;

void TensorWriter::write(std::span<const NamedTensor> tensors) {
  switch (format_) {
    case FileFormat::Safetensors: safetensors::write(*file_, tensors); break;
    case FileFormat::Npy:
      for (const NamedTensor& entry : tensors) npy::write(*file_, entry.tensor);
      break;
    case FileFormat::Wav:
      if (tensors.size() != 1) fail("{}: a WAV file holds one tensor", file_->path().string());
      wav::write(*file_, tensors.front().tensor, sample_rate_);
      break;
    case FileFormat::Png:
    case FileFormat::Jpeg:
      if (tensors.size() != 1) fail("{}: an image file holds one tensor", file_->path().string());
      write_pixels(*file_, tensors.front().tensor, format_);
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
