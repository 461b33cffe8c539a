#pragma once

#include "support/atomic_file.h"
#include "support/mapped_file.h"
#include "tidemill/tensor_file.h"

namespace tidemill::safetensors {

bool recognize(const MappedFile& file);
std::vector<NamedTensor> read(const MappedFile& file);
void write(AtomicFile& file, std::span<const NamedTensor> tensors);

}  // namespace tidemill::safetensors
