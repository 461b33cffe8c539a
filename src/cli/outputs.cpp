#include "outputs.h"

#include <algorithm>

#include "progress_line.h"
#include "tensor_text.h"
#include "terminal.h"

namespace tidemill::cli {
namespace {

namespace fs = std::filesystem;

FileFormat format_for(const fs::path& path) {
  if (path.extension() == ".npy") return FileFormat::Npy;
  return path.extension() == ".safetensors" ? FileFormat::Safetensors : FileFormat::Raw;
}

/// Neither file need exist yet. A device such as /dev/null may be named many times.
bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::exists(a, error)) return fs::is_regular_file(a, error) && fs::equivalent(a, b, error);
  return fs::weakly_canonical(fs::absolute(a), error) == fs::weakly_canonical(fs::absolute(b), error) &&
         !error;
}

void require_output_count(std::size_t given, const Signature& signature) {
  const std::size_t results = signature.results.size();
  const auto overwritten = std::ranges::count(signature.inputs, true, &Parameter::overwritten);
  if (given == 0 || given == results || given == results + overwritten) return;
  throw UsageError(fmt::format("--output is given {}, but the function has {}{}",
                               counted(static_cast<std::int64_t>(given), "time"),
                               counted(std::ssize(signature.results), "result"),
                               overwritten > 0 ? " and " + counted(overwritten, "overwritten input") : ""));
}

std::string summary_text(const Tensor& tensor, const Summary& summary) {
  constexpr std::int64_t kShownWhole = 16;
  if (tensor.size() <= kShownWhole) return format_values(tensor, kShownWhole);
  if (summary.finite == 0) return "nothing finite";
  return fmt::format("min {:.6g}, max {:.6g}, mean {:.6g}", summary.min, summary.max,
                     summary.sum / static_cast<double>(summary.finite));
}

}  // namespace

Outputs::Outputs(const Options& options, const Signature& signature, const Sources& sources) {
  std::vector<fs::path> written;
  const auto add_file = [&](const fs::path& path, FileFormat format, std::optional<std::size_t> output) {
    if (path.empty()) throw UsageError("--output @ needs a file's name");
    const auto is_it = [&](const fs::path& other) { return !other.empty() && is_same_file(path, other); };
    if (std::ranges::any_of(sources, is_it))
      throw UsageError(path.string() + ": an output cannot replace a file that is read");
    if (std::ranges::any_of(written, is_it))
      throw UsageError(path.string() + ": two outputs cannot share a file");
    files_.push_back({TensorWriter(written.emplace_back(path), format), output});
  };
  if (!options.outputs_file.empty()) add_file(options.outputs_file, FileFormat::Safetensors, std::nullopt);
  require_output_count(options.outputs.size(), signature);
  for (std::size_t i = 0; i < options.outputs.size(); ++i) {
    const std::string& text = options.outputs[i];
    if (text == "-") {
      printed_.push_back(i);
    } else if (!text.empty()) {
      add_file(text.substr(text.starts_with('@') ? 1 : 0), format_for(text), i);
    }
  }
}

void Outputs::deliver(std::span<const NamedTensor> outputs) {
  while_showing("writing", [&] {
    for (File& file : files_) file.writer.write(file.output ? outputs.subspan(*file.output, 1) : outputs);
    for (File& file : files_) file.writer.commit();
  });
  constexpr std::int64_t kPrintedElements = 1024;
  for (const std::size_t i : printed_) {
    const auto& [name, tensor] = outputs[i];
    report("{}: {} {}", name, tensor.type_string(), format_values(tensor, kPrintedElements));
  }
}

void describe_outputs(std::span<const NamedTensor> outputs, bool summarize_all, int threads) {
  for (const auto& [name, tensor] : outputs) {
    const Summary summary = summarize(tensor, threads);
    if (summarize_all) report("{}: {} {}", name, tensor.type_string(), summary_text(tensor, summary));
    if (summary.nans + summary.infinities == 0) continue;
    remark("warning: {} holds {} NaN and {} infinite values, of {}", name, summary.nans, summary.infinities,
           summary.nans + summary.infinities + summary.finite);
  }
}

}  // namespace tidemill::cli
