#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/specializations.h"
#include "frontend/program.h"
#include "runtime/executable.h"
#include "tidemill/function.h"

namespace tidemill {

struct Function::State {
  /// Lowers the same function for just the types and shapes of these inputs.
  using LowerFor = std::function<frontend::Lowered(std::span<const Tensor>)>;

  State(std::string name, frontend::Lowered lowered, LowerFor lower_for = {});

  bool is_per_call() const { return !signature.why_per_call.empty(); }
  std::unique_ptr<State> specialize(std::span<const Tensor> inputs) const;
  int bind(const Weights::Store& store, Missing missing);

  /// Compiles if need be. The caller holds `mutex`.
  runtime::Executable& executable();
  /// The same, with its weights.
  runtime::Executable& loaded_executable();

  const std::string name;
  const frontend::Lowered lowered;
  const Signature signature;
  /// Only a function that is_per_call() has it, since it keeps the whole program alive.
  const LowerFor lower_for;
  Specializations specializations;

  std::mutex mutex;
  CompileOptions options;
  /// For the types that `weights` are stored in.
  std::unique_ptr<runtime::Executable> compiled;
  std::optional<std::vector<Tensor>> weights;
  /// Handing the weights over may repack them, so it waits for a call.
  bool weights_are_loaded = false;
};

}  // namespace tidemill
