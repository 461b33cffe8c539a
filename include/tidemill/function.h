#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/options.h"
#include "tidemill/signature.h"
#include "tidemill/tensor.h"
#include "tidemill/tensor_file.h"
#include "tidemill/weights.h"

namespace tidemill {

struct View;

/// What to do about a weight or an input that was not given.
enum class Missing : std::uint8_t {
  Refuse,
  /// Makes up well-scaled values, the same each time. Large tensors share memory.
  Random,
};

/// What one call takes, at the typical sizes.
struct Cost {
  double flops;
  std::size_t intermediate_bytes;
  int kernel_launches;
  int distinct_kernels;
};

/// One function of a model, for every size that it accepts. Several threads may use it at once.
class TIDEMILL_API Function {
 public:
  Function(Function&&) noexcept;
  Function& operator=(Function&&) noexcept;
  ~Function();

  const std::string& name() const;
  const Signature& signature() const;
  /// A line for each kind of defect in the program that was repaired.
  const std::vector<std::string>& repairs() const;

  /// The function for just the types and sizes of these inputs, with no weights or options yet. Calls do this
  /// by themselves where Signature::why_per_call says that they must.
  Function specialize(std::span<const NamedTensor> inputs) const;

  /// Needs no weights. Without it, the first call compiles with the default options.
  void compile(const CompileOptions& options = {});
  Cost cost() const;

  /// Takes each weight from `weights`, or else from the file that the program names. An Error lists all that
  /// are missing or do not fit. Returns how many were made up. Without it, the first call binds no `weights`.
  int bind(const Weights& weights, Missing missing = Missing::Refuse);

  /// A fresh state for a Core ML model: zeros, to be passed among the inputs of each call that continues it.
  std::vector<NamedTensor> make_state() const;

  /// Puts named inputs in the order that a call takes, with defaults for optional ones and a fresh state if
  /// there is none. An Error lists all that are missing or do not fit.
  std::vector<Tensor> arrange_inputs(std::span<const NamedTensor> given,
                                     Missing missing = Missing::Refuse) const;

  /// Returns the results, and updates overwritten inputs in place. Concurrent calls take turns.
  std::vector<Tensor> operator()(std::span<const Tensor> inputs, const Progress& progress = {}) const;

 private:
  friend class Debugger;
  friend class Model;
  friend class Specializations;
  friend TIDEMILL_API std::vector<View> call_on_gpu(const Function& function, std::span<const View> inputs,
                                                    void* stream);
  struct TIDEMILL_INTERNAL State;
  explicit Function(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace tidemill
