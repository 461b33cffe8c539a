#include "ops/recurrent.h"

#include "ops/control.h"
#include "ops/products.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

/// Up to this many steps are written out, so that they fuse with the ops around them.
constexpr std::int64_t kMostWrittenOut = 4;

/// The next states, the hidden one first, from the input's share of the gates and the present states.
using Step = std::function<Arrays(Array from_input, const Arrays& states)>;

Array part_of(Array x, std::int64_t axis, int part, const Expr& size) {
  return x ? slice(x, axis, {part * size, size}) : x;
}

Array project_onto(Array x, Array weight, Array bias) {
  return linear(x, weight, bias, working_type(x.dtype()));
}

Recurrence recur(Array x, Arrays states, const RecurrentLayer& layer, int gates, const Step& step) {
  ir::Graph& graph = x.graph();
  if (x.rank() != 3 || !is_float(x.dtype()))
    fail("the sequence must be floats [steps,batch,inputs], not {}", x.shape_string());
  for (Array& state : states) {
    if (state.rank() != 2) fail("a state must be [batch,size], not {}", state.shape_string());
    state = broadcast_to(convert(state, working_type(x.dtype())), {x.size(1), state.size(1)});
  }
  for (const Array& weight : {layer.input_weight, layer.hidden_weight, layer.input_bias, layer.hidden_bias}) {
    if (weight)
      graph.require_equal(weight.size(0), gates * states.back().size(1), "the weights do not suit the state");
  }
  if (layer.input_weight.rank() != 2 || layer.hidden_weight.rank() != 2) fail("the weights must be matrices");

  // The inputs of all steps make one product.
  const Array from_inputs = project_onto(x, layer.input_weight, layer.input_bias);
  const Expr& steps = x.size(0);
  const auto time_of = [&](const Expr& count) { return layer.reverse ? steps - 1 - count : count; };
  const auto advance = [&](const Expr& count, const Arrays& present) {
    Arrays next = step(squeeze(slice(from_inputs, 0, {time_of(count), 1}), {0}), present);
    if (!layer.lengths) return next;
    const Array is_running =
        less(positions(graph, DType::I64, time_of(count)), unsqueeze(layer.lengths, {1}));
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(is_running, next[i], present[i]);
    return next;
  };
  Array outputs;
  if (steps.is_constant() && steps != 0 && steps.constant() <= kMostWrittenOut) {
    Arrays rows(steps.constant());
    for (std::int64_t count = 0; count < steps.constant(); ++count) {
      states = advance(count, states);
      rows[time_of(count).constant()] = states[0];
    }
    outputs = stack(rows, 0);
  } else {
    states.push_back(full(graph, states[0].dtype(), 0.0, {steps, x.size(1), states[0].size(1)}));
    states = loop(graph, steps, {}, states, [&](const Expr& count, const Arrays& carried) {
      Arrays next = advance(count, carried);
      next.push_back(replace_slice(carried.back(), 0, {time_of(count), 1}, next[0]));
      return Trip{next};
    });
    outputs = states.back();
    states.pop_back();
  }
  return {outputs, states[0], states.size() > 1 ? states[1] : Array()};
}

}  // namespace

Recurrence rnn(Array x, Array hidden, const RecurrentLayer& layer) {
  return recur(x, {hidden}, layer, 1, [&](Array from_input, const Arrays& states) -> Arrays {
    return {layer.candidate(from_input + project_onto(states[0], layer.hidden_weight, layer.hidden_bias))};
  });
}

Recurrence gru(Array x, Array hidden, const RecurrentLayer& layer, const Gru& form) {
  return recur(x, {hidden}, layer, 3, [&](Array from_input, const Arrays& states) -> Arrays {
    const Array h = states[0];
    const Expr& size = h.size(1);
    const auto input = [&](int part) { return part_of(from_input, 1, part, size); };
    const auto hidden_part = [&](int part, Array state) {
      if (form.reset_after)
        return part_of(project_onto(state, layer.hidden_weight, layer.hidden_bias), 1, part, size);
      return project_onto(state, part_of(layer.hidden_weight, 0, part, size),
                          part_of(layer.hidden_bias, 0, part, size));
    };
    const auto [r, z, n] = form.parts;
    const Array reset = layer.gate(input(r) + hidden_part(r, h));
    const Array update = layer.gate(input(z) + hidden_part(z, h));
    const Array candidate = layer.candidate(
        input(n) + (form.reset_after ? reset * hidden_part(n, h) : hidden_part(n, reset * h)));
    return {(1 - update) * candidate + update * h};
  });
}

Recurrence lstm(Array x, Array hidden, Array cell, const RecurrentLayer& layer, const Lstm& form) {
  if (form.peephole)
    x.graph().require_equal(form.peephole.size(0), 3 * cell.size(-1), "the peephole does not suit the state");
  return recur(x, {hidden, cell}, layer, 4, [&](Array from_input, const Arrays& states) -> Arrays {
    const Array sums = from_input + project_onto(states[0], layer.hidden_weight, layer.hidden_bias);
    const Expr& size = states[1].size(1);

    const auto gate = [&](int part, int peephole, Array seen) {
      const Array sum = part_of(sums, 1, part, size);
      return layer.gate(form.peephole ? sum + seen * part_of(form.peephole, 0, peephole, size) : sum);
    };
    const auto [i, f, g, o] = form.parts;
    Array c = gate(f, 1, states[1]) * states[1] +
              gate(i, 0, states[1]) * layer.candidate(part_of(sums, 1, g, size));
    if (form.clip) c = clamp(c, -*form.clip, *form.clip);
    const Array h = gate(o, 2, c) * form.output(c);
    return {form.projection ? project_onto(h, form.projection, {}) : h, c};
  });
}

}  // namespace tidemill::ops
