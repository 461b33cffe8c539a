#pragma once

#include "support/atomic_file.h"
#include "tidemill/tensor.h"

namespace tidemill::wav {

/// As 16-bit PCM, which everything plays. The longest axis holds the frames, and one other may hold channels.
void write(AtomicFile& file, const Tensor& samples, int sample_rate);

}  // namespace tidemill::wav
