#include "api/specializations.h"

#include <algorithm>

#include "api/function_state.h"
#include "support/error.h"

namespace tidemill {
namespace {

/// Each may hold an arena and packed weights. One that was dropped finds its kernels in the cache.
constexpr std::size_t kMostKept = 8;

}  // namespace

std::shared_ptr<const Function> Specializations::for_call(const Function& function,
                                                          std::span<const Tensor> inputs) {
  const std::vector<Parameter>& parameters = function.signature().inputs;
  if (inputs.size() < parameters.size())
    fail("{} takes {} inputs, but was given {}", function.name(), parameters.size(), inputs.size());
  std::string types;
  for (const Tensor& input : inputs) types += input.type_string();

  Specializations& self = function.state_->specializations;
  const std::scoped_lock lock(self.mutex_);
  const auto found = std::ranges::find(self.kept_, types, &decltype(kept_)::value_type::first);
  if (found != self.kept_.end()) {
    self.kept_.splice(self.kept_.begin(), self.kept_, found);
    return found->second;
  }
  const auto made = std::make_shared<Function>(Function(function.state_->specialize(inputs)));
  made->state_->options = self.options_;
  made->state_->bind(self.weights_, self.missing_);
  self.kept_.emplace_front(std::move(types), made);
  if (self.kept_.size() > kMostKept) self.kept_.pop_back();
  return made;
}

std::shared_ptr<const Function> Specializations::for_call(const Function& function,
                                                          std::span<const View> inputs) {
  std::vector<Tensor> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), &View::elements);
  return for_call(function, types);
}

void Specializations::set_weights(const Weights::Store& weights, Missing missing) {
  const std::scoped_lock lock(mutex_);
  weights_ = weights;
  missing_ = missing;
  kept_.clear();
}

void Specializations::set_options(const CompileOptions& options) {
  const std::scoped_lock lock(mutex_);
  options_ = options;
  kept_.clear();
}

}  // namespace tidemill
