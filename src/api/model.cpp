#include "tidemill/model.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "api/function_state.h"
#include "support/error.h"

namespace tidemill {

struct Model::State {
  std::filesystem::path path;
  LoadOptions options;
  std::unique_ptr<frontend::Program> program;

  std::string default_function() const {
    const std::vector<std::string> names = program->functions();
    return names.size() == 1 ? names.front() : program->default_function();
  }

  frontend::Lowered accepted(frontend::Lowered lowered, const std::string& name) const {
    if (options.strict && !lowered.repairs.empty()) {
      fail("{}\n{}: {} needs repairs, which strict mode refuses", fmt::join(lowered.repairs, "\n"),
           path.string(), name);
    }
    return lowered;
  }

  std::string resolve(std::string name) const {
    if (name.empty()) name = default_function();
    const std::vector<std::string> names = program->functions();

    if (name.empty()) fail("{}: name one of its functions: {}", path.string(), fmt::join(names, ", "));
    if (std::ranges::count(names, name) == 0) {
      fail("{}: there is no function {}, only {}", path.string(), name, fmt::join(names, ", "));
    }
    return name;
  }
};

Model::Model(const std::filesystem::path& path, const LoadOptions& options)
    : state_(std::make_shared<State>(State{path, options, frontend::read_program(path)})) {
  if (function_names().empty()) fail("{}: the program has no function to call", path.string());
}

const std::filesystem::path& Model::path() const { return state_->path; }

std::vector<std::filesystem::path> Model::files() const {
  const std::vector<std::filesystem::path> inside = state_->program->files();
  return inside.empty() ? std::vector{path()} : inside;
}

std::string Model::format() const { return state_->program->format(); }

std::vector<std::string> Model::function_names() const { return state_->program->functions(); }

std::string Model::default_function() const { return state_->default_function(); }

std::vector<std::pair<std::string, int>> Model::op_counts(const std::string& function) const {
  return state_->program->op_counts(state_->resolve(function));
}

Function Model::function(const std::string& name) const {
  const std::string resolved = state_->resolve(name);
  frontend::Lowered lowered = state_->accepted(state_->program->lower_or_defer(resolved), resolved);
  Function::State::LowerFor lower_for;
  if (!lowered.why_per_call.empty()) {
    lower_for = [state = state_, resolved](std::span<const Tensor> inputs) {
      return state->accepted(state->program->lower_for(resolved, inputs), resolved);
    };
  }
  return Function(std::make_unique<Function::State>(resolved, std::move(lowered), std::move(lower_for)));
}

}  // namespace tidemill
