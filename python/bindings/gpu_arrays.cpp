#include "gpu_arrays.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "tidemill/dlpack.h"
#include "tidemill/error.h"
#include "tidemill/gpu.h"
#include "unlocked.h"

namespace tidemill::python {
namespace {

/// For a consumer whose stream our calls do not follow. It may let go while it has reads queued, and the
/// memory must not serve another result before those are done.
View waiting_at_release(const View& view) {
  const auto wait = [view](void*) {
    try {
      wait_for_gpu(*view.gpu);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): at exit the driver may have gone.
    }
  };
  View lent = view;
  lent.elements = {view.elements.dtype(), view.elements.shape(), {view.elements.data(), wait}};
  return lent;
}

/// DLPack numbers the default stream 1, and takes -1 to ask for no ordering.
nb::object export_gpu_array(const GpuArray& array, std::optional<std::intptr_t> stream,
                            const nb::kwargs& options) {
  if (options.contains("copy") && options["copy"].is(Py_True))
    throw nb::buffer_error("a GpuArray is only exported in place");
  const nb::object device = options.get("dl_device", nb::none());
  if (!device.is_none() && !device.equal(nb::make_tuple(int{kDLCUDA}, *array.view.gpu)))
    throw nb::buffer_error("a GpuArray is only exported to its own device: use numpy()");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the protocol passes streams so.
  if (stream > 1) order_streams(*array.view.gpu, nullptr, reinterpret_cast<void*>(*stream));
  return to_capsule(stream.value_or(1) == 1 ? array.view : waiting_at_release(array.view));
}

nb::object download(const GpuArray& array) {
  Tensor copy;
  {
    const Unlocked unlocked;
    copy = array.view.to_tensor();
  }
  return to_array(std::move(copy));
}

}  // namespace

void bind_gpu_arrays(nb::module_& module) {
  using namespace nb::literals;
  module.def("gpu_named", gpu_named, "device"_a);
  nb::class_<GpuArray>(module, "GpuArray",
                       "An array in a GPU's memory, which other libraries can take through DLPack.")
      .def(
          "__init__",
          [](GpuArray* self, nb::handle array, int gpu) {
            const View source = view_of(array, "the array");
            const Unlocked unlocked;
            new (self) GpuArray{copy_to_gpu(source.to_tensor(), gpu)};
          },
          "array"_a, "gpu"_a = 0, "Copies any array to the CUDA device with that number.")
      .def_prop_ro("gpu", [](const GpuArray& self) { return *self.view.gpu; })
      .def_prop_ro("shape",
                   [](const GpuArray& self) { return nb::tuple(nb::cast(self.view.elements.shape())); })
      .def_prop_ro("dtype", [](const GpuArray& self) { return numpy_dtype(self.view.elements.dtype()); })
      .def("numpy", download, nb::sig("def numpy(self) -> typing.Any"), "A copy in the processor's memory.")
      .def("__dlpack__", export_gpu_array, "stream"_a = nb::none(), "options"_a,
           nb::sig("def __dlpack__(self, stream: int | None = None, **options: object) -> typing.Any"))
      .def("__dlpack_device__",
           [](const GpuArray& self) { return std::pair<int, int>(kDLCUDA, *self.view.gpu); })
      .def("__repr__", [](const GpuArray& self) {
        return nb::str("<tidemill.GpuArray {} on cuda:{}>")
            .format(self.view.elements.type_string().c_str(), *self.view.gpu);
      });
}

}  // namespace tidemill::python
