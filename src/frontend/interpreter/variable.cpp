#include "frontend/interpreter/variable.h"

#include <algorithm>

#include "frontend/interpreter/interpreter.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend {
namespace {

constexpr int kMaxViewDepth = 256;

// By PyTorch's own list of view ops.
constexpr std::string_view kReshapes =
    "alias detach view view_as _unsafe_view unflatten squeeze unsqueeze atleast_1d atleast_2d atleast_3d";
constexpr std::string_view kMayCopy = "reshape reshape_as flatten ravel contiguous";
constexpr std::string_view kOtherViews =
    "as_strided broadcast_to chunk diagonal dsplit expand expand_as hsplit mT movedim narrow numpy_T permute "
    "select slice split split_with_sizes swapaxes swapdims t tensor_split transpose unbind unfold vsplit "
    "real imag view_as_real view_as_complex";
// These give their operand itself when they have nothing to change.
constexpr std::string_view kConversions = "to type_as dropout feature_dropout";

bool lists(std::string_view names, std::string_view name) {
  for (Scanner scanner(names); !scanner.at_end();) {
    if (scanner.word() == name) return true;
  }
  return false;
}

/// `slice`, for `torch.aten.slice.Tensor`.
std::string_view base_name(const mlir::Operation& op) {
  std::string_view name = display_name(op);
  name.remove_prefix(name.find("aten.") + 5);
  return name.substr(0, name.find('.'));
}

bool holds_variable(const Datum& datum) {
  const List* list = datum.get_if<List>();
  return list ? std::ranges::any_of(*list, holds_variable)
              : datum.get_if<std::shared_ptr<Variable>>() != nullptr;
}

/// Whether an op updates a value tensor and drops the result, in a program whose author saw the update: the
/// FX importer, which marks its functions, passes on such ops from graphs that were not made functional. In
/// the lazy tensor core's exports they mean nothing.
bool loses_update(const Call& call) {
  const SymbolTable& symbols = call.interpreter().symbols();
  if (call[0].get_if<std::shared_ptr<Variable>>() || call.op().result_types.size() != 1) return false;
  return !symbols.module().is_used[call.op().first_result] &&
         symbols.function(symbols.public_functions().front())->op.find("torch.assume_strict_symbolic_shapes");
}

/// An in-place op's result has its operand's type.
Datum typed_like(const Datum& result, const Datum& self) {
  const Array* x = result.get_if<Array>();
  const Array* like = self.get_if<Array>();
  return x && like ? ops::convert(*x, like->dtype()) : result;
}

bool converts_nothing(const Call& call, const Datum& result) {
  const Array* x = result.get_if<Array>();
  if (!x || x->dtype() != call.tensor(0).dtype()) return false;
  // `to` ends in `copy, memory_format`, and dropout in `train`.
  const bool* anew = call[base_name(call.op()) == "to" ? call.count() - 2 : 2].get_if<bool>();
  return !anew || !*anew;
}

Datum view_of(const std::shared_ptr<Variable>& base, const RuleTable::Entry& rule, const Call& call,
              const Datum& result) {
  const std::string_view name = base_name(call.op());
  Variable::View view{.reshapes = !lists(kOtherViews, name), .may_copy = lists(kMayCopy, name)};
  const auto whole = [&rule, &interpreter = call.interpreter(), &op = call.op(),
                      operands = List(call.operands().begin(), call.operands().end())](const Datum& source) {
    List changed = operands;
    changed[0] = source;
    return rule.apply({interpreter, op, changed});
  };
  if (!result.get_if<List>()) {
    view.select = whole;
    return std::make_shared<Variable>(base, view);
  }
  List pieces;
  for (std::size_t i = 0; i < std::get<List>(result).size(); ++i) {
    view.select = [whole, i](const Datum& source) { return std::get<List>(whole(source))[i]; };
    pieces.emplace_back(std::make_shared<Variable>(base, view));
  }
  return pieces;
}

Datum apply_with_outs(const RuleTable::Entry& rule, const Call& call) {
  const std::size_t count = call.op().result_types.size();
  if (count == 0 || count > call.operands().size()) fail("each result needs an operand to go to");
  const std::span<const Datum> outs = call.operands().last(count);
  const std::span<const Datum> originals = call.operands().first(call.count() - count);
  const List values = std::get<List>(by_value(List(originals.begin(), originals.end())));
  const Datum outcome = rule.apply({call.interpreter(), call.op(), values, originals});
  List results = count > 1 && outcome.get_if<List>() ? std::get<List>(outcome) : List{outcome};
  if (results.size() != count) fail("it has {} results, not {}", results.size(), count);
  for (std::size_t i = 0; i < count; ++i) {
    results[i] = typed_like(results[i], by_value(outs[i]));
    if (const auto* variable = outs[i].get_if<std::shared_ptr<Variable>>()) {
      (*variable)->write(results[i]);
      results[i] = *variable;
    }
  }
  return count == 1 ? results[0] : results;
}

}  // namespace

