// An MLIR file as a Program: the syntax tree, the interpreter, and every dialect's rules.

#include <algorithm>

#include "frontend/formats.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/stand_in.h"
#include "frontend/linalg/rules.h"
#include "frontend/mlir/foreign.h"
#include "frontend/torch/rules.h"

namespace tidemill::frontend {
namespace {

const RuleTable& all_rules() {
  static const RuleTable kRules = [] {
    RuleTable table;
    torch::add_rules(table);
    linalg::add_rules(table);
    return table;
  }();
  return kRules;
}

SymbolTable native_symbols(const mlir::Module& module) {
  refuse_foreign(module);
  return SymbolTable(module);
}

class MlirProgram final : public Program {
 public:
  explicit MlirProgram(Source source)
      : module_(mlir::parse(std::move(source))), symbols_(native_symbols(module_)) {}

  std::string format() const override { return "Torch-MLIR"; }

  std::vector<std::string> functions() const override {
    return {symbols_.public_functions().begin(), symbols_.public_functions().end()};
  }

  std::vector<std::pair<std::string, int>> op_counts(const std::string& function) const override {
    return symbols_.census(entry(function), all_rules()).counts();
  }

  Lowered lower(const std::string& function) const override {
    return Interpreter::lower(symbols_, all_rules(), supported_entry(function));
  }

  Lowered lower_for(const std::string& function, std::span<const Tensor> inputs) const override {
    return Interpreter::lower(symbols_, all_rules(), supported_entry(function), {.given = inputs});
  }

  Lowered lower_or_defer(const std::string& function) const override {
    return frontend::lower_or_defer(symbols_, all_rules(), supported_entry(function));
  }

 private:
  const Function& supported_entry(const std::string& name) const {
    symbols_.census(entry(name), all_rules()).require_supported(module_.source.file);
    return entry(name);
  }
  const Function& entry(const std::string& name) const {
    if (std::ranges::count(symbols_.public_functions(), name) == 0)
      fail_no_function(*this, module_.source.file, name);
    return *symbols_.function(name);
  }

  mlir::Module module_;
  SymbolTable symbols_;
};

}  // namespace

std::unique_ptr<Program> read_mlir(Source source) { return std::make_unique<MlirProgram>(std::move(source)); }

}  // namespace tidemill::frontend
