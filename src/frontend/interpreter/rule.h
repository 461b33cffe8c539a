#pragma once

#include <limits>
#include <unordered_map>

#include "frontend/interpreter/call.h"

namespace tidemill::frontend {

/// How many operands an op takes. A rule must account for every one.
struct Arity {
  Arity(int count) : min(count), max(count) {}  // NOLINT(google-explicit-constructor)
  Arity(int min, int max) : min(min), max(max) {}
  int min;
  int max;
};

inline const Arity kAnyArity{0, std::numeric_limits<int>::max()};

using Lowering = Datum (*)(const Call&);

/// How an op is lowered.
struct Rule {
  /// `names` are separated by spaces, and lack the prefix `torch.`. `Lower` is a lambda without captures.
  template <class Lower>
    requires std::is_class_v<Lower>
  Rule(std::string_view names, Arity arity, Lower)
      : Rule(names, arity, +[](const Call& call) -> Datum { return Lower()(call); }) {}
  Rule(std::string_view names, Arity arity, Lowering lower) : names(names), arity(arity), lower(lower) {}

  std::string_view names;
  Arity arity;
  Lowering lower;
};

using Rules = std::vector<Rule>;

/// What a family of rules does with complex tensors.
enum class OnComplex : std::uint8_t {
  /// It sees them as they are, and refuses those that it does not expect.
  Passes,
  /// It only moves elements, so it runs once for the real parts and once for the imaginary ones.
  RunsPerPart,
  /// The same, and its integer tensors are indices, which both runs share.
  IndexesPerPart,
  /// It takes over from the rules of the same names.
  Overrides,
};

class RuleTable {
 public:
  struct Entry {
    Arity arity;
    Lowering lower;
    OnComplex on_complex;
    Lowering lower_complex = nullptr;

    Datum apply(const Call& call) const;
  };

  /// ATen has most ops in several forms, which differ only in where the results go.
  enum class Form : std::uint8_t {
    Plain,
    /// `add_` overwrites its first operand.
    InPlace,
    /// `add.out` has a last operand for each result.
    Out,
    /// `_functional` and `_copy` leave every operand as it is.
    Pure,
  };

  struct Match {
    /// Null if the op is not supported.
    const Entry* entry = nullptr;
    Form form = Form::Plain;
  };

  void add(const Rules& rules, OnComplex on_complex = OnComplex::Passes);
  Match find(const mlir::Operation& op) const;
  const Entry& named(std::string_view name) const { return entries_.at(name); }
  std::vector<std::string_view> names() const;

 private:
  const Entry* find_exactly(std::string_view name) const;
  const Entry* find_without_out(std::string_view stem, std::string_view overload) const;
  std::unordered_map<std::string_view, Entry> entries_;
};

/// The name that messages use: the op's own, or the one that a `torch.operator` stands for.
std::string_view display_name(const mlir::Operation& op);

}  // namespace tidemill::frontend
