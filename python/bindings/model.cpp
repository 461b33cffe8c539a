#include "tidemill/model.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "tidemill/check.h"
#include "tidemill/gpu.h"
#include "unlocked.h"

namespace tidemill::python {
namespace {

using namespace nb::literals;
using WithoutGil = nb::call_guard<Unlocked>;

View view_of_input(nb::handle value, const Parameter& parameter) {
  const std::string what = "input " + parameter.name;
  if (is_array(value)) return view_of(value, what);
  return view_of(nb::module_::import_("tidemill.arrays").attr("from_numbers")(value, parameter), what);
}

/// Refuses a callback or a signal handler that uses the function which it came from, and would wait for
/// itself.
class Entered {
 public:
  explicit Entered(const Function& function) : function_(&function), outer_(innermost) {
    for (const Entered* entered = outer_; entered != nullptr; entered = entered->outer_) {
      if (entered->function_ == function_)
        nb::raise("%s is already running on this thread", function.name().c_str());
    }
    innermost = this;
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered() { innermost = outer_; }

 private:
  static inline thread_local const Entered* innermost = nullptr;
  const Function* function_;
  const Entered* outer_;
};

/// The call goes on PyTorch's stream if any of the GPU's inputs are its tensors, and so do the results. Other
/// libraries' arrays are ordered with the default stream, which is what DLPack has them do.
nb::list call_with_gpu_arrays(const Function& function, const nb::tuple& arguments,
                              std::span<const View> inputs, int gpu) {
  Library library = Library::NumPy;
  bool has_others = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].gpu) continue;
    if (library_of(arguments[i]) == Library::PyTorch) {
      library = Library::PyTorch;
    } else {
      has_others = true;
    }
  }
  void* stream = library == Library::PyTorch ? torch_stream(gpu) : nullptr;
  std::vector<View> results;
  {
    const Entered entered(function);
    const Unlocked unlocked;
    if (has_others) order_streams(gpu, nullptr, stream);
    results = call_on_gpu(function, inputs, stream);
    if (has_others) order_streams(gpu, stream, nullptr);
  }
  nb::list arrays;
  for (const View& result : results) arrays.append(to_gpu_array(result, library));
  return arrays;
}

/// The results are PyTorch tensors if any input is one, and on a GPU if any input is.
nb::list call_function(const Function& function, const nb::tuple& arguments, const nb::object& report) {
  const std::vector<Parameter>& parameters = function.signature().inputs;
  if (arguments.size() != parameters.size()) {
    nb::raise_type_error("%s takes %zu inputs, but was given %zu", function.name().c_str(), parameters.size(),
                         arguments.size());
  }
  Library library = Library::NumPy;
  std::vector<View> inputs;
  inputs.reserve(arguments.size());
  for (const nb::handle argument : arguments) {
    inputs.push_back(view_of_input(argument, parameters[inputs.size()]));
    if (library == Library::NumPy) library = library_of(argument);
  }
  for (const View& input : inputs) {
    if (!input.gpu) continue;
    nb::list results = call_with_gpu_arrays(function, arguments, inputs, *input.gpu);
    if (!report.is_none()) report(1.0);
    return results;
  }
  Progress progress;
  if (!report.is_none()) {
    progress = [&report](double share) {
      const nb::gil_scoped_acquire acquire;
      report(share);
    };
  }
  std::vector<Tensor> results;
  {
    const Entered entered(function);
    const Unlocked unlocked;
    results = call(function, inputs, progress);
  }
  nb::list arrays;
  for (Tensor& result : results) arrays.append(to_array(std::move(result), library));
  return arrays;
}

nb::list random_inputs(const Function& function, const nb::dict& given) {
  const std::vector<Parameter>& parameters = function.signature().inputs;
  std::vector<NamedTensor> named;
  for (const Parameter& parameter : parameters) {
    const nb::str name(parameter.name.c_str());
    if (given.contains(name))
      named.push_back({parameter.name, view_of_input(given[name], parameter).to_tensor()});
  }
  std::vector<Tensor> inputs;
  {
    const Entered entered(function);
    const Unlocked unlocked;
    inputs = function.arrange_inputs(named, Missing::Random);
  }
  nb::list arrays;
  for (Tensor& input : inputs) arrays.append(to_array(std::move(input)));
  return arrays;
}

