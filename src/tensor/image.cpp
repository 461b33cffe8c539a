#include "tidemill/image.h"

#include <endian.h>
#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstring>

#include "support/error.h"
#include "support/mapped_file.h"
#include "tensor/bytes.h"
#include "tensor/image_file.h"

namespace tidemill {
namespace {

constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";
constexpr int kJpegQuality = 95;
/// stb counts bytes in an int.
constexpr std::int64_t kMostPixels = std::int64_t{1} << 27;

int channels_of(Colors colors) { return colors == Colors::Rgb || colors == Colors::Bgr ? 3 : 1; }

/// Where a channel of the model's tensor lies in a pixel.
int place_in_pixel(int channel, Colors colors) { return colors == Colors::Bgr ? 2 - channel : channel; }

void require_pixels(const Tensor& pixels) {
  const auto& shape = pixels.shape();
  if (pixels.dtype() != DType::U8 || shape.size() != 3 || (shape[2] != 1 && shape[2] != 3))
    fail("pixels must be ui8[height,width,1 or 3], not {}", pixels.type_string());
}

void require_image_input(const Parameter& input) {
  if (input.colors == Colors::None) fail("input {} takes a tensor, not an image", input.name);
}

/// stb allocates what a chunk claims before it looks for the bytes.
void require_whole_chunks(const MappedFile& png) {
  constexpr std::size_t kLengthAndType = 8;
  constexpr std::size_t kChecksum = 4;
  for (std::size_t at = kPngSignature.size();;) {
    const std::size_t length = be32toh(read_field<std::uint32_t>(png, at, "a chunk"));
    png.share(at, kLengthAndType + length, "a chunk");
    if (png.text().substr(at + sizeof(std::uint32_t)).starts_with("IEND")) return;
    at += kLengthAndType + length + kChecksum;
  }
}

template <std::size_t kBytes>
void spread_channels(const Tensor& pixels, const Tensor& levels, Colors colors, const Tensor& image) {
  const int channels = channels_of(colors);
  const std::int64_t count = pixels.size() / channels;
  const std::byte* const table = levels.data();
  std::byte* next = image.data();
  for (int channel = 0; channel < channels; ++channel) {
    const std::uint8_t* const source = pixels.data<std::uint8_t>() + place_in_pixel(channel, colors);
    for (std::int64_t i = 0; i < count; ++i, next += kBytes)
      std::memcpy(next, table + kBytes * source[i * channels], kBytes);
  }
}

}  // namespace

Tensor from_pixels(const Tensor& pixels, const Parameter& input) {
  require_image_input(input);
  require_pixels(pixels);
  const auto& shape = pixels.shape();
  if (shape[2] != channels_of(input.colors))
    fail("input {} takes {} channels, not {}", input.name, channels_of(input.colors), shape[2]);
  if (input.dtype != DType::F16 && input.dtype != DType::F32)
    fail("images of {} are not supported", name_of(input.dtype));
  const Tensor levels(input.dtype, {256});
  for (int level = 0; level < levels.size(); ++level) levels.set(level, level);
  Tensor image(input.dtype, {1, shape[2], shape[0], shape[1]});
  (input.dtype == DType::F16 ? spread_channels<2> : spread_channels<4>)(pixels, levels, input.colors, image);
  return image;
}

Tensor to_pixels(const Tensor& image, Colors colors) {
  const auto& shape = image.shape();
  const int channels = channels_of(colors);
  if (colors == Colors::None || shape.size() != 4 || shape[0] != 1 || shape[1] != channels)
    fail("{} is no image", image.type_string());
  Tensor pixels(DType::U8, {shape[2], shape[3], channels});
  const std::int64_t count = shape[2] * shape[3];
  for (int channel = 0; channel < channels; ++channel) {
    std::uint8_t* const target = pixels.data<std::uint8_t>() + place_in_pixel(channel, colors);
    for (std::int64_t i = 0; i < count; ++i) {
      const double level = image.get(channel * count + i);
      target[i * channels] =
          level > 0 ? static_cast<std::uint8_t>(std::nearbyint(std::min(level, 255.0))) : 0;
    }
  }
  return pixels;
}

std::optional<Tensor> read_image(const std::filesystem::path& path, const Parameter& input) {
  const MappedFile file(path);
  const bool is_png = file.text().starts_with(kPngSignature);
  if (!is_png && !file.text().starts_with("\xFF\xD8\xFF")) return std::nullopt;
  require_image_input(input);
  if (is_png) require_whole_chunks(file);
  const auto* const bytes = reinterpret_cast<const stbi_uc*>(file.text().begin());
  const int size = static_cast<int>(std::min<std::size_t>(file.size(), INT_MAX));
  int width = 0, height = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, nullptr) != 0 &&
      std::int64_t{width} * height > kMostPixels)
    fail("{}: the image has over {} pixels", path.string(), kMostPixels);
  const int channels = channels_of(input.colors);
  const std::shared_ptr<void> pixels(stbi_load_from_memory(bytes, size, &width, &height, nullptr, channels),
                                     stbi_image_free);
  if (!pixels) fail("{}: the image is damaged or of a kind that is not read", path.string());
  return from_pixels({DType::U8, {height, width, channels}, pixels}, input);
}

void write_pixels(AtomicFile& file, const Tensor& pixels, FileFormat format) {
  require_pixels(pixels);
  const auto& shape = pixels.shape();
  const std::int64_t widest = format == FileFormat::Png ? kMostPixels : UINT16_MAX;
  if (pixels.size() == 0 || shape[0] * shape[1] > kMostPixels || std::max(shape[0], shape[1]) > widest)
    fail("{}: it cannot hold {} by {} pixels", file.path().string(), shape[1], shape[0]);
  const auto [height, width, channels] =
      std::array{static_cast<int>(shape[0]), static_cast<int>(shape[1]), static_cast<int>(shape[2])};
  std::string encoded;
  const auto append = [](void* text, void* bytes, int size) {
    static_cast<std::string*>(text)->append(static_cast<char*>(bytes), size);
  };
  const int written =
      format == FileFormat::Png
          ? stbi_write_png_to_func(append, &encoded, width, height, channels, pixels.data(), 0)
          : stbi_write_jpg_to_func(append, &encoded, width, height, channels, pixels.data(), kJpegQuality);
  if (written == 0) fail("{}: the image could not be encoded", file.path().string());
  file.write(encoded);
}

}  // namespace tidemill
