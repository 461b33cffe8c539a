// Recurrent layers.

#include "ops/recurrent.h"

#include "frontend/coreml/rules.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {
namespace {

using ops::Activation;

Array hard_sigmoid(Array x) { return clamp(0.2 * x + 0.5, 0, 1); }
Array unchanged(Array x) { return x; }

/// `scaled_tanh` has no arguments for its scales, which leaves them at 1.
Activation activation(const Call& c, std::string_view key, std::string_view otherwise) {
  return c.choice<Activation>(key, otherwise,
                              {{"sigmoid", ops::sigmoid},
                               {"tanh", ops::tanh},
                               {"scaled_tanh", ops::tanh},
                               {"relu", ops::relu},
                               {"hard_sigmoid", hard_sigmoid},
                               {"sigmoid_hard", hard_sigmoid},
                               {"linear", unchanged}});
}

bool is_reverse(const Call& c) {
  return c.choice<bool>("direction", "forward", {{"forward", false}, {"reverse", true}});
}

/// A layer that runs only in reverse gives its outputs in the order that it makes them.
Results deliver(const Call& c, const ops::Recurrence& made, bool reverse) {
  const Array sequence = reverse ? flip(made.outputs, {0}) : made.outputs;
  Results results;
  for (const Array& x :
       {c.flag("output_sequence") ? sequence : unsqueeze(made.hidden, {0}), made.hidden, made.cell}) {
    if (x) results.emplace_back(rounded(x, c.tensor("x").dtype()));
  }
  return results;
}

Results rnn(const Call& c) {
  const ops::RecurrentLayer layer{.input_weight = c.tensor("weight_ih"),
                                  .hidden_weight = c.tensor("weight_hh"),
                                  .input_bias = c.optional_tensor("bias"),
                                  .reverse = is_reverse(c),
                                  .candidate = activation(c, "activation", "tanh")};
  return deliver(c, rnn(c.tensor("x"), c.tensor("initial_h"), layer), layer.reverse);
}

Results gru(const Call& c) {
  const ops::RecurrentLayer layer{c.tensor("weight_ih"),
                                  c.tensor("weight_hh"),
                                  c.optional_tensor("input_bias"),
                                  c.optional_tensor("bias"),
                                  is_reverse(c),
                                  activation(c, "recurrent_activation", "sigmoid"),
                                  activation(c, "activation", "tanh")};
  return deliver(c, gru(c.tensor("x"), c.tensor("initial_h"), layer, {{0, 2, 1}, c.flag("reset_after")}),
                 layer.reverse);
}

/// `suffix` ends the names of the weights.
ops::Recurrence lstm_pass(const Call& c, Array hidden, Array cell, const std::string& suffix, bool reverse) {
  const ops::RecurrentLayer layer{c.tensor("weight_ih" + suffix),
                                  c.tensor("weight_hh" + suffix),
                                  c.optional_tensor("bias" + suffix),
                                  {},
                                  reverse,
                                  activation(c, "recurrent_activation", "sigmoid"),
                                  activation(c, "cell_activation", "tanh")};
  const ops::Lstm form{.parts = {0, 1, 3, 2},
                       .output = activation(c, "activation", "tanh"),
                       .peephole = c.optional_tensor("peephole" + suffix),
                       .clip = c.has("clip") ? std::optional(c.real("clip")) : std::nullopt};
  return lstm(c.tensor("x"), hidden, cell, layer, form);
}

Results lstm(const Call& c) {
  const Array hidden = c.tensor("initial_h"), cell = c.tensor("initial_c");
  if (c.text("direction", "forward") != "bidirectional") {
    for (const char* unused : {"weight_ih_back", "weight_hh_back", "bias_back", "peephole_back"})
      c.ignore(unused);
    return deliver(c, lstm_pass(c, hidden, cell, "", is_reverse(c)), is_reverse(c));
  }
  const Shape halves(2, hidden.size(-1) / 2);
  const std::vector<Array> h = split(hidden, -1, halves), s = split(cell, -1, halves);
  const ops::Recurrence ahead = lstm_pass(c, h[0], s[0], "", false);
  const ops::Recurrence back = lstm_pass(c, h[1], s[1], "_back", true);
  const auto both = [&](Array ops::Recurrence::* part) { return ops::concat({ahead.*part, back.*part}, -1); };
  return deliver(
      c, {both(&ops::Recurrence::outputs), both(&ops::Recurrence::hidden), both(&ops::Recurrence::cell)},
      false);
}

}  // namespace

Rules recurrent_rules() { return {{"rnn", rnn}, {"gru", gru}, {"lstm", lstm}}; }

}  // namespace tidemill::frontend::coreml
