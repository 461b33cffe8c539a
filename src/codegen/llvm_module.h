#pragma once

// What the two compilers share. LLVM's headers are slow to compile, so only they include this.

#include <llvm/AsmParser/Parser.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

#include "support/error.h"

namespace tidemill::codegen {

inline void check(llvm::Error error) {
  if (error) throw std::runtime_error("LLVM: " + llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

/// LLVM's list of targets has no lock, so both are entered before either is looked up.
inline void register_targets() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
  });
}

inline std::unique_ptr<llvm::Module> parse_module(const std::string& ir, llvm::LLVMContext& context,
                                                  const llvm::TargetMachine& machine) {
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(ir, problem, context);
  if (!module) {
    throw std::logic_error(fmt::format("internal error: {} in `{}`", problem.getMessage().str(),
                                       problem.getLineContents().str()));
  }
  module->setDataLayout(machine.createDataLayout());
  return module;
}

inline void run_passes(llvm::Module& module, llvm::TargetMachine& machine, const char* pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  llvm::ModulePassManager passes;
  check(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

inline std::string print_assembly(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::SmallString<0> text;
  {
    llvm::raw_svector_ostream stream(text);
    llvm::legacy::PassManager passes;
    ensure(!machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile),
           "LLVM can print assembly");
    passes.run(module);
  }
  return std::string(text);
}

}  // namespace tidemill::codegen