void bind_options(nb::module_& module) {
  nb::enum_<Precision>(module, "Precision")
      .value("wide", Precision::Wide)
      .value("exact", Precision::Exact)
      .value("default", Precision::Default)
      .value("fast", Precision::Fast);
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init<Precision, int, bool, std::optional<int>>(), "precision"_a, "threads"_a, "cache"_a,
           "gpu"_a.none())
      .def_ro("gpu", &CompileOptions::gpu);
}

void bind_weights(nb::module_& module) {
  nb::class_<Weights>(module, "Weights")
      .def(nb::init<>())
      .def("add_file", &Weights::add_file, "path"_a, "scope"_a, WithoutGil())
      .def(
          "add",
          [](Weights& self, const std::string& key, nb::handle array, const std::string& scope) {
            self.add(key, view_of(array, "weight " + key).to_tensor(), scope);
          },
          "key"_a, "array"_a.none(), "scope"_a)
      .def(
          "review",
          [](const Weights& self, const Function& function) {
            return self.review(function.signature().weights);
          },
          "function"_a);

  module.def(
      "read_tensors",
      [](const std::filesystem::path& path) {
        nb::list tensors;
        for (auto& [name, tensor] : read_tensors(path))
          tensors.append(nb::make_tuple(name, to_array(std::move(tensor))));
        return tensors;
      },
      nb::sig("def read_tensors(path: str | os.PathLike[str]) -> list[tuple[str, typing.Any]]"), "path"_a);
  module.def(
      "write_tensors",
      [](const std::filesystem::path& path, const std::vector<std::pair<std::string, nb::object>>& arrays) {
        std::vector<NamedTensor> tensors;
        for (const auto& [name, array] : arrays) tensors.push_back({name, view_of(array, name).to_tensor()});
        const Unlocked unlocked;
        write_tensors(path, tensors);
      },
      "path"_a, "arrays"_a);
}

void bind_function(nb::module_& module) {
  nb::class_<Function>(module, "Function")
      .def_prop_ro("name", &Function::name)
      .def_prop_ro("signature", &Function::signature)
      .def_prop_ro("repairs", &Function::repairs)
      .def("compile", &Function::compile, "options"_a, WithoutGil())
      .def(
          "bind",
          [](Function& self, const Weights& weights, bool random) {
            return self.bind(weights, random ? Missing::Random : Missing::Refuse);
          },
          "weights"_a, "random"_a, WithoutGil())
      .def("random_inputs", random_inputs,
           nb::sig("def random_inputs(self, given: dict[str, object], /) -> list[typing.Any]"))
      .def("call", call_function, nb::arg(), nb::arg().none(),
           nb::sig("def call(self, inputs: tuple[object, ...], progress: collections.abc.Callable[[float], "
                   "object] | None, /) "
                   "-> list[typing.Any]"));
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_options(module);
  bind_function(module);
  bind_weights(module);

  nb::class_<Model>(module, "Model")
      .def_static(
          "read",
          [](const std::filesystem::path& path, bool strict) { return Model(path, {.strict = strict}); },
          "path"_a, "strict"_a, WithoutGil())
      .def_prop_ro("format", &Model::format)
      .def_prop_ro("function_names", &Model::function_names)
      .def("function", &Model::function, "name"_a, WithoutGil());

  nb::class_<CheckReport>(module, "CheckReport", "What is wrong with a model and its weights, a line each.")
      .def_ro("problems", &CheckReport::problems)
      .def_ro("remarks", &CheckReport::remarks);
  module.def("check", &check, "model"_a, "weights"_a, "options"_a, WithoutGil());
}

}  // namespace tidemill::python