Variable::Variable(std::shared_ptr<Variable> base, View view)
    : base_(std::move(base)), view_(std::move(view)), depth_(base_->depth_ + 1), writes_(base_->writes()) {
  if (depth_ > kMaxViewDepth) fail("views are nested more than {} deep", kMaxViewDepth);
  view_.may_copy = view_.may_copy && !base_->is_dense();
}

Datum Variable::read() const {
  if (!base_) return contents_;
  if (view_.may_copy && writes_ != base_->writes())
    fail("a tensor was updated after a reshape that may or may not have copied it");
  return view_.select(base_->read());
}

void Variable::write(const Datum& contents) {
  ir::Graph& graph = stored_form(contents).graph();
  if (!base_) {
    if (graph.scope() != scope_) throw NotCarried{shared_from_this()};
    contents_ = contents;
    ++writes_;
    return;
  }
  if (view_.may_copy) fail("this updates a reshaped tensor that may or may not be a copy");
  const Datum source = base_->read();
  const Array* whole = source.get_if<Array>();
  const Array* part = contents.get_if<Array>();
  if (!whole || !part || whole->dtype() != part->dtype())
    fail("a view that changes the element type cannot be updated");
  if (view_.reshapes) return base_->write(reshape(*part, whole->shape()));
  // The same view of the elements' offsets tells where each belongs.
  const Shape& shape = whole->shape();
  const Array offsets =
      std::get<Array>(view_.select(ops::positions(graph, DType::I64, flatten(axes_of(shape), shape), shape)));
  const Array flat = reshape(*whole, {element_count(shape)});
  base_->write(reshape(scatter(flat, select_slices(flat, 0, offsets, ops::Negative::Refused), *part), shape));
}

void Variable::move_to(int scope, Datum contents) {
  scope_ = scope;
  contents_ = std::move(contents);
}

Datum by_value(const Datum& datum) {
  if (const auto* variable = datum.get_if<std::shared_ptr<Variable>>()) return (*variable)->read();
  if (!holds_variable(datum)) return datum;
  List items;
  for (const Datum& item : std::get<List>(datum)) items.push_back(by_value(item));
  return items;
}

Datum apply_to_variables(const RuleTable::Match& rule, const Call& call) {
  if (rule.form == RuleTable::Form::Out) return apply_with_outs(*rule.entry, call);
  const bool in_place = rule.form == RuleTable::Form::InPlace;
  if (in_place && loses_update(call)) {
    fail(
        "this update of a value tensor would be lost; call `run_decompositions` on the program before "
        "exporting it");
  }
  if (std::ranges::none_of(call.operands(), holds_variable)) {
    const Datum result = rule.entry->apply(call);
    return in_place ? typed_like(result, call[0]) : result;
  }
  List values;
  for (const Datum& operand : call.operands()) values.push_back(by_value(operand));
  const bool is_pure = rule.form == RuleTable::Form::Pure;
  const Call on_values(call.interpreter(), call.op(), values,
                       call.operands().first(is_pure ? 0 : call.count()));
  Datum result = rule.entry->apply(on_values);
  const std::string_view name = base_name(call.op());
  const auto* self = call[0].get_if<std::shared_ptr<Variable>>();
  if (!self) return result;
  if (in_place) {
    if (lists(kOtherViews, name.substr(0, name.size() - 1)) ||
        stored_form(result).rank() != stored_form(values[0]).rank()) {
      fail("a mutable tensor cannot change its shape");
    }
    (*self)->write(typed_like(result, values[0]));
    return *self;
  }
  if (lists(kConversions, name) && values[0].get_if<Array>() && converts_nothing(on_values, result))
    return *self;
  const bool is_view = lists(kReshapes, name) || lists(kMayCopy, name) || lists(kOtherViews, name);
  return is_view ? view_of(*self, *rule.entry, on_values, result) : result;
}

}  // namespace tidemill::frontend
