#include "tidemill/generator.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "unlocked.h"

namespace tidemill::python {

void bind_generator(nb::module_& module) {
  using namespace nb::literals;
  using Tokens = std::vector<std::int64_t>;

  nb::enum_<Finish>(module, "Finish")
      .value("stop", Finish::Stop)
      .value("length", Finish::Length)
      .value("context", Finish::Context);
  nb::class_<NewToken>(module, "NewToken")
      .def_ro("request", &NewToken::request)
      .def_ro("token", &NewToken::token)
      .def_ro("finish", &NewToken::finish);
  nb::class_<GeneratorStatistics>(module, "GeneratorStatistics", "Totals since the generator was made.")
      .def_ro("prefill_calls", &GeneratorStatistics::prefill_calls)
      .def_ro("decode_calls", &GeneratorStatistics::decode_calls)
      .def_ro("new_tokens", &GeneratorStatistics::new_tokens)
      .def_ro("peak_pages", &GeneratorStatistics::peak_pages)
      .def_ro("model_seconds", &GeneratorStatistics::model_seconds)
      .def_ro("other_seconds", &GeneratorStatistics::other_seconds);

  nb::class_<Generator>(module, "Generator")
      .def_static(
          "make",
          [](const Model& model, const Weights& weights, const CompileOptions& options, bool random,
             std::int64_t page_size, std::int64_t context, std::int64_t max_pages, bool gives_probabilities) {
            return Generator(model, weights,
                             {options, random ? Missing::Random : Missing::Refuse, page_size, context,
                              max_pages, gives_probabilities});
          },
          "model"_a, "weights"_a, "options"_a, "random"_a, "page_size"_a, "context"_a, "max_pages"_a,
          "gives_probabilities"_a, nb::call_guard<Unlocked>())
      .def_prop_ro("remarks", &Generator::remarks)
      .def_prop_ro("context", &Generator::context)
      .def_prop_ro("statistics", &Generator::statistics, nb::rv_policy::copy)
      .def(
          "submit",
          [](Generator& self, Tokens prompt, std::int64_t max_new_tokens, Tokens stop_tokens,
             double temperature, int top_k, double top_p, std::uint64_t seed) {
            return self.submit({std::move(prompt),
                                max_new_tokens,
                                std::move(stop_tokens),
                                {temperature, top_k, top_p, seed}});
          },
          "prompt"_a, "max_new_tokens"_a, "stop_tokens"_a, "temperature"_a, "top_k"_a, "top_p"_a, "seed"_a)
      .def("cancel", &Generator::cancel, "request"_a)
      .def("step", [](Generator& self) { return self.step(); }, nb::call_guard<Unlocked>());
}

}  // namespace tidemill::python
