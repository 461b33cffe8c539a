#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/tensor.h"

namespace tidemill {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// The tensors of a safetensors, npy, irpa or GGUF file, told apart by content, in the order in which they
/// are stored. Those of an npy file have no names, and quantised or untyped ones come as ui8. The file is
/// mapped, and writing to a tensor does not change it.
TIDEMILL_API std::vector<NamedTensor> read_tensors(const std::filesystem::path& path);

/// Row-major elements with no header, from byte `offset` on.
TIDEMILL_API Tensor read_raw_tensor(const std::filesystem::path& path, DType dtype,
                                    std::vector<std::int64_t> shape, std::size_t offset = 0);

enum class FileFormat : std::uint8_t { Safetensors, Npy, Raw, Wav, Png, Jpeg };

class AtomicFile;

/// Writes a file that appears whole, at commit(), or not at all.
class TIDEMILL_API TensorWriter {
 public:
  /// Fails if the file cannot be made, which is worth knowing before a long computation.
  /// A WAV file needs the sample rate. It holds one tensor, as 16-bit samples that are clipped at full scale.
  /// A PNG or JPEG file holds one tensor of pixels: see image.h.
  TensorWriter(const std::filesystem::path& path, FileFormat format, int sample_rate = 0);
  TensorWriter(TensorWriter&&) noexcept;
  TensorWriter& operator=(TensorWriter&&) noexcept;
  ~TensorWriter();

  /// To be called once. Npy and raw files hold the tensors one after another, without their names.
  void write(std::span<const NamedTensor> tensors);
  void commit();

 private:
  std::unique_ptr<AtomicFile> file_;
  FileFormat format_;
  int sample_rate_;
};

TIDEMILL_API void write_tensors(const std::filesystem::path& path, std::span<const NamedTensor> tensors,
                                FileFormat format = FileFormat::Safetensors);

}  // namespace tidemill
