#include <nanobind/stl/string_view.h>

#include <cstring>
#include <string>

#include "bindings.h"
#include "tidemill/error.h"
#include "tidemill/version.h"

namespace tidemill::python {
namespace {

void bind_error(nb::module_& module) {
  const std::string name = std::string(PyModule_GetName(module.ptr())) + ".Error";
  PyObject* type = PyErr_NewExceptionWithDoc(
      name.c_str(), "A problem with a model, its weights or its inputs. Each line names its place.", nullptr,
      nullptr);
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          // Messages quote files, which need not be UTF-8.
          const char* text = error.what();
          const auto message = nb::steal(
              PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "backslashreplace"));
          PyErr_SetObject(static_cast<PyObject*>(type), message.ptr());
        }
      },
      type);
}

}  // namespace

NB_MODULE(_core, module) {
  // Models in global variables are often still alive at exit.
  nb::set_leak_warnings(false);
  module.attr("version") = version();
  bind_error(module);
  bind_arrays(module);
  bind_gpu_arrays(module);
  bind_signature(module);
  bind_image(module);
  bind_model(module);
  bind_generator(module);
  bind_unlocked(module);
}

}  // namespace tidemill::python
