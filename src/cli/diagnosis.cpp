#include "diagnosis.h"

#include <algorithm>
#include <cmath>

#include "progress_line.h"
#include "terminal.h"

namespace tidemill::cli {
namespace {

std::string range_text(const ValueRange& range) {
  const std::string extent = std::isnan(range.min) ? "with NaN"
                             : range.min > range.max
                                 ? "with no elements"
                                 : fmt::format("from {:.6g} to {:.6g}", range.min, range.max);
  return fmt::format("{}: {} {}", range.value.name, range.value.type, extent);
}

std::string file_for(std::string name) {
  if (name.starts_with('%')) name.erase(0, 1);
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == ':' || c == '#'; }, '_');
  return name + ".npy";
}

void dump(const Options& options, const Job& job) {
  std::vector<std::string> names;
  std::vector<std::filesystem::path> written = job.output_paths();
  std::vector<TensorWriter> writers;
  for (const std::string& text : options.dumps) {
    const std::size_t equals = text.find('=');
    names.push_back(text.substr(0, equals));
    const std::string path = equals == std::string::npos ? file_for(text) : text.substr(equals + 1);
    require_unused(path, job.sources(), written);
    writers.emplace_back(written.emplace_back(path), format_for(path), options.sample_rate.value_or(0));
  }
  const std::vector<Tensor> values =
      while_showing("dumping", [&] { return Debugger(job.function()).values(names, job.inputs()); });
  for (std::size_t i = 0; i < values.size(); ++i)
    writers[i].write(std::vector<NamedTensor>{{names[i], values[i]}});
  for (std::size_t i = 0; i < values.size(); ++i) {
    writers[i].commit();
    remark("note: saved {}, {}, as {}", names[i], values[i].type_string(),
           std::span(written).last(values.size())[i].string());
  }
}

void trace(const Job& job) {
  const std::vector<ValueRange> traces =
      while_showing("tracing", [&] { return Debugger(job.function()).traces(job.inputs()); });
  if (traces.empty()) remark("note: no trace op ran");
  for (const ValueRange& range : traces) report("{}: {}", range.value.place, range_text(range));
}

Status find_nan(const Job& job) {
  const auto finding =
      while_showing("looking for NaN", [&] { return Debugger(job.function()).find_nan(job.inputs()); });
  if (!finding) {
    report("no op makes a NaN or an infinity");
    return Status::Success;
  }
  const ValueRange& result = finding->result;
  report("{}: the first {}{}", result.value.place, std::isnan(result.min) ? "NaN" : "infinity",
         finding->reaches_outputs ? "" : ", though none reaches an output");
  report("  {}", range_text(result));
  for (const ValueRange& operand : finding->operands)
    report("  made from {} ({})", range_text(operand), operand.value.place);
  return Status::Problem;
}

}  // namespace

Status diagnose(const Options& options, const Job& job) {
  if (!options.dumps.empty()) dump(options, job);
  if (options.trace) trace(job);
  return options.find_nan ? find_nan(job) : Status::Success;
}

}  // namespace tidemill::cli
