#pragma once

#include "frontend/coreml/scope.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {

/// One op with its arguments, as its rule sees it. An accessor fails on an argument of another kind, and on
/// a missing one unless it has a default.
class Call {
 public:
  Call(Scope& scope, const Operation& op) : scope_(scope), op_(op) {}
  void bind(std::string_view key, std::vector<Datum> values);
  /// Fails if the rule passed over an argument, which would otherwise be ignored in silence.
  void require_all_read() const;

  Scope& scope() const { return scope_; }
  ir::Graph& graph() const { return scope_.graph(); }
  int opset() const { return scope_.opset(); }
  /// There must be `count`.
  const std::vector<Block>& blocks(std::size_t count) const;
  std::int64_t result_count() const { return std::ssize(op_.outputs); }
  const Type& declared_type() const;
  DType declared_dtype() const { return declared_type().dtype(); }

  bool has(std::string_view key) const;
  /// Accepts an argument that makes no difference.
  void ignore(std::string_view key) const;
  const std::vector<Datum>& values(std::string_view key) const;
  template <class Kind>
  const Kind& one(std::string_view key) const {
    return std::get<Kind>(one_like(key, Kind()));
  }
  Array tensor(std::string_view key) const { return one<Array>(key); }
  Array optional_tensor(std::string_view key) const { return has(key) ? tensor(key) : Array(); }
  std::vector<Array> tensors(std::string_view key) const;
  std::string text(std::string_view key, std::optional<std::string_view> otherwise = {}) const;
  /// The meaning of a string that must be one of several.
  template <class Meaning>
  Meaning choice(std::string_view key, std::optional<std::string_view> otherwise,
                 std::initializer_list<std::pair<std::string_view, Meaning>> meanings) const {
    const std::string given = text(key, otherwise);
    for (const auto& [spelling, meaning] : meanings) {
      if (spelling == given) return meaning;
    }
    fail("the {} `{}` is not known", key, given);
  }
  /// An element type, by its name.
  DType dtype(std::string_view key, std::optional<std::string_view> otherwise = {}) const;
  double real(std::string_view key, std::optional<double> otherwise = {}) const;

  /// Integers, which may depend on the inputs. A call fails if one that depends on their values is negative.
  Shape sizes(std::string_view key) const { return measured(key, 0); }
  Shape sizes(std::string_view key, std::int64_t count) const { return counted(key, sizes(key), count); }
  /// Integers of either sign.
  Shape positions(std::string_view key, std::int64_t count) const;
  /// Integers or booleans that may not.
  std::vector<std::int64_t> integers(std::string_view key) const;
  /// Exactly `count` of them.
  std::vector<std::int64_t> integers(std::string_view key, std::int64_t count, std::int64_t otherwise) const;
  std::int64_t integer(std::string_view key, std::optional<std::int64_t> otherwise = {}) const;
  std::int64_t positive(std::string_view key, std::optional<std::int64_t> otherwise = {}) const;
  bool flag(std::string_view key, bool otherwise = false) const { return integer(key, otherwise) != 0; }
  /// Without the argument, every axis of `x`.
  ops::Axes axes(std::string_view key, Array x) const;

 private:
  struct Bound {
    std::string_view key;
    std::vector<Datum> values;
    mutable bool read = false;
  };
  Shape measured(std::string_view key, std::int64_t least) const;
  template <class Vector>
  static Vector counted(std::string_view key, Vector elements, std::int64_t count) {
    if (std::ssize(elements) != count)
      fail("`{}` must have {} elements, not {}", key, count, elements.size());
    return elements;
  }
  const Datum& one_like(std::string_view key, const Datum& example) const;

  Scope& scope_;
  const Operation& op_;
  mutable bool blocks_read_ = false;
  std::vector<Bound> arguments_;
};

}  // namespace tidemill::frontend::coreml
