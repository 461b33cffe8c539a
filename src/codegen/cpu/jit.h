#pragma once

#include <memory>
#include <string>

#include "codegen/cpu/target.h"

namespace tidemill::codegen {

/// Everything beside the IR that its machine code depends on.
std::string compiler_identity(const Target& target);

/// Compiles LLVM IR to object files. Each thread needs its own.
class Compiler {
 public:
  explicit Compiler(const Target& target);
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;
  ~Compiler();

  std::string compile(const std::string& ir, const std::string& entry_name);
  /// The same code, as text.
  std::string assembly(const std::string& ir, const std::string& entry_name);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Holds object files in executable memory.
class Linker {
 public:
  Linker();
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;
  ~Linker();

  void* link(const std::string& object, const std::string& entry_name);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

constexpr std::size_t kDigestLength = 32;
/// A cryptographic hash, in hexadecimal.
std::string digest(std::string_view bytes);

}  // namespace tidemill::codegen
