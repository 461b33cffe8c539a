#include "frontend/interpreter/rule.h"

#include <algorithm>

#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend {
namespace {

bool holds_complex(const Datum& datum) {
  const List* list = datum.get_if<List>();
  return list ? std::ranges::any_of(*list, holds_complex) : datum.get_if<Complex>() != nullptr;
}

/// One part of each tensor. The imaginary part of a real one is zero.
List parts_of(std::span<const Datum> data, Array Complex::* part, OnComplex on_complex) {
  List parts(data.begin(), data.end());
  for (Datum& datum : parts) {
    if (const Complex* z = datum.get_if<Complex>()) {
      datum = Array(z->*part);
    } else if (const List* list = datum.get_if<List>()) {
      datum = parts_of(*list, part, on_complex);
    } else if (const Array* x = datum.get_if<Array>(); x && part == &Complex::imaginary) {
      const bool is_index = on_complex == OnComplex::IndexesPerPart && !is_float(x->dtype());
      if (!is_index) datum = ops::full(x->graph(), x->dtype(), 0.0, x->shape());
    }
  }
  return parts;
}

Datum join_parts(const Datum& real, const Datum& imaginary) {
  if (const Array* x = real.get_if<Array>()) return Complex{*x, std::get<Array>(imaginary)};
  List joined = std::get<List>(real);
  for (std::size_t i = 0; i < joined.size(); ++i)
    joined[i] = join_parts(joined[i], std::get<List>(imaginary)[i]);
  return joined;
}

}  // namespace

Datum RuleTable::Entry::apply(const Call& call) const {
  if (call.count() < arity.min || call.count() > arity.max) {
    fail("expected {} operands, not {}", std::clamp(call.count(), arity.min, arity.max), call.count());
  }
  const bool passes = on_complex == OnComplex::Passes && !lower_complex;
  if (passes || std::ranges::none_of(call.operands(), holds_complex)) return lower(call);
  if (lower_complex) return lower_complex(call);
  const auto lower_part = [&](Array Complex::* part) {
    return lower({call.interpreter(), call.op(), parts_of(call.operands(), part, on_complex)});
  };
  const Datum real = lower_part(&Complex::real);
  return join_parts(real, lower_part(&Complex::imaginary));
}

void RuleTable::add(const Rules& rules, OnComplex on_complex) {
  for (const Rule& rule : rules) {
    for (Scanner names(rule.names); !names.at_end();) {
      const std::string_view name = names.word();
      if (on_complex == OnComplex::Overrides) {
        entries_.at(name).lower_complex = rule.lower;
      } else {
        const Entry entry{rule.arity, rule.lower, on_complex};
        ensure(entries_.emplace(name, entry).second, "an op has one rule");
      }
    }
  }
}

const RuleTable::Entry* RuleTable::find_exactly(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

std::vector<std::string_view> RuleTable::names() const {
  std::vector<std::string_view> names;
  for (const auto& [name, entry] : entries_) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

RuleTable::Match RuleTable::find(const mlir::Operation& op) const {
  if (!op.parsed) return {};
  std::string_view name = display_name(op);
  // `valsem` and `pseudo` once marked in-place ops that had been given value semantics.
  for (const std::string_view prefix : {"torch.", "valsem.", "pseudo."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name.ends_with(".default") || name.ends_with(".functional")) name = name.substr(0, name.rfind('.'));
  const std::size_t stem_end = std::min(name.find('.', name.find('.') + 1), name.size());
  const std::string_view stem = name.substr(0, stem_end);
  const bool in_place = name.starts_with("aten.") && stem.ends_with('_') && !stem.ends_with("__");
  if (const Entry* entry = find_exactly(name)) return {entry, in_place};
  if (!name.starts_with("aten.")) return {};
  // ATen has most ops in several forms, which differ only in where the result goes.
  for (const std::string_view form : {"_", "_copy", "_functional"}) {
    if (!stem.ends_with(form)) continue;
    return {
        find_exactly(fmt::format("{}{}", stem.substr(0, stem.size() - form.size()), name.substr(stem_end))),
        in_place};
  }
  return {};
}

std::string_view display_name(const mlir::Operation& op) {
  const mlir::Attribute* name = op.name == "torch.operator" ? op.find("name") : nullptr;
  return name ? name->text : op.name;
}

}  // namespace tidemill::frontend
