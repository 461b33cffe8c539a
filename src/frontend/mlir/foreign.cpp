#include "frontend/mlir/foreign.h"

#include "support/error.h"

namespace tidemill::frontend::mlir {
namespace {

struct Foreign {
  /// The starts of op names that give it away, separated by spaces.
  std::string_view prefixes;
  std::string_view what;
  std::string_view remedy;
};

constexpr std::string_view kExportAgain =
    "export the PyTorch model with `iree.turbine.aot.export`, or with `torch_mlir.fx.export_and_import`";
constexpr std::string_view kEarlierStage = "use the file that went into that compilation";

constexpr Foreign kForeign[] = {
    {"torch.nn_module torch.class_type", "a TorchScript object graph",
     "`torch-mlir-opt --torchscript-module-to-torch-backend-pipeline FILE` turns it into functions"},
    {"onnx.", "an imported ONNX model",
     "`torch-mlir-opt --torch-onnx-to-torch-backend-pipeline FILE` turns its ops into ATen's"},
    {"stablehlo. mhlo. chlo. vhlo.", "a StableHLO program", kExportAgain},
    {"tosa.", "a TOSA program", kExportAgain},
    {"tf. tfl. tf_executor.", "a TensorFlow program", kExportAgain},
    {"stream. vm. hal.executable flow.executable flow.dispatch", "a late stage of IREE's compiler",
     kEarlierStage},
    {"llvm. memref. gpu.", "a program that has been lowered to memory operations", kEarlierStage},
};

void refuse_any(const Module& module, const std::vector<Operation>& operations) {
  for (const Operation& op : operations) {
    const Attribute* inner = op.name == "torch.operator" ? op.find("name") : nullptr;
    const std::string_view name = inner ? inner->text : op.name;
    if (name.starts_with("torch.aten.") || name.starts_with("torch.constant.")) continue;
    for (const auto& [prefixes, what, remedy] : kForeign) {
      for (Scanner scanner(prefixes); !scanner.at_end();) {
        if (name.starts_with(scanner.word()))
          fail("{}:{}: {}: this is {}, which does not run here; {}", module.source.file, op.line, name, what,
               remedy);
      }
    }
    for (const Region& region : op.regions) refuse_any(module, region.operations);
  }
}

}  // namespace

void refuse_foreign(const Module& module) { refuse_any(module, module.operations); }

}  // namespace tidemill::frontend::mlir
