#pragma once

#include "runtime/cuda/runner.h"

/// A library takes plain matrices, where a step has fused expressions. Generated loops go between the two.
namespace tidemill::runtime::cuda {

/// The 16-bit type that holds all of a product's matrices exactly, or else f32.
DType common_type(const ir::Node& product);

/// The kernel with its rows and columns exchanged.
schedule::Kernel transposed(schedule::Kernel kernel);

/// Where a batch of matrices lies, for any sizes.
struct Placement {
  int buffer;
  DType dtype;
  ir::Expr rows, columns, start, batch_stride, row_stride;

  /// Nothing unless the offset steps evenly, and rows that tensor cores will use start on 16 bytes.
  static std::optional<Placement> of(const schedule::Kernel& kernel, int slot, DType dtype,
                                     const ir::Expr& offset);
  /// In a temporary, with rows padded to 16 bytes.
  static Placement padded(const schedule::Nest& nest, DType dtype, int temporary);

  ir::Expr offset(const ir::Expr& batch) const;
  Matrix in(const Call& call) const;
};

/// An operand: where it lies if that will do, and otherwise computed into a temporary.
class StagedOperand {
 public:
  enum class Need : std::uint8_t { AnyLoad, Matrix };

  StagedOperand(KernelLibrary& library, const schedule::Kernel& kernel, bool transpose, const ir::Expr& batch,
                DType dtype, Need need, int temporary);

  std::size_t temporary_bytes(const Call& call) const { return call.size(bytes_); }
  void stage(Call& call);
  /// It only loads.
  const schedule::Kernel& reader() const { return reader_; }
  /// For Need::Matrix.
  const Placement& placement() const { return *placement_; }

 private:
  schedule::Kernel reader_;
  std::optional<Placement> placement_;
  ir::Expr bytes_;
  std::optional<LoopRunner> writer_;
};

/// What is left of an epilogue when a library has computed one of its terms, as a `dtype`. If nothing is, the
/// library writes straight to the step's output.
class StagedEpilogue {
 public:
  StagedEpilogue(KernelLibrary& library, const schedule::Kernel& epilogue, int term, const ir::Expr& batch,
                 DType dtype, int temporary);

  std::size_t temporary_bytes(const Call& call) const { return call.size(bytes_); }
  const Placement& placement() const { return placement_; }
  void finish(Call& call);

 private:
  Placement placement_;
  ir::Expr bytes_;
  std::optional<LoopRunner> rest_;
};

int sums_term(const schedule::Nest& epilogue);
/// The one term that reads this one, or -1.
int only_user(const schedule::Nest& nest, int term);
/// The term that is `term` as a `dtype`, if the epilogue reads it in no other way.
std::optional<int> as_type(const schedule::Nest& nest, int term, DType dtype);

}  // namespace tidemill::runtime::cuda
