// Branches and loops, and the lists and states that they carry.

#include "ops/control.h"

#include <algorithm>

#include "frontend/coreml/rules.h"
#include "ops/folding.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {
namespace {

using ops::Arrays;

/// So many trips of a loop are written out, while its condition is known. They fuse with the ops around them.
constexpr int kMostWrittenOut = 2;
constexpr std::int64_t kLongestList = std::int64_t{1} << 24;

bool writes_state(const std::vector<Block>& blocks) {
  return std::ranges::any_of(blocks, [](const Block& block) {
    return std::ranges::any_of(block.operations, [](const Operation& op) {
      return op.name == "write_state" || writes_state(op.blocks);
    });
  });
}

/// Passes a block's values through the graph's control flow, which knows only arrays. The states go with
/// them if the block writes any.
class Carrier {
 public:
  explicit Carrier(const Call& c) : scope_(c.scope()), carries_states_(writes_state(c.blocks(2))) {}

  Arrays pack(const Results& values) {
    kinds_ = values;
    Arrays arrays;
    for (const Datum& value : values) {
      const List* list = std::get_if<List>(&value);
      if (!list && !std::holds_alternative<Array>(value)) fail("a block cannot give {}", kind_of(value));
      arrays.push_back(list ? list->items : std::get<Array>(value));
    }
    if (carries_states_) arrays.insert(arrays.end(), scope_.states.begin(), scope_.states.end());
    return arrays;
  }

  Results unpack(const Arrays& arrays) const {
    Results values;
    for (const Datum& kind : kinds_) {
      const Array array = arrays[values.size()];
      values.push_back(std::holds_alternative<List>(kind) ? Datum(List{array, std::get<List>(kind).grows})
                                                          : array);
    }
    if (carries_states_) scope_.states.assign(arrays.begin() + std::ssize(values), arrays.end());
    return values;
  }

 private:
  Scope& scope_;
  bool carries_states_;
  Results kinds_;
};

Results cond(const Call& c) {
  Carrier carrier(c);
  const Arrays states = c.scope().states;
  const auto side = [&](int block) {
    c.scope().states = states;
    return carrier.pack(c.scope().run(c.blocks(2)[block], {}));
  };
  return carrier.unpack(branch(c.tensor("pred"), [&] { return side(0); }, [&] { return side(1); }));
}

Results while_loop(const Call& c) {
  Carrier carrier(c);
  const auto condition = [&](const Arrays& arrays) {
    const Results verdict = c.scope().run(c.blocks(2)[0], carrier.unpack(arrays));
    if (verdict.size() != 1 || !std::holds_alternative<Array>(verdict[0]))
      fail("the condition must give one tensor");
    return std::get<Array>(verdict[0]);
  };
  const auto body = [&](const Arrays& arrays) {
    const Results present = carrier.unpack(arrays);
    const Results next = c.scope().run(c.blocks(2)[1], present);
    if (!std::ranges::equal(present, next, {}, kind_of, kind_of)) fail("the body must give what it takes");
    return carrier.pack(next);
  };
  Arrays arrays = carrier.pack(c.values("loop_vars"));
  for (int trip = 0;; ++trip) {
    const std::optional<Shape> known = fold_integers(condition(arrays));
    if (known == Shape{0}) return carrier.unpack(arrays);
    if (known != Shape{1} || trip == kMostWrittenOut || !c.scope().may_unroll()) break;
    arrays = body(arrays);
  }
  return carrier.unpack(while_loop(c.graph(), arrays, condition, body));
}

Array& contents(const Call& c) { return c.scope().states[c.one<State>("input").slot]; }

Results write_state(const Call& c) {
  const Array data = c.tensor("data");
  Array& state = contents(c);
  if (data.dtype() != state.dtype())
    fail("the state holds {}, not {}", name_of(state.dtype()), name_of(data.dtype()));
  state = broadcast_to(data, state.shape());
  return {};
}

Results make_list(const Call& c) {
  Shape shape = c.has("init_length") ? c.sizes("init_length", 1) : Shape{1};
  // A size that is not yet known is given as a name.
  for (const Datum& size : c.values("elem_shape")) {
    const Array* known = std::get_if<Array>(&size);
    const std::optional<Shape> sizes = known ? fold_integers(*known) : Shape{0};
    if (!sizes) fail("`elem_shape` must be constant");
    shape.insert(shape.end(), sizes->begin(), sizes->end());
  }
  return {List{ops::full(c.graph(), c.dtype("dtype", "fp32"), 0.0, shape), c.flag("dynamic_length", true)}};
}

ops::Selection places(Array items, Array indices) {
  return select_slices(items, 0, indices, ops::Negative::Refused);
}

Results read_list(const Call& c, Array indices) {
  const Array items = c.one<List>("ls").items;
  return {gather(items, places(items, indices))};
}

Results write_list(const Call& c, Array indices) {
  const auto [items, grows] = c.one<List>("ls");
  const Array value = c.tensor("value");
  if (value.rank() - indices.rank() != items.rank() - 1)
    fail("{} does not suit the list", value.shape_string());
  std::vector<ops::Padding> growth(items.rank());
  if (grows) {
    const Array last = reduce(ir::Op::Max, indices, {ops::axis_range(0, indices.rank()), false}, DType::I64);
    const Expr length = measure(maximum(last + 1, 0), 0);
    c.graph().require_le(length, kLongestList, "the list would be too long");
    growth[0].after = max(length - items.size(0), 0);
  }
  for (int back = 1; back < items.rank(); ++back) {
    growth.end()[-back].after = value.size(-back) - items.size(-back);
    c.graph().require_equal(items.size(-back) * growth.end()[-back].after, 0,
                            "the list's elements differ in size");
  }
  const Array larger = pad(items, growth, 0.0);
  return {
      List{scatter(larger, places(larger, indices), convert(value, items.dtype()), ir::kOverwrite), grows}};
}

}  // namespace

Rules control_rules() {
  return {
      {"cond", cond},
      {"while_loop", while_loop},

      {"read_state", [](const Call& c) { return contents(c); }},
      {"write_state", write_state},

      {"make_list", make_list},
      {"list_length",
       [](const Call& c) { return ops::positions(c.graph(), DType::I32, c.one<List>("ls").items.size(0)); }},
      {"list_read", [](const Call& c) { return read_list(c, reshape(c.tensor("index"), {})); }},
      {"list_gather", [](const Call& c) { return read_list(c, c.tensor("indices")); }},
      {"list_write", [](const Call& c) { return write_list(c, reshape(c.tensor("index"), {})); }},
      {"list_scatter", [](const Call& c) { return write_list(c, c.tensor("indices")); }},
  };
}

}  // namespace tidemill::frontend::coreml
