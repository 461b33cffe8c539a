#pragma once

#include <filesystem>
#include <optional>

#include "tidemill/export.h"
#include "tidemill/signature.h"
#include "tidemill/tensor.h"

namespace tidemill {

struct Audio {
  /// f32[channels, frames], with full scale at 1.
  Tensor samples;
  int sample_rate;
};

/// Nothing if the file is not WAV. TensorWriter writes such files.
TIDEMILL_API std::optional<Audio> read_wav(const std::filesystem::path& path);

/// The samples in the type and layout of an input. Its longest or variable axis takes the frames. Another
/// may take the channels, which are otherwise averaged.
TIDEMILL_API Tensor fit_audio(const Audio& audio, const Parameter& input);

}  // namespace tidemill
