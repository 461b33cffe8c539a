#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "options.h"

namespace tidemill::cli {

/// The files that a command reads, which no output may replace.
using Sources = std::vector<std::filesystem::path>;

/// Reads the values of --input or --expected_output, which have the forms that iree-run-module takes.
class ValueReader {
 public:
  /// `noun` is what the parameters are called.
  ValueReader(const Options& options, const std::vector<Parameter>& parameters, std::string_view noun,
              Sources& sources);

  /// The value goes to the parameter that it names, or else to the first that has none.
  void read(std::string_view text);
  /// Gives the next parameter an empty tensor.
  void skip() { values_.push_back({next_parameter().name, Tensor()}); }

  const std::vector<NamedTensor>& values() const { return values_; }
  /// That of --sample-rate, or else of the sound that was read.
  std::optional<int> sample_rate() const { return sample_rate_; }

 private:
  const Parameter& next_parameter() const;
  void add(const Parameter& parameter, const Tensor& tensor);
  Tensor read_value(std::string_view text, const Parameter& parameter);
  std::size_t& cursor(std::string_view reference);
  Tensor read_file(std::string_view reference, const Parameter& parameter);
  Tensor read_sound(const Audio& audio, const Parameter& parameter);

  const std::vector<Parameter>& parameters_;
  std::string_view noun_;
  Sources& sources_;
  bool ignores_signs_;
  std::optional<int> sample_rate_;
  /// By path: the next array of an npy file, or the next byte of a raw one.
  std::map<std::string, std::size_t> cursors_;
  std::vector<NamedTensor> values_;
};

}  // namespace tidemill::cli
