#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tidemill::codegen::cuda {

/// The drivers that read our PTX, as cuDriverGetVersion counts them. Older ones allow a kernel only 512
/// parameters.
constexpr int kOldestDriver = 12010;

/// Gives the bitcode of NVIDIA's maths library, which must outlive the compilation. Few kernels ask for it.
using MathsLibrary = std::function<std::string_view()>;

/// `architecture` is 80 or 90. The driver translates that PTX for any later GPU.
std::string compile_ptx(const std::string& ir, const std::string& entry_name, int architecture,
                        const MathsLibrary& maths);

/// Everything beside the IR that the PTX depends on.
std::string ptx_identity(int architecture);

}  // namespace tidemill::codegen::cuda
