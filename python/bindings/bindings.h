#pragma once

#include <nanobind/nanobind.h>

/// The module `tidemill._core`. The classes that users see wrap it, in python/tidemill/.
namespace tidemill::python {

namespace nb = nanobind;

void bind_arrays(nb::module_& module);
void bind_gpu_arrays(nb::module_& module);
void bind_signature(nb::module_& module);
void bind_image(nb::module_& module);
void bind_model(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_unlocked(nb::module_& module);

}  // namespace tidemill::python
