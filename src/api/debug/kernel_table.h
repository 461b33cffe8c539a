#pragma once

#include <span>
#include <vector>

#include "runtime/executable.h"
#include "tidemill/debugger.h"

namespace tidemill::debug {

/// An executable's steps, in terms of the source.
class KernelTable {
 public:
  explicit KernelTable(const runtime::Executable& executable);

  const std::vector<KernelInfo>& kernels() const { return kernels_; }
  /// Without its times. Nothing for a step that is no kernel, or that runs only in the first call.
  std::optional<Launch> launch(std::size_t step, std::span<const std::int64_t> symbols) const;
  std::string listing(int kernel, Listing form) const;

 private:
  Launch measure(std::size_t step, std::span<const std::int64_t> symbols) const;

  const runtime::Executable& executable_;
  const ir::Graph& graph_;
  const schedule::Schedule& schedule_;
  /// By node.
  std::vector<bool> stored_;
  /// By step, or -1.
  std::vector<int> kernel_of_;
  std::vector<KernelInfo> kernels_;
};

}  // namespace tidemill::debug
