#include "job.h"

#include <fmt/ranges.h>

#include "progress_line.h"
#include "terminal.h"

namespace tidemill::cli {

Function open_function(const Options& options, Sources& sources) {
  return while_showing("reading", [&] {
    const Model model(options.model, options.load);
    const std::vector<std::string> names = model.function_names();
    sources = model.files();
    if (options.function.empty() && model.default_function().empty()) {
      throw UsageError(
          fmt::format("{}: choose a function with --function: {}", options.model, fmt::join(names, ", ")));
    }
    return model.function(options.function);
  });
}

Job::Job(const Options& options)
    : options_(options),
      function_(load()),
      inputs_(bind()),
      expectation_(options, function_.signature(), sources_),
      expected_outputs_(options, function_.signature(), sources_),
      outputs_(options, function_.signature(), sample_rate_, sources_) {
  const Stopwatch stopwatch;
  while_showing("compiling", [&] { function_.compile(options.compile); });
  compile_seconds_ += stopwatch.seconds();
}

Function Job::load() {
  const Stopwatch stopwatch;
  Function function = open_function(options_, sources_);
  if (!function.signature().why_per_call.empty())
    function = function.specialize(read_inputs(options_, function.signature(), sources_).tensors);
  compile_seconds_ += stopwatch.seconds();
  for (const std::string& repair : function.repairs()) remark("{}", repair);

  for (const WeightInfo& weight : function.signature().weights) {
    if (weight.file != sources_.back()) sources_.push_back(weight.file);
  }
  return function;
}

std::vector<Tensor> Job::bind() {
  const Signature& signature = function_.signature();
  const Weights weights = read_weights(options_, sources_);
  const Inputs read = read_inputs(options_, signature, sources_);
  const std::vector<NamedTensor>& given = read.tensors;
  sample_rate_ = read.sample_rate;
  for (const std::string& line : weights.review(signature.weights)) remark("{}", line);

  const Missing missing = options_.random ? Missing::Random : Missing::Refuse;
  int random_weights = 0;
  std::vector<Tensor> inputs;
  std::vector<std::string> problems;
  const auto attempt = [&](const char* activity, auto work) {
    try {
      while_showing(activity, work);
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  };
  attempt("preparing weights", [&] { random_weights = function_.bind(weights, missing); });
  attempt("preparing inputs", [&] { inputs = function_.arrange_inputs(given, missing); });
  const auto absent = std::ranges::count_if(signature.inputs, [&](const Parameter& input) {
    return !input.is_optional() && std::ranges::count(given, input.name, &NamedTensor::name) == 0;
  });
  const bool gave_too_little = weights.empty() && absent > 0;
  if (!problems.empty() && !options_.random && gave_too_little) {
    problems.emplace_back(
        "note: give them with --weights and --input or --inputs, or make them up with --random");
  }
  if (!problems.empty()) throw Error(fmt::to_string(fmt::join(problems, "\n")));

  std::vector<std::string> made_up;
  if (random_weights > 0) made_up.push_back(counted(random_weights, "weight"));
  if (absent > 0) made_up.push_back(counted(absent, "input"));
  if (!made_up.empty()) remark("note: using random values for {}", fmt::join(made_up, " and "));
  return inputs;
}

std::vector<Tensor> Job::call_showing_progress() const {
  ProgressLine line("running");
  return function_(inputs_, [&](double share) { line.set_share(share); });
}

Status Job::deliver(const std::vector<Tensor>& results, bool summarize_all) {
  const Signature& signature = function_.signature();
  std::vector<NamedTensor> outputs;
  outputs.reserve(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) outputs.push_back({signature.results[i].name, results[i]});
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (signature.inputs[i].overwritten) outputs.push_back({signature.inputs[i].name, inputs_[i]});
  }
  outputs_.deliver(outputs);
  describe_outputs(outputs, signature, summarize_all, options_.compile.threads);
  return expectation_.is_met_by(outputs) && expected_outputs_.are_met_by(outputs) ? Status::Success
                                                                                  : Status::Problem;
}

}  // namespace tidemill::cli
