#include "options.h"

#include <CLI/CLI.hpp>
#include <map>

#include "commands.h"
#include "iree_flags.h"
#include "terminal.h"

namespace tidemill::cli {
namespace {

/// Takes one value each time, so that it cannot swallow MODEL.
CLI::Option* add_repeated(CLI::App& app, const char* name, std::vector<std::string>& values, const char* form,
                          const char* help) {
  return app.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

/// IREE's names may go on with an address, as in local-task://0.
void choose_device(const std::string& device, CompileOptions& options) {
  const std::string driver = device.substr(0, device.find(':'));
  if (driver == "local-sync") options.threads = 1;
  const bool is_local =
      driver == "cpu" || driver == "local" || driver == "local-task" || driver == "local-sync";
  try {
    options.gpu = gpu_named(is_local ? "cpu" : device);
  } catch (const Error& error) {
    throw CLI::ValidationError("--device", error.what());
  }
}

const std::map<std::string, Precision> kPrecisions{{"wide", Precision::Wide},
                                                   {"exact", Precision::Exact},
                                                   {"default", Precision::Default},
                                                   {"fast", Precision::Fast}};

CLI::App& add_command(CLI::App& app, Options& options, const char* name, const char* help,
                      Status (*function)(const Options&)) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&options, function] { options.command = function; });
  command.add_option("MODEL", options.model, "Torch-MLIR text, Core ML MIL text or an .mlmodelc folder")
      ->required()
      ->type_name("");
  command
      .add_option("--threads", options.compile.threads, "Default: every processor that the process may use")
      ->type_name("N")
      ->take_last()
      ->check(CLI::Range(1, 1024).description(""));
  command.add_option("--device", "cpu, cuda or cuda:N, or IREE's local-task or local-sync")
      ->type_name("D")
      ->take_all()
      ->each([&](const std::string& device) { choose_device(device, options.compile); });
  command
      .add_option_function<std::string>(
          "--precision", [&](const std::string& word) { options.compile.precision = kPrecisions.at(word); },
          "How narrow floats are rounded and products are summed")
      ->type_name("P")
      ->check(CLI::IsMember(kPrecisions));
  command.add_flag("--strict", options.load.strict, "Refuse a program that needs a repair");
  command.add_flag_callback(
      "--no-cache", [&] { options.compile.cache = false; }, "Neither read nor write the kernel cache");
  return command;
}

void add_function(CLI::App& command, Options& options) {
  command.add_option("--function", options.function, "Which function, if there are several")
      ->type_name("NAME")
      ->take_last();
}

void add_weights(CLI::App& command, Options& options) {
  add_repeated(command, "--weights", options.weights, "[SCOPE=]FILE",
               "A safetensors, irpa or GGUF file, an index or folder of shards, or a weight.bin");
}

void add_json(CLI::App& command, Options& options) { command.add_flag("--json", options.json, "Print JSON"); }

/// Those that tidemill has no other spelling for. The rest are in iree_flags.cpp.
void add_iree_flags(CLI::App& command, Options& options) {
  const auto add = [&](const std::string& name, auto& value) {
    return command.add_option(name, value)->take_last()->group("");
  };
  add_repeated(command, "--expected_output", options.expected_outputs, "", "")->group("");
  for (auto& [dtype, threshold] : options.thresholds.absolute)
    add(fmt::format("--expected_{}_threshold", name_of(dtype)), threshold);
  add("--expected_rtol", options.thresholds.relative);
  add("--equality_mode", options.thresholds.mode)->check(CLI::IsMember({"approximate", "exact"}));
  add("--output_max_element_count", options.printed_elements)->check(CLI::NonNegativeNumber);
}

void add_arguments(CLI::App& command, Options& options) {
  add_function(command, options);
  add_weights(command, options);
  auto* inputs = command.add_option("--inputs", options.inputs_file, "A safetensors file of named inputs")
                     ->type_name("FILE");
  add_repeated(command, "--input", options.inputs, "[NAME=]VALUE",
               "One input: @x.npy, @x.wav, 2x2xf32=@x.bin, '2x2xi32=1 2 3 4' or 3.5")
      ->excludes(inputs);
  command.add_flag("--random", options.random, "Make up the weights and inputs that are not given");
}

