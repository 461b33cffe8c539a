#include "tidemill/signature.h"

#include <fmt/ranges.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"

namespace tidemill::python {
namespace {

using ShapeTuple = nb::typed<nb::tuple, std::int64_t, nb::ellipsis>;

ShapeTuple shape_tuple(const std::vector<std::int64_t>& sizes) { return nb::tuple(nb::cast(sizes)); }

std::string spell(const Parameter& parameter) {
  return fmt::format("{}: {}{}", parameter.name, parameter.overwritten ? "overwritten " : "",
                     parameter.type_string());
}

std::string spell(const std::vector<Parameter>& parameters) {
  std::vector<std::string> spelled;
  for (const Parameter& parameter : parameters) spelled.push_back(spell(parameter));
  return fmt::format("({})", fmt::join(spelled, ", "));
}

template <class Described>
void define_dtype(nb::class_<Described>& type) {
  type.def_prop_ro(
      "dtype", [](const Described& self) { return numpy_dtype(self.dtype); },
      nb::sig("def dtype(self, /) -> numpy.dtype[typing.Any]"));
}

void bind_parameter(nb::module_& module) {
  nb::enum_<Colors>(module, "Colors", "What the channels of an image stand for.")
      .value("none", Colors::None)
      .value("gray", Colors::Gray)
      .value("rgb", Colors::Rgb)
      .value("bgr", Colors::Bgr)
      .value("float_gray", Colors::FloatGray);
  nb::class_<Parameter> type(module, "Parameter", "An input or a result.");
  define_dtype(type);
  type.def_ro("name", &Parameter::name)
      .def_prop_ro(
          "shape",
          [](const Parameter& self) {
            nb::list sizes;
            for (const Dimension& size : self.shape)
              sizes.append(size.formula.empty() ? nb::cast(size.typical) : nb::cast(size.formula));
            return nb::tuple(sizes);
          },
          nb::sig("def shape(self, /) -> tuple[int | str, ...]"),
          "A size that varies is a formula, as in '32*s0'.")
      .def_prop_ro(
          "typical_shape", [](const Parameter& self) { return shape_tuple(self.typical_shape()); },
          "The shape when every variable has its typical value.")
      .def_ro("overwritten", &Parameter::overwritten, "Whether a call updates this input in place.")
      .def_ro("state", &Parameter::state, "Whether this input carries a Core ML model's state.")
      .def_ro("default_value", &Parameter::default_value, "What `predict` fills an optional input with.")
      .def_ro("colors", &Parameter::colors)
      .def_ro("open_type", &Parameter::open_type,
              "A type that only a call settles, as the program spells it.")
      .def("__repr__", [](const Parameter& self) { return spell(self); });
}

void bind_weight_info(nb::module_& module) {
  nb::class_<WeightInfo> type(module, "WeightInfo", "A tensor that is stored outside the program's text.");
  define_dtype(type);
  type.def_ro("scope", &WeightInfo::scope)
      .def_ro("key", &WeightInfo::key)
      .def_prop_ro("shape", [](const WeightInfo& self) { return shape_tuple(self.shape); })
      .def("__repr__", [](const WeightInfo& self) { return self.name() + ": " + self.type_string(); });
}

}  // namespace

void bind_signature(nb::module_& module) {
  bind_parameter(module);
  bind_weight_info(module);

  nb::class_<SizeVariable>(module, "SizeVariable", "A number that each call takes from its inputs' shapes.")
      .def_ro("name", &SizeVariable::name)
      .def_ro("min", &SizeVariable::min)
      .def_ro("max", &SizeVariable::max)
      .def_ro("typical", &SizeVariable::typical,
              "The program's default, or else its smallest declared value.")
      .def("__repr__", [](const SizeVariable& self) {
        return fmt::format("{}: {} {}", self.name, self.min,
                           self.max ? fmt::format("to {}", *self.max) : "or more");
      });

  nb::class_<Classifier>(module, "Classifier", "What the results of a Core ML classifier mean.")
      .def_ro("best", &Classifier::best, "The result that holds the position of the best label.")
      .def_ro("probabilities", &Classifier::probabilities, "The result that holds each label's probability.")
      .def_ro("labels", &Classifier::labels)
      .def_ro("numbered", &Classifier::numbered, "Whether the labels are integers, spelled in decimal.");

  nb::class_<Signature>(module, "Signature", "What a function takes and gives.")
      .def_ro("inputs", &Signature::inputs)
      .def_ro("results", &Signature::results)
      .def_ro("sizes", &Signature::sizes)
      .def_ro("weights", &Signature::weights, "Only those that the function needs.")
      .def_ro("classifier", &Signature::classifier)
      .def_ro("why_per_call", &Signature::why_per_call, "Empty if one compilation serves every size.")
      .def("__repr__",
           [](const Signature& self) { return spell(self.inputs) + " -> " + spell(self.results); });
}

}  // namespace tidemill::python
