#pragma once

#include <optional>
#include <span>
#include <vector>

#include "inputs.h"

namespace tidemill::cli {

/// Where --outputs or --output sends a call's outputs: its results, and then its overwritten inputs.
class Outputs {
 public:
  /// Makes sure, before the work, that the files can be written and are none of the sources.
  Outputs(const Options& options, const Signature& signature, std::optional<int> sample_rate,
          const Sources& sources);

  const std::vector<std::filesystem::path>& paths() const { return paths_; }

  /// No file appears until all are whole.
  void deliver(std::span<const NamedTensor> outputs);

 private:
  struct File {
    FileFormat format;
    TensorWriter writer;
    /// What it held before, if it is appended to.
    std::vector<NamedTensor> kept;
    /// Which outputs it takes, if not all.
    std::vector<std::size_t> outputs;
    /// Those of its output, if it is an image file.
    Colors colors = Colors::None;
  };

  File& add_file(const std::filesystem::path& path, FileFormat format, const Sources& sources);
  File& file_to_append_to(const std::filesystem::path& path, const Sources& sources);

  const Options& options_;
  std::optional<int> sample_rate_;
  std::vector<File> files_;
  /// By file.
  std::vector<std::filesystem::path> paths_;
  std::vector<std::size_t> printed_;
};

/// By its ending.
FileFormat format_for(const std::filesystem::path& path);

/// Refuses a path that is one of the sources, or one of those that are written already.
void require_unused(const std::filesystem::path& path, const Sources& sources,
                    const std::vector<std::filesystem::path>& written);

/// Warns of each output that holds NaN or infinity and, if asked, reports a summary of every one.
void describe_outputs(std::span<const NamedTensor> outputs, const Signature& signature, bool summarize_all,
                      int threads);

}  // namespace tidemill::cli
