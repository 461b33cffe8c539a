#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/mapped_file.h"
#include "tidemill/tensor.h"

namespace tidemill {

/// An entry of a tensor file.
struct StoredTensor {
  enum class Form : std::uint8_t {
    Plain,
    /// The file does not say what the bytes are. `tensor` is a ui8 vector.
    Bytes,
    /// Quantised as `block_type` names. `tensor` is ui8, and its last axis counts the bytes of a row.
    Blocks,
  };

  std::string name;
  Tensor tensor;
  Form form = Form::Plain;
  std::string_view block_type;
};

/// Reads a safetensors, irpa, GGUF or npy file, told apart by content. It touches only the headers.
std::vector<StoredTensor> read_stored_tensors(const MappedFile& file);

/// The files that a path stands for: the shards that a safetensors index names, those of a folder, or else
/// the path itself.
std::vector<std::filesystem::path> weight_files(const std::filesystem::path& path);

}  // namespace tidemill
