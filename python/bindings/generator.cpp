#include "tidemill/generator.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "unlocked.h"

namespace tidemill::python {
namespace {

/// A request, its token and why it ended. A call leaves the caches cold, and bound classes then cost more.
auto step_as_tuples(Generator& generator) {
  static constexpr auto kFinishes = std::to_array<std::string_view>({"stop", "length", "context"});
  std::vector<std::tuple<std::int64_t, std::int64_t, std::optional<std::string_view>>> tuples;
  for (const auto& [request, token, finish] : generator.step())
    tuples.emplace_back(request, token,
                        finish ? std::optional(kFinishes[static_cast<int>(*finish)]) : std::nullopt);
  return tuples;
}

}  // namespace

void bind_generator(nb::module_& module) {
  using namespace nb::literals;
  using Tokens = std::vector<std::int64_t>;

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
      .def("step", step_as_tuples, nb::call_guard<Unlocked>());
}

}  // namespace tidemill::python
