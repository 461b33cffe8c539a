#include "expectation.h"

#include <algorithm>

#include "terminal.h"

namespace tidemill::cli {

double required_snr_db(const Options& options, const Signature& signature) {
  if (options.min_snr_db) return *options.min_snr_db;
  const bool is_fast = options.compile.precision == Precision::Fast || options.against == Precision::Fast;
  // Two correct runs of a deep model differ by some tens of roundings in its least precise type.
  switch (signature.narrowest_float) {
    case DType::F64: return 160;
    case DType::F32: return is_fast ? 50 : 80;
    case DType::F16: return 40;
    case DType::BF16: return 25;
    default: return 10;
  }
}

Expectation::Expectation(const Options& options, const Signature& signature, Sources& sources)
    : options_(options), min_snr_db_(required_snr_db(options, signature)) {
  if (options.expect_file.empty()) return;
  expected_ = read_tensors(sources.emplace_back(options.expect_file));
  if (expected_.empty()) throw Error(options.expect_file + ": there are no tensors to compare with");
  for (std::size_t i = 0; i < expected_.size(); ++i) {
    std::string& name = expected_[i].name;
    if (name.empty())
      name = i < signature.results.size() ? signature.results[i].name : fmt::format("number {}", i);
    const auto input = std::ranges::find(signature.inputs, name, &Parameter::name);
    if (input != signature.inputs.end() && input->overwritten) continue;
    if (std::ranges::count(signature.results, name, &Parameter::name) == 0) {
      throw Error(fmt::format("{}: the function has no result {}", options.expect_file, name));
    }
  }
}

bool Expectation::is_met_by(std::span<const NamedTensor> outputs) const {
  if (expected_.empty()) return true;
  bool met = true;
  for (const NamedTensor& output : outputs) {
    const auto expected = std::ranges::find(expected_, output.name, &NamedTensor::name);
    if (expected == expected_.end()) {
      remark("note: {} is not in {}, so it was not compared", output.name, options_.expect_file);
    } else if (!judge(output, expected->tensor)) {
      met = false;
    }
  }
  return met;
}

bool Expectation::judge(const NamedTensor& output, const Tensor& expected) const {
  const auto conclude = [&](bool passed, const std::string& reason) {
    write_line(options_.json ? stderr : stdout,
               fmt::format("{}: {}: {}", output.name, passed ? "ok" : "FAILED", reason));
    return passed;
  };
  const Tensor& got = output.tensor;
  if (got.shape() != expected.shape() || is_complex(got.dtype()) != is_complex(expected.dtype())) {
    return conclude(false,
                    fmt::format("it is {}, but {} was expected", got.type_string(), expected.type_string()));
  }
  const Difference difference = compare(got, expected, options_.compile.threads);
  if (difference.mismatches == 0) return conclude(true, "identical");
  const std::string largest = fmt::format("largest error {:.3g} at element {}", difference.largest_error,
                                          difference.largest_error_at);
  if (!is_float(got.dtype()) && !is_complex(got.dtype())) {
    return conclude(false,
                    fmt::format("{} of {} elements differ, {}", difference.mismatches, got.size(), largest));
  }
  return conclude(difference.snr_db() >= min_snr_db_,
                  fmt::format("{}, signal-to-noise ratio {:.1f} dB ({:g} required)", largest,
                              difference.snr_db(), min_snr_db_));
}

}  // namespace tidemill::cli
