#pragma once

#include <cstdint>

#include "bindings.h"
#include "tidemill/view.h"

/// Arrays cross between Python and C++ here, without copies. All of it needs the GIL.
namespace tidemill::python {

enum class Library : std::uint8_t { NumPy, PyTorch };

/// NumPy for anything but a PyTorch tensor.
Library library_of(nb::handle object);

/// Whether it has an element type of its own, unlike a Python number or list.
bool is_array(nb::handle object);

/// Keeps the array alive. The result may be destroyed without the GIL. Throws an Error that starts with
/// `what`.
View view_of(nb::handle array, std::string_view what);

nb::object to_array(Tensor tensor, Library library = Library::NumPy);
/// A PyTorch tensor, or else a GpuArray.
nb::object to_gpu_array(const View& view, Library library);
nb::object to_capsule(const View& view);

/// The one that PyTorch's work on that GPU now goes to.
void* torch_stream(int gpu);

/// The `numpy.dtype`, which comes from ml_dtypes for bf16 and fp8.
nb::handle numpy_dtype(DType dtype);

}  // namespace tidemill::python
