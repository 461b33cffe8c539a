#pragma once

// What tidemill uses of the driver, cuBLASLt and cuDNN, under NVIDIA's names. Declaring it here lets a build
// do without their headers; tests/cuda/test_interfaces.py compares the two.

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/cuda/shared_library.h"

namespace tidemill::runtime::cuda {

/// A context, a stream, a descriptor or any other opaque object.
using Handle = void*;
/// In the GPU's memory.
using Address = void*;

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a name and types.
#define TIDEMILL_ENTRY(name, ...) \
  Entry<__VA_ARGS__> name { *this, #name }

enum : int {
  CUDA_ERROR_OUT_OF_MEMORY = 2,
  CUDA_ERROR_NO_DEVICE = 100,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  CU_STREAM_NON_BLOCKING = 1,
  CU_EVENT_DISABLE_TIMING = 2,
  CU_STREAM_CAPTURE_MODE_RELAXED = 2,
  CU_STREAM_CAPTURE_STATUS_NONE = 0,
  CU_JIT_ERROR_LOG_BUFFER = 5,
  CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
};

struct DriverApi : SharedLibrary {
  explicit DriverApi(void* handle) : SharedLibrary(handle, "cuGetErrorString") {}

  TIDEMILL_ENTRY(cuInit, unsigned);
  TIDEMILL_ENTRY(cuDriverGetVersion, int*);
  TIDEMILL_ENTRY(cuDeviceGetCount, int*);
  TIDEMILL_ENTRY(cuDeviceGet, int*, int);
  TIDEMILL_ENTRY(cuDeviceGetAttribute, int*, int, int);
  TIDEMILL_ENTRY(cuDevicePrimaryCtxRetain, Handle*, int);
  TIDEMILL_ENTRY(cuCtxPushCurrent_v2, Handle);
  TIDEMILL_ENTRY(cuCtxPopCurrent_v2, Handle*);
  TIDEMILL_ENTRY(cuCtxSynchronize);
  TIDEMILL_ENTRY(cuMemGetInfo_v2, std::size_t*, std::size_t*);
  TIDEMILL_ENTRY(cuMemAlloc_v2, Address*, std::size_t);
  TIDEMILL_ENTRY(cuMemFree_v2, Address);
  TIDEMILL_ENTRY(cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, Handle);
  TIDEMILL_ENTRY(cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, Handle);
  TIDEMILL_ENTRY(cuMemcpyDtoDAsync_v2, Address, Address, std::size_t, Handle);
  TIDEMILL_ENTRY(cuMemsetD8Async, Address, unsigned char, std::size_t, Handle);
  TIDEMILL_ENTRY(cuModuleLoadDataEx, Handle*, const void*, unsigned, int*, void**);
  TIDEMILL_ENTRY(cuModuleGetFunction, Handle*, Handle, const char*);
  TIDEMILL_ENTRY(cuModuleUnload, Handle);
  TIDEMILL_ENTRY(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                 Handle, void**, void**);
  TIDEMILL_ENTRY(cuStreamCreate, Handle*, unsigned);
  TIDEMILL_ENTRY(cuStreamDestroy_v2, Handle);
  TIDEMILL_ENTRY(cuStreamSynchronize, Handle);
  TIDEMILL_ENTRY(cuStreamWaitEvent, Handle, Handle, unsigned);
  TIDEMILL_ENTRY(cuStreamBeginCapture_v2, Handle, int);
  TIDEMILL_ENTRY(cuStreamEndCapture, Handle, Handle*);
  TIDEMILL_ENTRY(cuStreamIsCapturing, Handle, int*);
  TIDEMILL_ENTRY(cuEventCreate, Handle*, unsigned);
  TIDEMILL_ENTRY(cuEventDestroy_v2, Handle);
  TIDEMILL_ENTRY(cuEventRecord, Handle, Handle);
  TIDEMILL_ENTRY(cuGraphInstantiateWithFlags, Handle*, Handle, unsigned long long);
  TIDEMILL_ENTRY(cuGraphLaunch, Handle, Handle);
  TIDEMILL_ENTRY(cuGraphDestroy, Handle);
  TIDEMILL_ENTRY(cuGraphExecDestroy, Handle);
};

enum : int {
  CUDA_R_32F = 0,
  CUDA_R_16F = 2,
  CUDA_R_16BF = 14,
  CUBLAS_OP_N = 0,
  CUBLAS_OP_T = 1,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
  CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 5,
  CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6,
  CUBLASLT_MATMUL_DESC_TRANSA = 3,
  CUBLASLT_MATMUL_DESC_TRANSB = 4,
  CUBLASLT_MATMUL_DESC_EPILOGUE = 7,
  CUBLASLT_MATMUL_DESC_BIAS_POINTER = 8,
  CUBLASLT_EPILOGUE_BIAS = 4,
  CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1,
  CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK = 3,
  CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES = 5,
  CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES = 6,
  CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES = 7,
  CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES = 8,
  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE = 2,
};

struct BlasHeuristic {
  std::array<std::uint64_t, 8> algo;
  std::size_t workspaceSize;
  int state;
  float wavesCount;
  std::array<int, 4> reserved;
};

struct BlasApi : SharedLibrary {
  explicit BlasApi(void* handle) : SharedLibrary(handle, "cublasLtGetStatusString") {}

  TIDEMILL_ENTRY(cublasLtCreate, Handle*);
  TIDEMILL_ENTRY(cublasLtDestroy, Handle);
  TIDEMILL_ENTRY(cublasLtMatmulDescCreate, Handle*, int, int);
  TIDEMILL_ENTRY(cublasLtMatmulDescSetAttribute, Handle, int, const void*, std::size_t);
  TIDEMILL_ENTRY(cublasLtMatmulDescDestroy, Handle);
  TIDEMILL_ENTRY(cublasLtMatrixLayoutCreate, Handle*, int, std::uint64_t, std::uint64_t, std::int64_t);
  TIDEMILL_ENTRY(cublasLtMatrixLayoutSetAttribute, Handle, int, const void*, std::size_t);
  TIDEMILL_ENTRY(cublasLtMatrixLayoutDestroy, Handle);
  TIDEMILL_ENTRY(cublasLtMatmulPreferenceCreate, Handle*);
  TIDEMILL_ENTRY(cublasLtMatmulPreferenceSetAttribute, Handle, int, const void*, std::size_t);
  TIDEMILL_ENTRY(cublasLtMatmulPreferenceDestroy, Handle);
  TIDEMILL_ENTRY(cublasLtMatmulAlgoGetHeuristic, Handle, Handle, Handle, Handle, Handle, Handle, Handle, int,
                 BlasHeuristic*, int*);
  TIDEMILL_ENTRY(cublasLtMatmul, Handle, Handle, const void*, Address, Handle, Address, Handle, const void*,
                 Address, Handle, Address, Handle, const void*, Address, std::size_t, Handle);
};

enum : int {
  MINOR_VERSION = 1,
  PATCH_LEVEL = 2,
  CUDNN_DATA_FLOAT = 0,
  CUDNN_DATA_HALF = 2,
  CUDNN_DATA_BFLOAT16 = 9,
  CUDNN_TYPE_HANDLE = 0,
  CUDNN_TYPE_DATA_TYPE = 1,
  CUDNN_TYPE_BOOLEAN = 2,
  CUDNN_TYPE_INT64 = 3,
  CUDNN_TYPE_FLOAT = 4,
  CUDNN_TYPE_VOID_PTR = 6,
  CUDNN_TYPE_CONVOLUTION_MODE = 7,
  CUDNN_TYPE_HEUR_MODE = 8,
  CUDNN_TYPE_NUMERICAL_NOTE = 11,
  CUDNN_TYPE_POINTWISE_MODE = 14,
  CUDNN_TYPE_BACKEND_DESCRIPTOR = 15,
  CUDNN_BACKEND_POINTWISE_DESCRIPTOR = 0,
  CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR = 1,
  CUDNN_BACKEND_ENGINE_DESCRIPTOR = 2,
  CUDNN_BACKEND_ENGINECFG_DESCRIPTOR = 3,
  CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR = 4,
  CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR = 5,
  CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR = 10,
  CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR = 13,
  CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR = 15,
  CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR = 16,
  CUDNN_BACKEND_TENSOR_DESCRIPTOR = 17,
  CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR = 41,
  CUDNN_ATTR_POINTWISE_MODE = 0,
  CUDNN_ATTR_POINTWISE_MATH_PREC = 1,
  CUDNN_ATTR_CONVOLUTION_COMP_TYPE = 100,
  CUDNN_ATTR_CONVOLUTION_CONV_MODE = 101,
  CUDNN_ATTR_CONVOLUTION_DILATIONS = 102,
  CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES = 103,
  CUDNN_ATTR_CONVOLUTION_POST_PADDINGS = 104,
  CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS = 105,
  CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS = 106,
  CUDNN_ATTR_ENGINEHEUR_MODE = 200,
  CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH = 201,
  CUDNN_ATTR_ENGINEHEUR_RESULTS = 202,
  CUDNN_ATTR_ENGINECFG_ENGINE = 300,
  CUDNN_ATTR_EXECUTION_PLAN_HANDLE = 400,
  CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG = 401,
  CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE = 402,
  CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA = 700,
  CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA = 701,
  CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC = 702,
  CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W = 703,
  CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X = 704,
  CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y = 705,
  CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR = 750,
  CUDNN_ATTR_OPERATION_POINTWISE_XDESC = 751,
  CUDNN_ATTR_OPERATION_POINTWISE_YDESC = 753,
  CUDNN_ATTR_OPERATIONGRAPH_HANDLE = 800,
  CUDNN_ATTR_OPERATIONGRAPH_OPS = 801,
  CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT = 900,
  CUDNN_ATTR_TENSOR_DATA_TYPE = 901,
  CUDNN_ATTR_TENSOR_DIMENSIONS = 902,
  CUDNN_ATTR_TENSOR_STRIDES = 903,
  CUDNN_ATTR_TENSOR_UNIQUE_ID = 906,
  CUDNN_ATTR_TENSOR_IS_VIRTUAL = 907,
  CUDNN_ATTR_TENSOR_IS_BY_VALUE = 908,
  CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS = 1000,
  CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS = 1001,
  CUDNN_ATTR_VARIANT_PACK_WORKSPACE = 1003,
  CUDNN_ATTR_ENGINE_NUMERICAL_NOTE = 1303,
  CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC = 2800,
  CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC = 2801,
  CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC = 2802,
  CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC = 2803,
  CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC = 2805,
  CUDNN_CROSS_CORRELATION = 1,
  CUDNN_POINTWISE_IDENTITY = 21,
  CUDNN_HEUR_MODE_A = 3,
  CUDNN_NUMERICAL_NOTE_TENSOR_CORE = 0,
  CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS = 1,
  CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION = 2,
  CUDNN_NUMERICAL_NOTE_FFT = 3,
  CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC = 4,
  CUDNN_NUMERICAL_NOTE_WINOGRAD = 5,
};

struct DnnApi : SharedLibrary {
  explicit DnnApi(void* handle) : SharedLibrary(handle, "cudnnGetErrorString") {}

  TIDEMILL_ENTRY(cudnnGetProperty, int, int*);
  TIDEMILL_ENTRY(cudnnCreate, Handle*);
  TIDEMILL_ENTRY(cudnnDestroy, Handle);
  TIDEMILL_ENTRY(cudnnSetStream, Handle, Handle);
  TIDEMILL_ENTRY(cudnnBackendCreateDescriptor, int, Handle*);
  TIDEMILL_ENTRY(cudnnBackendDestroyDescriptor, Handle);
  TIDEMILL_ENTRY(cudnnBackendSetAttribute, Handle, int, int, std::int64_t, const void*);
  TIDEMILL_ENTRY(cudnnBackendGetAttribute, Handle, int, int, std::int64_t, std::int64_t*, void*);
  TIDEMILL_ENTRY(cudnnBackendFinalize, Handle);
  TIDEMILL_ENTRY(cudnnBackendExecute, Handle, Handle, Handle);
};

#undef TIDEMILL_ENTRY

}  // namespace tidemill::runtime::cuda
