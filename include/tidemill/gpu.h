#pragma once

// Arrays that stay in a GPU's memory from call to call: see docs/cuda.md. A stream is a CUstream or a
// cudaStream_t, and null is the default one.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/function.h"
#include "tidemill/view.h"

namespace tidemill {

/// For CompileOptions::gpu, from `cpu`, `cuda`, `cuda:1` or `cuda://1`. Throws an Error for any other name.
TIDEMILL_API std::optional<int> gpu_named(std::string_view device);

/// A copy there. View::to_tensor() copies it back.
TIDEMILL_API View copy_to_gpu(const Tensor& tensor, int gpu);

/// Calls a function that was compiled for a GPU, after what the stream holds and before what it is given
/// later. The results lie on that GPU, as may any dense input. If all the inputs do, the call may return
/// before its work is done.
TIDEMILL_API std::vector<View> call_on_gpu(const Function& function, std::span<const View> inputs,
                                           void* stream = nullptr);

/// Puts the later work of `second` after all that `first` holds now. The host does not wait.
TIDEMILL_API void order_streams(int gpu, void* first, void* second);
TIDEMILL_API void wait_for_gpu(int gpu);

}  // namespace tidemill
