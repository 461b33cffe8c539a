#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "frontend/program.h"
#include "runtime/executable.h"
#include "tidemill/function.h"

namespace tidemill {

struct Function::State {
  State(std::string name, frontend::Lowered lowered);

  /// Compiles if need be. The caller holds `mutex`.
  runtime::Executable& executable();
  /// The same, with its weights.
  runtime::Executable& loaded_executable();

  const std::string name;
  const frontend::Lowered lowered;
  const Signature signature;

  std::mutex mutex;
  CompileOptions options;
  /// For the types that `weights` are stored in.
  std::unique_ptr<runtime::Executable> compiled;
  std::optional<std::vector<Tensor>> weights;
  /// Handing the weights over may repack them, so it waits for a call.
  bool weights_are_loaded = false;
};

}  // namespace tidemill
