#include "ir/op.h"

#include <array>

namespace tidemill::ir {

const OpInfo& info(Op op) {
  using enum OpInfo::Domain;
  // One call to the C library for each lane.
  constexpr int kCall = 200;
  // clang-format off
  static constexpr auto kTable = std::to_array<OpInfo>({
      {"cast", 1, Any, false, 0},            {"bitcast", 1, Any, false, 1},
      {"neg", 1, Any, false, 1},             {"abs", 1, Any, false, 1},
      {"not", 1, Bits, false, 1},            {"popcount", 1, Bits, false, 4},
      {"floor", 1, Floats, false, 1},        {"ceil", 1, Floats, false, 1},
      {"trunc", 1, Floats, false, 1},        {"round_even", 1, Floats, false, 1},
      {"sqrt", 1, Floats, false, 10},        {"exp", 1, Floats, false, 25},
      {"expm1", 1, Floats, false, 35},       {"log", 1, Floats, false, 30},
      {"log1p", 1, Floats, false, 40},       {"sin", 1, Floats, false, 40},
      {"cos", 1, Floats, false, 40},         {"tanh", 1, Floats, false, 40},
      {"erf", 1, Floats, false, 40},         {"exp2", 1, Floats, false, kCall},
      {"log2", 1, Floats, false, kCall},     {"log10", 1, Floats, false, kCall},
      {"cbrt", 1, Floats, false, kCall},     {"tan", 1, Floats, false, kCall},
      {"asin", 1, Floats, false, kCall},     {"acos", 1, Floats, false, kCall},
      {"atan", 1, Floats, false, kCall},     {"sinh", 1, Floats, false, kCall},
      {"cosh", 1, Floats, false, kCall},     {"asinh", 1, Floats, false, kCall},
      {"acosh", 1, Floats, false, kCall},    {"atanh", 1, Floats, false, kCall},
      {"erfc", 1, Floats, false, kCall},     {"lgamma", 1, Floats, false, kCall},
      {"atan2", 2, Floats, false, kCall},    {"hypot", 2, Floats, false, kCall},
      {"copysign", 2, Floats, false, 1},     {"add", 2, Any, false, 1},
      {"sub", 2, Any, false, 1},             {"mul", 2, Any, false, 1},
      {"div", 2, Any, false, 8},             {"rem", 2, Any, false, 100},
      {"pow", 2, Floats, false, kCall},      {"min", 2, Any, false, 2},
      {"max", 2, Any, false, 2},             {"and", 2, Bits, false, 1},
      {"or", 2, Bits, false, 1},             {"xor", 2, Bits, false, 1},
      {"shift_left", 2, Bits, false, 1},     {"shift_right", 2, Bits, false, 1},
      {"equal", 2, Any, true, 1},            {"not_equal", 2, Any, true, 1},
      {"less", 2, Any, true, 1},             {"less_equal", 2, Any, true, 1},
      {"select", 3, Any, false, 1},
  });
  // clang-format on
  static_assert(kTable.size() == static_cast<std::size_t>(Op::Select) + 1);
  return kTable[static_cast<std::size_t>(op)];
}

}  // namespace tidemill::ir
