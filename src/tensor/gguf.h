#pragma once

#include "tensor/weight_file.h"

namespace tidemill::gguf {

bool recognize(const MappedFile& file);
std::vector<StoredTensor> read(const MappedFile& file);

}  // namespace tidemill::gguf
