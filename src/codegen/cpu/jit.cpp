#include "codegen/cpu/jit.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/TargetParser/Host.h>

#include <cstdlib>

#include "codegen/function.h"
#include "codegen/llvm_module.h"
#include "support/error.h"

namespace tidemill::codegen {
namespace {

/// The generators have already vectorised, hoisted and unrolled, so a little tidying is all that pays.
constexpr const char* kPasses =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse)";

llvm::orc::JITTargetMachineBuilder machine_builder(const Target& target) {
  register_targets();
  llvm::orc::JITTargetMachineBuilder builder{llvm::Triple(llvm::sys::getProcessTriple())};
  builder.setCPU(target.cpu).setFeatures(target.features);
  builder.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
  return builder;
}

Target detect() {
  Target target;
  if (const char* forced = std::getenv("TIDEMILL_CPU")) {
    target.cpu = forced;
    if (!checked(machine_builder({}).createTargetMachine())->getMCSubtargetInfo()->isCPUStringValid(forced)) {
      fail("TIDEMILL_CPU: LLVM knows no processor named '{}'", forced);
    }
  } else {
    target.cpu = llvm::sys::getHostCPUName();
    std::vector<std::string> features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures())
      features.push_back((feature.second ? "+" : "-") + feature.first().str());
    std::ranges::sort(features);
    target.features = llvm::join(features, ",");
  }
  const auto machine = checked(machine_builder(target).createTargetMachine());
  const auto has = [&](const char* features) {
    return machine->getMCSubtargetInfo()->checkFeatures(features);
  };
  target.fast_subnormals = target.cpu.starts_with("znver");
  if (!machine->getTargetTriple().isX86()) {
    target.tile_vectors = 4;
  } else if (has("+avx512bw")) {
    target.lanes = 16;
    target.tile_vectors = 4;
    target.int16_dot = Target::PairDot::Native;
    target.has_masks = target.has_avx512 = true;
    target.looks_up_bytes = has("+avx512vbmi");
    target.has_spare_adders = has("+avx512vnni") && target.cpu.starts_with("znver");
    // Intel's bf16 dot product is no faster than its f32 multiply-add.
    if (has("+avx512bf16") && target.cpu.starts_with("znver")) target.bf16_dot = Target::PairDot::Native;
  } else if (has("+avx2")) {
    target.lanes = 8;
    target.int16_dot = Target::PairDot::Native;
  }
  return target;
}

}  // namespace

const Target& Target::host() {
  static const Target target = detect();
  return target;
}

std::string compiler_identity(const Target& target) {
  return fmt::format("{} {} {} {} {}", LLVM_VERSION_STRING, llvm::sys::getProcessTriple(), target.cpu,
                     target.features, kPasses);
}

struct Compiler::State {
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;

  std::unique_ptr<llvm::Module> optimize(const std::string& ir, const std::string& entry_name);
};

Compiler::Compiler(const Target& target) : state_(std::make_unique<State>()) {
  state_->machine = checked(machine_builder(target).createTargetMachine());
}

Compiler::~Compiler() = default;

std::unique_ptr<llvm::Module> Compiler::State::optimize(const std::string& ir,
                                                        const std::string& entry_name) {
  std::unique_ptr<llvm::Module> module = parse_module(ir, context, *machine);
  llvm::Function* entry = module->getFunction(Function::kEntry);
  entry->setName(entry_name);
  entry->addFnAttr("prefer-vector-width", "512");
  entry->addFnAttr("min-legal-vector-width", "512");

  run_passes(*module, *machine, kPasses);
  return module;
}

std::string Compiler::compile(const std::string& ir, const std::string& entry_name) {
  return checked(llvm::orc::SimpleCompiler(*state_->machine)(*state_->optimize(ir, entry_name)))
      ->getBuffer()
      .str();
}

std::string Compiler::assembly(const std::string& ir, const std::string& entry_name) {
  return print_assembly(*state_->optimize(ir, entry_name), *state_->machine);
}

struct Linker::State {
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

Linker::Linker() : state_(std::make_unique<State>()) {
  state_->jit =
      checked(llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(machine_builder(Target::host())).create());
  // Kernels call into these, which are not in the global scope of a process that loaded tidemill privately.
  for (const char* library : {"libm.so.6", "libgcc_s.so.1"}) {
    state_->jit->getMainJITDylib().addGenerator(
        checked(llvm::orc::DynamicLibrarySearchGenerator::Load(library, '\0')));
  }
}

Linker::~Linker() = default;

void* Linker::link(const std::string& object, const std::string& entry_name) {
  check(state_->jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
  return checked(state_->jit->lookup(entry_name)).toPtr<void*>();
}

std::string digest(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash<kDigestLength / 2>(llvm::arrayRefFromStringRef(bytes)), true);
}

}  // namespace tidemill::codegen
