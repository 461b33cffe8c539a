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

/// The `out=` overloads whose names do not follow from those of their plain forms.
constexpr std::pair<std::string_view, std::string_view> kIrregularOuts[] = {
    {"all.all_out", "all"},
    {"any.all_out", "any"},
    {"div.out_mode", "div.Tensor_mode"},
    {"divide.out_mode", "divide.Tensor_mode"},
    {"kthvalue.values", "kthvalue"},
    {"max.dim_max", "max.dim"},
    {"max.out", "max.other"},
    {"max.unary_out", "max"},
    {"mean.dtype_out", "mean"},
    {"median.dim_values", "median.dim"},
    {"min.dim_min", "min.dim"},
    {"min.out", "min.other"},
    {"min.unary_out", "min"},
    {"mode.values", "mode"},
    {"nanmedian.dim_values", "nanmedian.dim"},
    {"norm.dtype_out", "norm.ScalarOpt_dim_dtype"},
    {"norm.out", "norm.ScalarOpt_dim"},
    {"prod.int_out", "prod.dim_int"},
    {"sort.values", "sort"},
    {"sort.values_stable", "sort.stable"},
    {"sum.IntList_out", "sum.dim_IntList"},
    {"topk.values", "topk"},
    {"xlogy.OutScalar_Other", "xlogy.Scalar_Other"},
    {"xlogy.OutScalar_Self", "xlogy.Scalar_Self"},
    {"xlogy.OutTensor", "xlogy.Tensor"}};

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

/// Here `stem` lacks `aten.`, and `overload` its dot.
const RuleTable::Entry* RuleTable::find_without_out(std::string_view stem, std::string_view overload) const {
  const auto find_aten = [&](std::string_view name, std::string_view ending = "") {
    return find_exactly(fmt::format("aten.{}{}{}", name, ending.empty() ? "" : ".", ending));
  };
  const std::string name = fmt::format("{}.{}", stem, overload);
  for (const auto& [out, plain] : kIrregularOuts) {
    if (out == name) return find_aten(plain);
  }
  // These lose operands in that form, so that the others would be misread.
  if (stem.ends_with("_like")) return nullptr;
  if (overload.ends_with("_out")) return find_aten(stem, overload.substr(0, overload.rfind('_')));
  if (overload != "out" && overload != "output" && overload != "grad_input") return nullptr;
  const Entry* on_tensors = find_aten(stem, "Tensor");
  return on_tensors ? on_tensors : find_aten(stem);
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
  const std::string_view overload = name.substr(stem_end);
  const bool is_aten = name.starts_with("aten.");
  const bool in_place = is_aten && stem.ends_with('_') && !stem.ends_with("__");
  if (const Entry* entry = find_exactly(name)) return {entry, in_place ? Form::InPlace : Form::Plain};
  if (!is_aten) return {};
  // Python's `&=` and the like.
  if (stem.starts_with("aten.__i"))
    return {find_exactly(fmt::format("aten.__{}{}", stem.substr(8), overload)), Form::InPlace};
  for (const std::string_view ending : {"_", "_copy", "_functional"}) {
    if (!stem.ends_with(ending)) continue;
    const std::string plain = fmt::format("{}{}", stem.substr(0, stem.size() - ending.size()), overload);
    if (const Entry* entry = find_exactly(plain)) return {entry, in_place ? Form::InPlace : Form::Pure};
  }
  if (overload.empty()) return {};
  return {find_without_out(stem.substr(5), overload.substr(1)), Form::Out};
}

std::string_view display_name(const mlir::Operation& op) {
  const mlir::Attribute* name = op.name == "torch.operator" ? op.find("name") : nullptr;
  return name ? name->text : op.name;
}

}  // namespace tidemill::frontend
