#include "kernels/random_graph.h"

#include <cstdlib>

#include "ir/print.h"
#include "runtime/cpu/partition.h"

namespace tidemill::testing {
namespace {

int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

TEST(RandomGraphs, AgreeWithTheReference) {
  const int first = setting("TIDEMILL_FIRST_GRAPH", 0);
  const int end = first + setting("TIDEMILL_RANDOM_GRAPHS", 300);
  const double usual_work = runtime::least_work;
  for (int seed = first; seed < end; ++seed) {
    // A crash then shows its seed.
    if (end - first > 1000) std::cerr << "seed " << seed << '\r';
    // The periods have no common factor, so every combination comes round.
    const Precision precision = seed % 5 < 4 ? Precision(seed % 5) : Precision::Default;
    Program p(targets()[seed % 4 < 3 ? seed % 4 : 0], {precision, 1 + (seed % 3), true, gpu_under_test()});
    p.guard = std::array{GuardPages::None, GuardPages::After, GuardPages::Before}[seed % 7 % 3];
    runtime::least_work = seed % 11 < 2 ? usual_work : 64;
    try {
      RandomGraph graph(p, seed);
      for (int call = 0; call < 2; ++call) {
        const ::testing::AssertionResult agrees = p.agrees(graph.inputs(), graph.tolerance(precision));
        if (!agrees) throw std::runtime_error(agrees.message());
      }
    } catch (const std::exception& error) {
      ADD_FAILURE() << "seed " << seed << ": " << error.what() << '\n'
                    << (end == first + 1 ? ir::print(p.graph) : "");
    }
  }
  runtime::least_work = usual_work;
}

}  // namespace
}  // namespace tidemill::testing
