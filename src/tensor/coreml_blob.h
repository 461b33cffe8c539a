#pragma once

#include "support/mapped_file.h"
#include "tidemill/tensor.h"

namespace tidemill::coreml_blob {

bool recognize(const MappedFile& file);
/// The tensor whose record is at `offset`. The file holds no shapes, but must agree on the type and size.
Tensor read(const MappedFile& file, std::uint64_t offset, DType dtype, std::vector<std::int64_t> shape);

}  // namespace tidemill::coreml_blob
