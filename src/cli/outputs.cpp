#include "outputs.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "iree_results.h"
#include "progress_line.h"
#include "tensor_text.h"
#include "terminal.h"

namespace tidemill::cli {
namespace {

namespace fs = std::filesystem;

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

/// The likeliest labels, with their probabilities.
std::string ranking_text(const Tensor& probabilities, const std::vector<std::string>& labels) {
  constexpr std::size_t kRanked = 5;
  std::vector<std::pair<double, std::int64_t>> ranking;
  for (std::int64_t i = 0; i < probabilities.size(); ++i) {
    if (!std::isnan(probabilities.get(i))) ranking.emplace_back(-probabilities.get(i), i);
  }
  std::ranges::sort(ranking);
  ranking.resize(std::min(ranking.size(), kRanked));
  std::string text;
  for (const auto& [negated, i] : ranking)
    text += fmt::format("{}{} {:.4g}", text.empty() ? "" : "; ", labels[i], -negated);
  return text;
}

std::string result_text(const NamedTensor& output, const Summary& summary,
                        const std::optional<Classifier>& classifier) {
  const auto& [name, tensor] = output;
  if (classifier && name == classifier->best) return classifier->labels.at(tensor.get_integer(0));
  if (classifier && name == classifier->probabilities) return ranking_text(tensor, classifier->labels);
  return tensor.type_string() + " " + summary_text(tensor, summary);
}

void warn_of_clipping(const NamedTensor& sound, int threads) {
  const Summary summary = summarize(sound.tensor, threads);
  const double peak = std::max(-summary.min, summary.max);
  if (is_float(sound.tensor.dtype()) && peak > 1)
    remark("warning: {} reaches {:.3g}, and is clipped at the full scale of 1", sound.name, peak);
}

}  // namespace

Outputs::Outputs(const Options& options, const Signature& signature, std::optional<int> sample_rate,
                 const Sources& sources)
    : options_(options), sample_rate_(sample_rate) {
  if (!options.outputs_file.empty()) add_file(options.outputs_file, FileFormat::Safetensors, sources);
  require_output_count(options.outputs.size(), signature);
  for (std::size_t i = 0; i < options.outputs.size(); ++i) {
    const std::string& text = options.outputs[i];
    if (text == "-") {
      printed_.push_back(i);
    } else if (text.starts_with('+')) {
      file_to_append_to(text.substr(1), sources).outputs.push_back(i);
    } else if (!text.empty()) {
      File& file = add_file(text.substr(text.starts_with('@') ? 1 : 0), format_for(text), sources);
      file.outputs.push_back(i);
      if (file.format != FileFormat::Png && file.format != FileFormat::Jpeg) continue;
      if (i < signature.results.size()) file.colors = signature.results[i].colors;
      if (file.colors == Colors::None)
        throw UsageError(paths_[&file - files_.data()].string() +
                         ": the model says that this output is no image");
    }
  }
}

Outputs::File& Outputs::add_file(const fs::path& path, FileFormat format, const Sources& sources) {
  if (path.empty()) throw UsageError("--output needs a file's name after @ or +");
  require_unused(path, sources, paths_);
  paths_.push_back(path);
  if (format == FileFormat::Wav && !sample_rate_)
    throw UsageError(path.string() + ": a program does not say its sample rate, so give --sample-rate");
  return files_.emplace_back(File{format, TensorWriter(path, format, sample_rate_.value_or(0))});
}

Outputs::File& Outputs::file_to_append_to(const fs::path& path, const Sources& sources) {
  const FileFormat format = format_for(path);
  if (format != FileFormat::Npy && format != FileFormat::Raw)
    throw UsageError(path.string() + ": only npy and raw files can be appended to");
  const auto known =
      std::ranges::find_if(paths_, [&](const fs::path& other) { return is_same_file(path, other); });
  if (known != paths_.end()) return files_[known - paths_.begin()];
  File& file = add_file(path, format, sources);
  std::error_code absent;
  const auto bytes = static_cast<std::int64_t>(fs::file_size(path, absent));
  if (!absent && bytes > 0) {
    file.kept = format == FileFormat::Npy
                    ? read_tensors(path)
                    : std::vector<NamedTensor>{{"", read_raw_tensor(path, DType::U8, {bytes})}};
  }
  return file;
}

void Outputs::deliver(std::span<const NamedTensor> outputs) {
  while_showing("writing", [&] {
    for (File& file : files_) {
      std::vector<NamedTensor> contents = file.kept;
      for (const std::size_t i : file.outputs) contents.push_back(outputs[i]);
      if (file.colors != Colors::None) contents[0].tensor = to_pixels(contents[0].tensor, file.colors);
      file.writer.write(contents.empty() ? outputs : contents);
    }
    for (File& file : files_) file.writer.commit();
  });
  for (const File& file : files_) {
    if (file.format == FileFormat::Wav)
      warn_of_clipping(outputs[file.outputs.front()], options_.compile.threads);
  }
  for (const std::size_t i : printed_) {
    const auto& [name, tensor] = outputs[i];
    if (options_.like_iree) {
      report("hal.buffer_view\n{}", iree_text(tensor, options_.printed_elements));
    } else {
      report("{}: {} {}", name, tensor.type_string(), format_values(tensor, options_.printed_elements));
    }
  }
}

FileFormat format_for(const fs::path& path) {
  std::string ending = path.extension().string();
  std::ranges::transform(ending, ending.begin(), [](unsigned char c) { return std::tolower(c); });
  if (ending == ".npy") return FileFormat::Npy;
  if (ending == ".png") return FileFormat::Png;
  if (ending == ".jpg" || ending == ".jpeg") return FileFormat::Jpeg;
  if (ending == ".wav") return FileFormat::Wav;
  return ending == ".safetensors" ? FileFormat::Safetensors : FileFormat::Raw;
}

void require_unused(const fs::path& path, const Sources& sources, const std::vector<fs::path>& written) {
  const auto is_it = [&](const fs::path& other) { return !other.empty() && is_same_file(path, other); };
  if (std::ranges::any_of(sources, is_it))
    throw UsageError(path.string() + ": an output cannot replace a file that is read");
  if (std::ranges::any_of(written, is_it))
    throw UsageError(path.string() + ": two outputs cannot share a file");
}

void describe_outputs(std::span<const NamedTensor> outputs, const Signature& signature, bool summarize_all,
                      int threads) {
  for (const auto& [name, tensor] : outputs) {
    const Summary summary = summarize(tensor, threads);
    if (summarize_all) report("{}: {}", name, result_text({name, tensor}, summary, signature.classifier));
    if (summary.nans + summary.infinities == 0) continue;
    remark("warning: {} holds {} NaN and {} infinite values, of {}", name, summary.nans, summary.infinities,
           summary.nans + summary.infinities + summary.finite);
  }
}

}  // namespace tidemill::cli
