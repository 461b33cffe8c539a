#include "tensor/wav.h"

#include <sndfile.hh>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

#include "support/error.h"
#include "support/mapped_file.h"
#include "tidemill/audio.h"

namespace tidemill {
namespace {

constexpr std::int64_t kMostChannels = 8;
constexpr double kFullScale = 32768;

/// A file for libsndfile to write, since it seeks and an AtomicFile does not.
struct MemoryFile {
  std::string bytes;
  sf_count_t position = 0;

  static MemoryFile& of(void* self) { return *static_cast<MemoryFile*>(self); }
};

constexpr SF_VIRTUAL_IO kMemoryIo{
    .get_filelen = [](void* self) -> sf_count_t { return std::ssize(MemoryFile::of(self).bytes); },
    .seek =
        [](sf_count_t offset, int whence, void* self) {
          auto& [bytes, position] = MemoryFile::of(self);
          return position = offset + (whence == SEEK_SET   ? 0
                                      : whence == SEEK_CUR ? position
                                                           : std::ssize(bytes));
        },
    .write =
        [](const void* data, sf_count_t count, void* self) {
          auto& [bytes, position] = MemoryFile::of(self);
          bytes.replace(position, count, static_cast<const char*>(data), count);
          position += count;
          return count;
        },
    .tell = [](void* self) { return MemoryFile::of(self).position; }};

/// Where a tensor has its frames and its channels. All other axes have size 1.
struct Layout {
  std::int64_t frames;
  std::int64_t channels;
  bool interleaved;

  std::int64_t position(std::int64_t frame, std::int64_t channel) const {
    return interleaved ? (frame * channels) + channel : (channel * frames) + frame;
  }
};

std::optional<Layout> layout_of(std::span<const std::int64_t> shape, std::size_t time_axis) {
  Layout layout{shape[time_axis], 1, true};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis == time_axis || shape[axis] == 1) continue;
    if (layout.channels > 1 || shape[axis] == 0 || shape[axis] > kMostChannels) return std::nullopt;
    layout.channels = shape[axis];
    layout.interleaved = axis > time_axis;
  }
  return layout;
}

/// The last of the longest.
std::size_t longest_axis(std::span<const std::int64_t> shape) {
  return shape.rend() - std::max_element(shape.rbegin(), shape.rend()) - 1;
}

bool holds_samples(DType dtype) { return is_float(dtype) || dtype == DType::I16; }

double sample_at(const Tensor& tensor, std::int64_t position) {
  return tensor.get(position) / (is_float(tensor.dtype()) ? 1 : kFullScale);
}

std::int16_t to_pcm(double sample) {
  const double level = std::isnan(sample) ? 0 : std::nearbyint(sample * kFullScale);
  return static_cast<std::int16_t>(std::clamp(level, -kFullScale, kFullScale - 1));
}

}  // namespace

void wav::write(AtomicFile& file, const Tensor& samples, int sample_rate) {
  const std::string path = file.path().string();
  const auto layout = samples.shape().empty() || !holds_samples(samples.dtype())
                          ? std::nullopt
                          : layout_of(samples.shape(), longest_axis(samples.shape()));
  if (!layout) {
    fail("{}: {} is not audio, which is floats or i16 with an axis of frames and at most {} channels", path,
         samples.type_string(), kMostChannels);
  }
  constexpr std::int64_t kMostSamples = (std::int64_t{1} << 31) - 1024;
  if (samples.size() > kMostSamples) fail("{}: {} exceeds WAV's 4 GB", path, samples.type_string());
  std::vector<std::int16_t> pcm;
  for (std::int64_t frame = 0; frame < layout->frames; ++frame) {
    for (std::int64_t channel = 0; channel < layout->channels; ++channel)
      pcm.push_back(to_pcm(sample_at(samples, layout->position(frame, channel))));
  }
  MemoryFile memory;
  {
    SF_VIRTUAL_IO io = kMemoryIo;
    SndfileHandle sound(io, &memory, SFM_WRITE, SF_FORMAT_WAV | SF_FORMAT_PCM_16,
                        static_cast<int>(layout->channels), sample_rate);
    if (sound.error() != 0 || sound.writef(pcm.data(), layout->frames) != layout->frames)
      fail("{}: cannot write: {}", path, sound.strError());
  }
  file.write(memory.bytes);
}

std::optional<Audio> read_wav(const std::filesystem::path& path) {
  constexpr std::size_t kFormOffset = 8;
  const MappedFile file(path);
  if (file.size() < kFormOffset || !file.text().substr(kFormOffset).starts_with("WAVE")) return std::nullopt;
  SndfileHandle sound(path.string());
  if (sound.error() != 0) fail("{}: {}", path.string(), sound.strError());
  const Layout stored{sound.frames(), sound.channels(), true};
  if (stored.frames == 0) fail("{}: the file holds no sound", path.string());
  const Tensor frames(DType::F32, {stored.frames, stored.channels});
  if (sound.readf(frames.data<float>(), stored.frames) != stored.frames)
    fail("{}: the file is truncated", path.string());
  const Tensor samples(DType::F32, {stored.channels, stored.frames});
  for (std::int64_t i = 0; i < samples.size(); ++i)
    samples.data<float>()[i] = frames.data<float>()[stored.position(i % stored.frames, i / stored.frames)];
  return Audio{samples, sound.samplerate()};
}

Tensor fit_audio(const Audio& audio, const Parameter& input) {
  const Layout given{audio.samples.shape().at(1), audio.samples.shape()[0], false};
  // Of several variable axes, the last is time and the others are a batch of one.
  std::vector<std::int64_t> shape;
  std::optional<std::size_t> variable_axis;
  for (const Dimension& size : input.shape) {
    if (!size.formula.empty()) variable_axis = shape.size();
    shape.push_back(size.formula.empty() ? size.typical : 1);
  }
  std::optional<Layout> layout;
  if (!shape.empty() && holds_samples(input.dtype)) {
    const std::size_t longest = longest_axis(shape);
    const std::size_t time_axis = shape[longest] > kMostChannels ? longest : variable_axis.value_or(longest);
    const bool is_fixed = input.shape[time_axis].formula.empty();
    if (is_fixed && shape[time_axis] != given.frames)
      fail("the sound has {} frames, but {} takes {}", given.frames, input.name, shape[time_axis]);
    shape[time_axis] = given.frames;
    layout = layout_of(shape, time_axis);
  }
  if (!layout) fail("{} does not take sound: that needs floats or i16, and an axis of frames", input.name);
  if (layout->channels != 1 && given.channels != 1 && given.channels != layout->channels)
    fail("the sound has {} channels, but {} takes {}", given.channels, input.name, layout->channels);

  const Tensor tensor(input.dtype, shape);
  for (std::int64_t frame = 0; frame < given.frames; ++frame) {
    const auto sample = [&](std::int64_t channel) {
      return audio.samples.get(given.position(frame, channel));
    };
    double mean = 0;
    for (std::int64_t channel = 0; channel < given.channels; ++channel)
      mean += sample(channel) / given.channels;
    for (std::int64_t channel = 0; channel < layout->channels; ++channel) {
      const double value = layout->channels == given.channels ? sample(channel) : mean;
      tensor.set(layout->position(frame, channel), is_float(input.dtype) ? value : to_pcm(value));
    }
  }
  return tensor;
}

}  // namespace tidemill
