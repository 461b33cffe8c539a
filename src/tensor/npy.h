#pragma once

#include "support/atomic_file.h"
#include "support/mapped_file.h"
#include "tidemill/tensor_file.h"

namespace tidemill::npy {

bool recognize(const MappedFile& file);
/// A file may hold several arrays, one after another.
std::vector<NamedTensor> read(const MappedFile& file);
void write(AtomicFile& file, const Tensor& tensor);

}  // namespace tidemill::npy
