#pragma once

#include "support/atomic_file.h"
#include "tidemill/tensor_file.h"

namespace tidemill {

/// `format` is Png or Jpeg.
void write_pixels(AtomicFile& file, const Tensor& pixels, FileFormat format);

}  // namespace tidemill