void add_call(CLI::App& command, Options& options) {
  add_arguments(command, options);
  auto* outputs = command.add_option("--outputs", options.outputs_file, "A safetensors file for all results")
                      ->type_name("FILE");
  add_repeated(command, "--output", options.outputs, "FILE",
               "One result: x.npy, x.safetensors, x.wav, raw bytes, - to print, '' to drop")
      ->excludes(outputs);
  command.add_option("--sample-rate", options.sample_rate, "Of the WAV files that are read and written")
      ->type_name("HZ")
      ->check(CLI::Range(1, 1000000).description(""));
  auto* expect =
      command.add_option("--expect", options.expect_file, "Compare the results with those in a file")
          ->type_name("FILE");
  command.add_option("--min-snr", options.min_snr_db, "The signal-to-noise ratio that --expect demands")
      ->type_name("DB")
      ->needs(expect);
  add_iree_flags(command, options);
}

void add_run(CLI::App& app, Options& options) {
  CLI::App& run = add_command(app, options, "run", "Call a function", run_command);
  add_call(run, options);
  run.add_flag("--find-nan", options.find_nan, "Name the first op that makes a NaN or an infinity");
  add_repeated(run, "--dump", options.dumps, "VALUE[=FILE]", "Save a value, by its name in the source");
  run.add_flag("--trace", options.trace, "Show what the program's own trace ops name");
}

void add_bench(CLI::App& app, Options& options) {
  CLI::App& bench = add_command(app, options, "bench", "Time compilation and calls", bench_command);
  add_call(bench, options);
  bench
      .add_option("--repeat", options.repeat,
                  "Calls after the first. Default: at least 3, and a second's worth")
      ->type_name("N")
      ->check(CLI::Range(1, 1000000).description(""));
  bench.add_flag("--profile", options.profile, "Time each kernel");
  bench.add_option("--perfetto", options.perfetto_file, "Write a trace of one call's kernels")
      ->type_name("FILE");
  add_json(bench, options);
}

void add_compare(CLI::App& app, Options& options) {
  CLI::App& compare =
      add_command(app, options, "compare", "Run two ways, and show where they part", compare_command);
  add_arguments(compare, options);
  const auto choose = [&](const std::string& word) {
    if (word != "reference") options.against = kPrecisions.at(word);
  };
  compare.add_option_function<std::string>("--against", choose, "Default: the slow reference evaluator")
      ->type_name("WAY")
      ->check(CLI::IsMember({"reference", "wide", "exact", "default", "fast"}));
  compare.add_option("--min-snr", options.min_snr_db, "The signal-to-noise ratio that results must reach")
      ->type_name("DB");
}

void add_inspect(CLI::App& app, Options& options) {
  CLI::App& inspect =
      add_command(app, options, "inspect", "Show signatures, weights, ops and costs", inspect_command);
  add_function(inspect, options);
  CLI::App& view = *inspect.add_option_group("Views", "At most one of these")->require_option(0, 1);
  add_json(view, options);
  view.add_option("--graph", options.graph_stage, "Print the core graph: lowered, final or after a pass")
      ->type_name("STAGE");
  view.add_flag("--kernels", options.lists_kernels, "List the kernels");
  auto* kernel = view.add_option("--kernel", options.kernel, "Print a kernel's LLVM IR")->type_name("N");
  inspect.add_flag("--assembly", options.assembly, "Print that kernel's assembly instead")->needs(kernel);
}

/// Last first, as CLI11 wants them. It would give `--option=` the next word, and not an empty value.
std::vector<std::string> reversed(const std::vector<std::string>& given) {
  std::vector<std::string> words;
  for (std::size_t i = given.size(); i-- > 0;) {
    std::string_view word = given[i];
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      words.emplace_back();
      word.remove_suffix(1);
    }
    words.emplace_back(word);
  }
  return words;
}

}  // namespace

std::variant<Options, Status> parse_options(int argc, const char* const* argv) {
  Options options;
  CLI::App app("Runs Torch-MLIR and Core ML programs as they are.", "tidemill");
  app.set_version_flag("--version", "tidemill " + std::string(version()));
  app.footer("A command line of iree-run-module's works too, with the program's source as --module=FILE.");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(44);

  add_run(app, options);
  add_bench(app, options);
  add_compare(app, options);
  add_inspect(app, options);
  add_weights(
      add_command(app, options, "check", "List every problem with a model and its weights", check_command),
      options);

  const std::vector<std::string> words = expand_flag_files({argv + 1, argv + argc});
  options.like_iree = names_a_module(words);
  try {
    app.parse(reversed(options.like_iree ? translate_iree_flags(words) : words));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Status::Success;
  } catch (const CLI::ParseError& error) {
    remark("{}\nRun with --help for more information.", error.what());
    return Status::WrongUsage;
  }
  if (options.command != nullptr) return options;
  remark("{}", app.help());
  return Status::WrongUsage;
}

}  // namespace tidemill::cli
