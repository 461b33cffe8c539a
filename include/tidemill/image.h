#pragma once

#include <filesystem>
#include <optional>

#include "tidemill/export.h"
#include "tidemill/signature.h"

/// A model's images are tensors [1, channels, height, width]. Pixels are ui8 [height, width, channels], in
/// gray or in red, green and blue, as files and image libraries have them.
namespace tidemill {

/// The tensor that an image input takes.
TIDEMILL_API Tensor from_pixels(const Tensor& pixels, const Parameter& input);
/// Rounds an image result to the nearest values from 0 to 255. TensorWriter writes them as PNG or JPEG.
TIDEMILL_API Tensor to_pixels(const Tensor& image, Colors colors);

/// The tensor for an image input, or nothing if the file is neither PNG nor JPEG. It takes the input's
/// colours, but is not resized.
TIDEMILL_API std::optional<Tensor> read_image(const std::filesystem::path& path, const Parameter& input);

}  // namespace tidemill
