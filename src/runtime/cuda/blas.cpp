// cuBLASLt's matrices are column-major, so it sees each of ours transposed. It is asked for the transposed
// result, b times a: our b is its A, and our a its B.

#include "runtime/cuda/blas.h"

#include "support/error.h"

namespace tidemill::runtime::cuda {
namespace {

/// What NVIDIA recommends for Hopper.
constexpr std::uint64_t kBlasWorkspaceBytes = 32 << 20;

const BlasApi& blas() {
  static const BlasApi api([] {
    // A library needs a driver of at least its own major version.
    std::vector<std::string> names{"libcublasLt.so.12"};
    if (driver_version() >= 13000) names.insert(names.begin(), "libcublasLt.so.13");
    void* handle = open_cuda_library(names);
    if (!handle) {
      fail(
          "CUDA: the program needs cuBLAS ({}): install the CUDA toolkit or tidemill[cuda], or name its "
          "folder "
          "in TIDEMILL_CUDA_PATH",
          names[0]);
    }
    return handle;
  }());
  return api;
}

template <class T>
void set_attribute(const Entry<Handle, int, const void*, std::size_t>& set, const Owned& object,
                   int attribute, T value) {
  set(object.get(), attribute, static_cast<const void*>(&value), sizeof value);
}

std::uint32_t alignment_of(Address address, std::uintptr_t steps = 0) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(address) | steps | 256;
  return bits & -bits;
}

/// What an algorithm asks of a matrix's start, it also asks of its strides.
std::uint32_t alignment_of(const Matrix& matrix, std::int64_t batch) {
  const MatrixLayout& layout = matrix.layout;
  return alignment_of(matrix.start,
                      (layout.row_stride | (batch > 1 ? layout.batch_stride : 0)) * size_of(layout.dtype));
}

Owned describe_matrix(const MatrixLayout& layout, std::int32_t batch) {
  const int type = layout.dtype == DType::F16    ? CUDA_R_16F
                   : layout.dtype == DType::BF16 ? CUDA_R_16BF
                                                 : CUDA_R_32F;
  Handle handle = nullptr;
  blas().cublasLtMatrixLayoutCreate(&handle, type, layout.columns, layout.rows, layout.row_stride);
  Owned matrix = Gpu::current().own(handle, blas().cublasLtMatrixLayoutDestroy);
  if (batch == 1) return matrix;
  const auto& set = blas().cublasLtMatrixLayoutSetAttribute;
  set_attribute<std::int32_t>(set, matrix, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
  set_attribute<std::int64_t>(set, matrix, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, layout.batch_stride);
  return matrix;
}

Owned describe_preference(std::span<const std::uint32_t> alignments) {
  Handle handle = nullptr;
  blas().cublasLtMatmulPreferenceCreate(&handle);
  Owned preference = Gpu::current().own(handle, blas().cublasLtMatmulPreferenceDestroy);
  const auto& set = blas().cublasLtMatmulPreferenceSetAttribute;
  set_attribute<std::uint64_t>(set, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                               kBlasWorkspaceBytes);
  // The other ways to split a sum round its parts to the result's type.
  set_attribute<std::uint32_t>(set, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                               CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  set_attribute<std::uint32_t>(set, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignments[1]);
  set_attribute<std::uint32_t>(set, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignments[0]);
  set_attribute<std::uint32_t>(set, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignments[2]);
  set_attribute<std::uint32_t>(set, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignments[2]);
  return preference;
}

}  // namespace

const Blas::Plan& Blas::plan_for(const Problem& problem, Address bias) {
  if (const auto found = plans_.find(problem); found != plans_.end()) return found->second;
  // Each new length of a sequence brings new problems.
  constexpr std::size_t kMostPlans = 4096;
  if (plans_.size() == kMostPlans) plans_.clear();

  Plan plan{};
  Handle handle = nullptr;
  blas().cublasLtMatmulDescCreate(
      &handle, problem.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F);
  plan.operation = Gpu::current().own(handle, blas().cublasLtMatmulDescDestroy);
  const auto& set = blas().cublasLtMatmulDescSetAttribute;
  set_attribute<std::int32_t>(set, plan.operation, CUBLASLT_MATMUL_DESC_TRANSA,
                              problem.b_transposed ? CUBLAS_OP_N : CUBLAS_OP_T);
  set_attribute<std::int32_t>(set, plan.operation, CUBLASLT_MATMUL_DESC_TRANSB,
                              problem.a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (bias) {
    set_attribute<std::uint32_t>(set, plan.operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set_attribute(set, plan.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }
  for (int i = 0; i < 3; ++i) plan.layouts[i] = describe_matrix(problem.layouts[i], problem.batch);
  const auto& [a, b, result] = plan.layouts;
  int found = 0;
  blas().cublasLtMatmulAlgoGetHeuristic(handle_.get(), plan.operation.get(), b.get(), a.get(), result.get(),
                                        result.get(), describe_preference(problem.alignments).get(), 1,
                                        &plan.choice, &found);
  if (found == 0 || plan.choice.state != 0) {
    fail("CUDA: cuBLAS has no algorithm for a product of {} with {} by {} results",
         name_of(problem.layouts[0].dtype), problem.layouts[2].rows, problem.layouts[2].columns);
  }
  return plans_.emplace(problem, std::move(plan)).first->second;
}

void Blas::multiply(MatrixProduct product, const Stream& stream) {
  if (!handle_) {
    workspace_ = allocate_on_gpu(kBlasWorkspaceBytes);
    Handle handle = nullptr;
    blas().cublasLtCreate(&handle);
    handle_ = Gpu::current().own_in_use(handle, blas().cublasLtDestroy);
  }
  // Some of its kernels put the batch in a dimension of the grid that ends at 65535.
  constexpr std::int64_t kLargestBatch = 1 << 15;
  for (std::int64_t left = product.batch; left > 0; left -= kLargestBatch) {
    const Plan& plan =
        plan_for({{product.a.layout, product.b.layout, product.result.layout},
                  {alignment_of(product.a, left), alignment_of(product.b, left),
                   alignment_of(product.result, left), product.bias ? alignment_of(product.bias) : 0},
                  product.a_transposed,
                  product.b_transposed,
                  product.allows_tf32,
                  static_cast<std::int32_t>(std::min(left, kLargestBatch))},
                 product.bias);
    if (product.bias)
      set_attribute(blas().cublasLtMatmulDescSetAttribute, plan.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                    product.bias);
    const float one = 1;
    const float zero = 0;
    const auto& [a, b, result] = plan.layouts;
    blas().cublasLtMatmul(handle_.get(), plan.operation.get(), &one, product.b.start, b.get(),
                          product.a.start, a.get(), &zero, product.result.start, result.get(),
                          product.result.start, result.get(), plan.choice.algo.data(), workspace_.get(),
                          kBlasWorkspaceBytes, stream.get());
    for (Matrix* matrix : {&product.a, &product.b, &product.result}) {
      matrix->start = advance(matrix->start, kLargestBatch * matrix->layout.batch_stride *
                                                 static_cast<std::int64_t>(size_of(matrix->layout.dtype)));
    }
  }
}

}  // namespace tidemill::runtime::cuda
