#pragma once

#include "tensor/weight_file.h"

namespace tidemill::irpa {

bool recognize(const MappedFile& file);
std::vector<StoredTensor> read(const MappedFile& file);

}  // namespace tidemill::irpa
