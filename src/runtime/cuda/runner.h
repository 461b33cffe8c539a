#pragma once

#include "codegen/cuda/loop_kernel.h"
#include "runtime/cuda/blas.h"
#include "runtime/cuda/dnn.h"
#include "runtime/cuda/kernel_library.h"
#include "runtime/reused_memory.h"
#include "schedule/schedule.h"

namespace tidemill::runtime::cuda {

using codegen::cuda::Role;

/// Among a kernel's buffers, this stands for one of the temporaries of its step.
constexpr int temporary(int number) { return -1 - number; }

/// What a step needs from the call that it is part of.
struct Call {
  std::int64_t size(const ir::Expr& expr) const { return expr.evaluate(symbols); }
  Address address(int buffer) const { return buffer >= 0 ? buffers[buffer] : temporaries[-1 - buffer]; }
  /// Finds room for the step's temporaries, in place of the last step's.
  void reserve(std::initializer_list<std::size_t> bytes);

  std::span<const Address> buffers;
  std::span<const std::int64_t> symbols;
  const Stream& stream;
  GrowingBlock& workspace;
  Blas& blas;
  Dnn& dnn;
  Address failure;
  /// For a Check step.
  std::int64_t rank = 0;
  std::int64_t limit = 0;
  std::array<Address, 5> temporaries{};
};

/// A generated kernel. It can be launched once its library is built.
class Launcher {
 public:
  /// Any parameter of a kernel.
  union Argument {
    // NOLINTBEGIN(google-explicit-constructor)
    Argument(std::int64_t number) : number(number) {}
    Argument(Address address) : address(address) {}
    // NOLINTEND(google-explicit-constructor)
    std::int64_t number;
    Address address;
  };

  Launcher(KernelLibrary& library, Work work, const std::string& variant, KernelLibrary::Emit emit)
      : work_(std::move(work)),
        symbols_(work_.symbols()),
        function_(library.request(work_, variant, std::move(emit))) {}

  const Work& work() const { return work_; }
  /// `own` follows the buffers and the symbols. With no blocks it does nothing.
  void operator()(const Call& call, std::int64_t blocks, std::initializer_list<Argument> own = {}) const;

 private:
  Work work_;
  std::vector<int> symbols_;
  const Handle* function_;
};

/// Puts one step of a schedule on the call's stream.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void run(Call& call) = 0;
};

/// A kernel with a store, over a batch of matrices.
class LoopRunner : public Runner {
 public:
  LoopRunner(KernelLibrary& library, const Work& work, bool transposes, Role role = Role::Plain);
  void run(Call& call) override;

 private:
  codegen::cuda::LoopForm form_;
  Launcher launch_;
};

/// What the runners are made for.
struct Setting {
  const schedule::Schedule& schedule;
  Precision precision;
  KernelLibrary& library;
};

std::unique_ptr<Runner> make_runner(const schedule::LoopStep& loop, const schedule::Step& step,
                                    const Setting& setting);
std::unique_ptr<Runner> make_runner(const schedule::ProductStep& product, const schedule::Step& step,
                                    const Setting& setting);
std::unique_ptr<Runner> make_runner(const schedule::AttentionStep& attention, const schedule::Step& step,
                                    const Setting& setting);
std::unique_ptr<Runner> make_runner(const schedule::RowStep& rows, const schedule::Step& step,
                                    const Setting& setting);
/// Null: the back end takes these steps itself.
inline std::unique_ptr<Runner> make_runner(const schedule::ControlStep&, const schedule::Step&,
                                           const Setting&) {
  return nullptr;
}

/// Other attention must be written as products before it is scheduled.
bool has_attention_kernel(const ir::Node& attention);

}  // namespace tidemill::runtime::cuda
