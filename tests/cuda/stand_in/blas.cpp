// cuBLASLt: D = op(A) op(B) + bias, on column-major matrices.

#include <bit>

#include "queue.h"
#include "strided.h"

namespace tidemill::stand_in {
namespace {

using namespace runtime::cuda;  // NOLINT(google-build-using-namespace): NVIDIA's constants.

constexpr int kBlasInvalidValue = 7;

/// Each attribute has the size and the default that cublasLt.h gives it.
struct Attributes {
  struct Entry {
    std::size_t bytes;
    std::uint64_t value;
  };
  std::int64_t operator[](int name) const { return static_cast<std::int64_t>(entries.at(name).value); }
  std::map<int, Entry> entries;
};

struct Layout : Attributes {
  int type;
  std::int64_t rows, columns, leading;
};

struct Multiplication : Attributes {
  int compute;
};

int set_attribute(const char* function, Attributes* object, int name, const void* value, std::size_t bytes) {
  return enter(function, kBlasInvalidValue, [&] {
    require(object->entries.contains(name) && object->entries[name].bytes == bytes,
            "attribute {} is not of {} bytes", name, bytes);
    std::memcpy(&object->entries[name].value, value, bytes);
  });
}

/// As [1, batch, rows, columns], after any transposition.
Strided matrices_of(const Layout& layout, bool transposed, std::uint64_t start) {
  const ValueType type =
      layout.type == CUDA_R_32F ? ValueType{'f', 32} : ValueType{layout.type == CUDA_R_16F ? 'f' : 'g', 16};
  Strided matrices{type,
                   {1, layout[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT], layout.rows, layout.columns},
                   {0, layout[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET], 1, layout.leading},
                   start};
  if (transposed) matrices.transpose();
  return matrices;
}

/// As [m, k], [n, k] and [n, m].
std::array<Strided, 3> checked_operands(const Multiplication& operation, const Layout& a, const Layout& b,
                                        const Layout& d, std::array<std::uint64_t, 3> starts) {
  require(a.type == b.type && (d.type == a.type || d.type == CUDA_R_32F), "these types do not go together");
  require(operation.compute == CUBLAS_COMPUTE_32F ||
              (operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32 && a.type == CUDA_R_32F),
          "the compute type does not suit the operands");
  const std::array all{matrices_of(a, operation[CUBLASLT_MATMUL_DESC_TRANSA] == CUBLAS_OP_T, starts[0]),
                       matrices_of(b, operation[CUBLASLT_MATMUL_DESC_TRANSB] == CUBLAS_OP_N, starts[1]),
                       matrices_of(d, true, starts[2])};
  const auto& [left, right, result] = all;
  require(left.sizes[3] == right.sizes[3] && left.sizes[2] == result.sizes[3] &&
              right.sizes[2] == result.sizes[2],
          "the sizes do not go together");
  require(left.sizes[1] == result.sizes[1] && right.sizes[1] == result.sizes[1], "the batch counts differ");
  require(result.sizes[1] <= UINT16_MAX, "some algorithms have no room for such a batch");
  return all;
}

std::vector<float> read_operand(const Strided& matrices, bool in_tf32) {
  std::vector<float> values = matrices.read();
  if (!in_tf32) return values;
  for (float& x : values) x = std::bit_cast<float>((std::bit_cast<std::uint32_t>(x) + 0x1000) & ~0x1FFFU);
  return values;
}

void multiply(const std::array<Strided, 3>& operands, std::uint64_t bias_address, bool in_tf32) {
  const auto& [left, right, result] = operands;
  const std::int64_t m = left.sizes[2], n = right.sizes[2], k = left.sizes[3];
  const std::vector<float> a = read_operand(left, in_tf32);
  const std::vector<float> b = read_operand(right, in_tf32);
  const std::vector<float> bias = bias_address != 0
                                      ? Strided{result.type, {1, 1, 1, m}, {0, 0, 0, 1}, bias_address}.read()
                                      : std::vector<float>(m);
  std::vector<float> sums(result.size());
  for (std::int64_t i = 0; i < result.sizes[1]; ++i)
    multiply_rows(&b[i * n * k], &a[i * m * k], &sums[i * n * m], n, m, k);
  for (auto row = sums.begin(); row != sums.end(); row += m)
    std::transform(row, row + m, bias.begin(), row, std::plus());
  result.write(sums);
}

}  // namespace

STAND_IN_EXPORT const char* cublasLtGetStatusString(int) { return "the stand-in has printed the reason"; }

STAND_IN_EXPORT int cublasLtCreate(Handle* handle) {
  return enter(__func__, kBlasInvalidValue, [&] { *handle = new char; });
}

STAND_IN_EXPORT int cublasLtDestroy(char* handle) {
  return enter(__func__, kBlasInvalidValue, [&] { delete handle; });
}

STAND_IN_EXPORT int cublasLtMatmulDescCreate(Multiplication** operation, int compute, int scale_type) {
  return enter(__func__, kBlasInvalidValue, [&] {
    require(scale_type == CUDA_R_32F, "sums in f32 are scaled in f32");
    *operation = new Multiplication{{{{CUBLASLT_MATMUL_DESC_TRANSA, {4, CUBLAS_OP_N}},
                                      {CUBLASLT_MATMUL_DESC_TRANSB, {4, CUBLAS_OP_N}},
                                      {CUBLASLT_MATMUL_DESC_EPILOGUE, {4, 1}},
                                      {CUBLASLT_MATMUL_DESC_BIAS_POINTER, {8, 0}}}},
                                    compute};
  });
}

STAND_IN_EXPORT int cublasLtMatrixLayoutCreate(Layout** layout, int type, std::int64_t rows,
                                               std::int64_t columns, std::int64_t leading) {
  return enter(__func__, kBlasInvalidValue, [&] {
    require(rows > 0 && columns > 0 && leading >= rows, "{} by {} does not fit a leading dimension of {}",
            rows, columns, leading);
    *layout = new Layout{{{{CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {4, 1}},
                           {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {8, 0}}}},
                         type,
                         rows,
                         columns,
                         leading};
  });
}

STAND_IN_EXPORT int cublasLtMatmulPreferenceCreate(Attributes** preference) {
  *preference = new Attributes{{{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, {8, 0}},
                                {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, {4, 7}}}};
  for (int i = 0; i < 4; ++i)
    (*preference)->entries[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i] = {4, 256};
  return 0;
}

STAND_IN_EXPORT int cublasLtMatmulDescSetAttribute(Multiplication* object, int name, const void* value,
                                                   std::size_t bytes) {
  return set_attribute(__func__, object, name, value, bytes);
}

STAND_IN_EXPORT int cublasLtMatrixLayoutSetAttribute(Layout* object, int name, const void* value,
                                                     std::size_t bytes) {
  return set_attribute(__func__, object, name, value, bytes);
}

STAND_IN_EXPORT int cublasLtMatmulPreferenceSetAttribute(Attributes* object, int name, const void* value,
                                                         std::size_t bytes) {
  return set_attribute(__func__, object, name, value, bytes);
}

STAND_IN_EXPORT int cublasLtMatmulDescDestroy(Multiplication* object) {
  return enter(__func__, kBlasInvalidValue, [&] { delete object; });
}

STAND_IN_EXPORT int cublasLtMatrixLayoutDestroy(Layout* object) {
  return enter(__func__, kBlasInvalidValue, [&] { delete object; });
}

STAND_IN_EXPORT int cublasLtMatmulPreferenceDestroy(Attributes* object) {
  return enter(__func__, kBlasInvalidValue, [&] { delete object; });
}

// The algorithm that it gives uses all that the preference allows: each alignment, then the workspace.
STAND_IN_EXPORT int cublasLtMatmulAlgoGetHeuristic(Handle, Multiplication* operation, Layout* a, Layout* b,
                                                   Layout*, Layout* d, Attributes* preference, int,
                                                   BlasHeuristic* choice, int* found) {
  return enter(__func__, kBlasInvalidValue, [&] {
    checked_operands(*operation, *a, *b, *d, {});
    *choice = {};
    for (int i = 0; i < 4; ++i)
      choice->algo[i] = (*preference)[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i];
    const std::uint64_t bias = (*operation)[CUBLASLT_MATMUL_DESC_BIAS_POINTER] | 256;
    choice->algo[4] = bias & -bias;
    choice->algo[5] = choice->workspaceSize = (*preference)[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES];
    *found = 1;
  });
}

STAND_IN_EXPORT int cublasLtMatmul(Handle, Multiplication* operation, const float* alpha, std::uint64_t a,
                                   Layout* a_layout, std::uint64_t b, Layout* b_layout, const float* beta,
                                   std::uint64_t c, Layout* c_layout, std::uint64_t d, Layout* d_layout,
                                   const std::uint64_t* algorithm, std::uint64_t workspace,
                                   std::size_t workspace_bytes, Handle stream) {
  return enter(__func__, kBlasInvalidValue, [&] {
    require(*alpha == 1 && *beta == 0 && c == d && c_layout == d_layout, "only a plain product is simulated");
    const bool has_bias = (*operation)[CUBLASLT_MATMUL_DESC_EPILOGUE] == CUBLASLT_EPILOGUE_BIAS;
    const std::uint64_t bias = has_bias ? (*operation)[CUBLASLT_MATMUL_DESC_BIAS_POINTER] : 0;
    require(has_bias == (bias != 0), "the bias is missing");
    for (int i = 0; const std::uint64_t address : {a, b, c, d, bias})
      require(address % algorithm[i++] == 0, "{:#x} is less aligned than the algorithm was told", address);
    for (int i = 0; const Layout* layout : {a_layout, b_layout, c_layout, d_layout}) {
      const std::uint64_t strides = layout->leading | (*layout)[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET];
      require(strides * (layout->type == CUDA_R_32F ? 4 : 2) % algorithm[i++] == 0,
              "a stride is less aligned than the algorithm was told");
    }
    require(workspace % 256 == 0 && workspace_bytes >= algorithm[5],
            "the workspace is misaligned or too small");
    contents_at(workspace, workspace_bytes);
    const std::array operands = checked_operands(*operation, *a_layout, *b_layout, *d_layout, {a, b, d});
    for (const Strided& matrices : operands) contents_at(matrices.start, matrices.bytes());
    require(!operands[2].overlaps(operands[0]) && !operands[2].overlaps(operands[1]),
            "the result overlaps an operand");
    count("biases", has_bias);
    if (!skips_work())
      enqueue(stream,
              [=, in_tf32 = operation->compute != CUBLAS_COMPUTE_32F] { multiply(operands, bias, in_tf32); });
  });
}

}  // namespace tidemill::stand_in
