// Calls, globals and constants.

#include "frontend/interpreter/constants.h"
#include "frontend/interpreter/names.h"
#include "frontend/interpreter/repairs.h"
#include "frontend/linalg/rules.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

Datum call(const Call& c) {
  const std::string_view name = c.op().attribute("callee").string();
  const Function* callee = c.interpreter().symbols().function(name);
  if (!callee) fail("@{} is not defined", name);
  const std::vector<const mlir::Type*>& types = callee->body.argument_types;
  if (c.count() != std::ssize(types)) fail("@{} takes {} arguments, not {}", name, types.size(), c.count());

  List arguments;
  for (int i = 0; i < c.count(); ++i) {
    arguments.push_back(passes_batched_mask(c, *callee, i) ? c[i] : conform(c[i], *types[i]));
  }
  List results = c.interpreter().call(*callee, std::move(arguments));
  return results.size() == 1 ? results[0] : results;
}

}  // namespace

Rules module_rules() {
  return {
      {"call func.call util.call", kAnyArity, call},
      {"util.global.load ml_program.global_load ml_program.global_load_const", 0,
       [](const Call& c) { return c.interpreter().globals().load(c.op().attribute("global").string()); }},
      {"util.global.store ml_program.global_store", 1,
       [](const Call& c) {
         c.interpreter().globals().store(c.op().attribute("global").string(), c[0]);
         return List();
       }},
      {"flow.tensor.constant util.unfoldable_constant", 0, constant_op},
      // It would print its operands, for debugging.
      {"flow.tensor.trace", kAnyArity, note_trace},
  };
}

}  // namespace tidemill::frontend::linalg
