#include "codegen/cuda/ptx.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>

#include "codegen/function.h"
#include "codegen/llvm_module.h"

namespace tidemill::codegen::cuda {
namespace {

/// The driver's own compiler unrolls and schedules.
constexpr const char* kPtxPasses =
    "always-inline,globaldce,"
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse)";
constexpr const char* kPtxVersion = "+ptx81";

std::unique_ptr<llvm::TargetMachine> gpu_machine(int architecture) {
  static std::once_flag once;
  std::call_once(once, [] {
    register_targets();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget("", triple, problem);
  ensure(target != nullptr, "LLVM has the NVPTX target");
#if LLVM_VERSION_MAJOR >= 21
  const llvm::Triple& name = triple;
#else
  const std::string& name = triple.str();
#endif
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(name, fmt::format("sm_{}", architecture), kPtxVersion, {}, std::nullopt));
}

/// A GPU has no C library. NVIDIA's has the same functions under a prefix, and they are inlined.
void link_maths(llvm::Module& module, const MathsLibrary& maths) {
  bool is_needed = false;
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() || function.isIntrinsic()) continue;
    function.setName("__nv_" + function.getName().str());
    is_needed = true;
  }
  if (!is_needed) return;
  auto library = llvm::getLazyBitcodeModule({maths(), "libdevice"}, module.getContext());
  if (!library) fail("libdevice.10.bc cannot be read: {}", llvm::toString(library.takeError()));
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded))
    fail("libdevice.10.bc cannot be linked");
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.getName() == Function::kEntry) continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
}

}  // namespace

std::string compile_ptx(const std::string& ir, const std::string& entry_name, int architecture,
                        const MathsLibrary& maths) {
  const std::unique_ptr<llvm::TargetMachine> machine = gpu_machine(architecture);
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = parse_module(ir, context, *machine);
  link_maths(*module, maths);
  llvm::Function* entry = module->getFunction(Function::kEntry);
  entry->setName(entry_name);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  entry->setConvergent();
  // A warp takes an indirect branch one target at a time.
  entry->addFnAttr("no-jump-tables", "true");
  run_passes(*module, *machine, kPtxPasses);
  return print_assembly(*module, *machine);
}

std::string ptx_identity(int architecture) {
  return fmt::format("{} sm_{} {} {}", LLVM_VERSION_STRING, architecture, kPtxVersion, kPtxPasses);
}

}  // namespace tidemill::codegen::cuda
