#include "ir/op.h"

#include <array>

namespace tidemill::ir {

const OpInfo& info(Op op) {
  using enum OpInfo::Domain;
  static constexpr auto kTable = std::to_array<OpInfo>({
      {"cast", 1, Any, false, 0},     {"neg", 1, Any, false, 1},           {"abs", 1, Any, false, 1},
      {"not", 1, Bits, false, 1},     {"floor", 1, Floats, false, 1},      {"ceil", 1, Floats, false, 1},
      {"trunc", 1, Floats, false, 1}, {"round_even", 1, Floats, false, 1}, {"sqrt", 1, Floats, false, 10},
      {"exp", 1, Floats, false, 25},  {"log", 1, Floats, false, 30},       {"sin", 1, Floats, false, 40},
      {"cos", 1, Floats, false, 40},  {"tanh", 1, Floats, false, 40},      {"erf", 1, Floats, false, 40},
      {"add", 2, Any, false, 1},      {"sub", 2, Any, false, 1},           {"mul", 2, Any, false, 1},
      {"div", 2, Any, false, 8},      {"rem", 2, Any, false, 100},         {"pow", 2, Floats, false, 200},
      {"min", 2, Any, false, 2},      {"max", 2, Any, false, 2},           {"and", 2, Bits, false, 1},
      {"or", 2, Bits, false, 1},      {"xor", 2, Bits, false, 1},          {"equal", 2, Any, true, 1},
      {"not_equal", 2, Any, true, 1}, {"less", 2, Any, true, 1},           {"less_equal", 2, Any, true, 1},
      {"select", 3, Any, false, 1},
  });
  static_assert(kTable.size() == static_cast<std::size_t>(Op::Select) + 1);
  return kTable[static_cast<std::size_t>(op)];
}

}  // namespace tidemill::ir
