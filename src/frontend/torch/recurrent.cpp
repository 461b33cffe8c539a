// Recurrent layers and cells.

#include "ops/recurrent.h"

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"

namespace tidemill::frontend::torch {
namespace {

enum class Cell : std::uint8_t { Tanh, Relu, Gru, Lstm };

/// `states` has the hidden state, and then an LSTM's cell.
ops::Recurrence run_layer(Cell cell, Array x, const std::vector<Array>& states, ops::RecurrentLayer layer,
                          Array projection = {}) {
  if (std::ssize(states) != 1 + (cell == Cell::Lstm)) fail("there are {} states", states.size());
  if (cell == Cell::Lstm) return lstm(x, states[0], states[1], layer, {.projection = projection});
  if (cell == Cell::Relu) layer.candidate = ops::relu;
  return cell == Cell::Gru ? gru(x, states[0], layer) : rnn(x, states[0], layer);
}

std::vector<Array> initial_states(const Call& c) {
  return c[1].get_if<List>() ? c.tensors(1) : std::vector{c.tensor(1)};
}

template <Cell cell>
Datum one_step(const Call& c) {
  const ops::Recurrence next =
      run_layer(cell, unsqueeze(float_tensor(c, 0), {0}), initial_states(c),
                {c.tensor(2), c.tensor(3), c.optional_tensor(4), c.optional_tensor(5)});
  return cell == Cell::Lstm ? Datum(List{like_input(c, next.hidden), like_input(c, next.cell)})
                            : like_input(c, next.hidden);
}

/// The operands are `input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first`.
template <Cell cell>
Datum all_layers(const Call& c) {
  const std::vector<Array> parameters = c.tensors(2);
  const int directions = c.flag(7) ? 2 : 1;
  const std::int64_t layers = c.integer(4);
  const std::int64_t plain = c.flag(3) ? 4 : 2;
  const std::int64_t each = layers < 1 ? 0 : std::ssize(parameters) / directions / layers;
  if (each < plain || each > plain + (cell == Cell::Lstm) ||
      each * directions * layers != std::ssize(parameters))
    fail("{} parameters do not suit {} layers", parameters.size(), layers);

  Array x = c.flag(8) ? transpose(float_tensor(c, 0), 0, 1) : float_tensor(c, 0);
  std::vector<Array> hidden, cells;
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    if (layer > 0) x = std::get<Array>(c.as("aten.dropout", {x, c[5], c[6]}));
    std::vector<Array> outputs;
    for (int direction = 0; direction < directions; ++direction) {
      const std::int64_t place = layer * directions + direction;
      const auto own = std::span(parameters).subspan(place * each, each);
      std::vector<Array> states = initial_states(c);
      for (Array& state : states) state = select(state, 0, place);
      const ops::RecurrentLayer weights{own[0], own[1], c.flag(3) ? own[2] : Array(),
                                        c.flag(3) ? own[3] : Array(), direction == 1};
      const ops::Recurrence run = run_layer(cell, x, states, weights, each > plain ? own.back() : Array());
      outputs.push_back(like_input(c, run.outputs));
      hidden.push_back(like_input(c, run.hidden));
      if (run.cell) cells.push_back(like_input(c, run.cell));
    }
    x = concat(outputs, -1);
  }
  List results{c.flag(8) ? transpose(x, 0, 1) : x, stack(hidden, 0)};
  if (cell == Cell::Lstm) results.emplace_back(stack(cells, 0));
  return results;
}

}  // namespace

Rules recurrent_rules() {
  return {
      {"aten.lstm.input", 9, all_layers<Cell::Lstm>},     {"aten.gru.input", 9, all_layers<Cell::Gru>},
      {"aten.rnn_tanh.input", 9, all_layers<Cell::Tanh>}, {"aten.rnn_relu.input", 9, all_layers<Cell::Relu>},
      {"aten.lstm_cell", 6, one_step<Cell::Lstm>},        {"aten.gru_cell", 6, one_step<Cell::Gru>},
      {"aten.rnn_tanh_cell", 6, one_step<Cell::Tanh>},    {"aten.rnn_relu_cell", 6, one_step<Cell::Relu>},
  };
}

}  // namespace tidemill::frontend::torch
