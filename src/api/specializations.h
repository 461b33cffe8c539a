#pragma once

#include <list>
#include <mutex>

#include "api/weight_store.h"
#include "tidemill/function.h"
#include "tidemill/view.h"

namespace tidemill {

/// The compilations of a function that needs one for each call's types and sizes. The latest are kept.
class Specializations {
 public:
  /// For a function whose signature says why it needs this. It has that function's weights and options.
  static std::shared_ptr<const Function> for_call(const Function& function, std::span<const Tensor> inputs);

  static std::shared_ptr<const Function> for_call(const Function& function, std::span<const View> inputs);

  void set_weights(const Weights::Store& weights, Missing missing);
  void set_options(const CompileOptions& options);

 private:
  std::mutex mutex_;
  CompileOptions options_;
  Weights::Store weights_;
  Missing missing_ = Missing::Refuse;
  /// By their inputs' types, the last used first.
  std::list<std::pair<std::string, std::shared_ptr<const Function>>> kept_;
};

}  // namespace tidemill
