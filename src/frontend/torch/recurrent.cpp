// Recurrent layers and cells.

#include "ops/recurrent.h"

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/sorting.h"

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

/// Runs over x[steps, batch, inputs]. The operands from 1 on are `hx, params, has_biases, num_layers,
/// dropout, train, bidirectional`.
std::vector<Array> all_layers(const Call& c, Cell cell, Array x, Array lengths = {}) {
  const DType dtype = x.dtype();
  const std::vector<Array> parameters = c.tensors(2);
  const int directions = c.flag(7) ? 2 : 1;
  const std::int64_t layers = c.integer(4);
  const std::int64_t plain = c.flag(3) ? 4 : 2;
  const std::int64_t each = layers < 1 ? 0 : std::ssize(parameters) / directions / layers;
  if (each < plain || each > plain + (cell == Cell::Lstm) ||
      each * directions * layers != std::ssize(parameters))
    fail("{} parameters do not suit {} layers", parameters.size(), layers);

  std::vector<Array> hidden, cells;
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    if (layer > 0) x = std::get<Array>(c.as("aten.dropout", {x, c[5], c[6]}));
    std::vector<Array> outputs;
    for (int direction = 0; direction < directions; ++direction) {
      const std::int64_t place = layer * directions + direction;
      const auto own = std::span(parameters).subspan(place * each, each);
      std::vector<Array> states = initial_states(c);
      for (Array& state : states) state = select(state, 0, place);
      ops::RecurrentLayer weights{own[0], own[1], c.flag(3) ? own[2] : Array(), c.flag(3) ? own[3] : Array(),
                                  direction == 1};
      weights.lengths = lengths;
      const ops::Recurrence run = run_layer(cell, x, states, weights, each > plain ? own.back() : Array());
      outputs.push_back(rounded(run.outputs, dtype));
      hidden.push_back(rounded(run.hidden, dtype));
      if (run.cell) cells.push_back(rounded(run.cell, dtype));
    }
    x = concat(outputs, -1);
  }
  std::vector results{x, stack(hidden, 0)};
  if (cell == Cell::Lstm) results.push_back(stack(cells, 0));
  return results;
}

Array swapped_if(bool batch_first, Array x) { return batch_first ? transpose(x, 0, 1) : x; }

template <Cell cell>
Datum padded_layers(const Call& c) {
  std::vector<Array> results = all_layers(c, cell, swapped_if(c.flag(8), float_tensor(c, 0)));
  results[0] = swapped_if(c.flag(8), results[0]);
  return as_list(results);
}

/// A packed sequence has the rows of x[steps, batch, ...] that exist, step by step. The longest come first.
struct Packing {
  Packing(Array batch_sizes, const Expr& batch)
      : exists(less(iota(batch_sizes.graph(), DType::I64, batch),
                    unsqueeze(convert(batch_sizes, DType::I64), {1}))) {}

  Array lengths() const { return reduce(Op::Add, exists, {{0}, false}, DType::I64); }

  Array pack(Array x) const {
    const Array rows = merge_axes(x, 0, 1);
    return gather(rows, select_slices(rows, 0, true_positions(exists), ops::Negative::Refused));
  }

  Array unpack(Array rows, Array fill) const {
    const Array ranks = scan(Op::Add, convert(flattened(exists), DType::I64), 0, DType::I64) - 1;
    const Array spread =
        gather(rows, select_slices(rows, 0, reshape(ranks, exists.shape()), ops::Negative::Refused));
    return rounded(where(unsqueeze(exists, ops::axis_range(2, spread.rank())), spread, fill), rows.dtype());
  }

  Array exists;  ///< [steps, batch]
};

template <Cell cell>
Datum packed_layers(const Call& c) {
  const Call rest(c.interpreter(), c.op(), c.operands().subspan(1));
  const std::vector<Array> states = initial_states(rest);
  if (states.empty()) fail("there is no state");
  const Packing packing(c.tensor(1), states[0].size(1));
  const Array rows = float_tensor(c, 0);
  std::vector<Array> results = all_layers(
      rest, cell, packing.unpack(rows, ops::full(c.graph(), rows.dtype(), 0.0)), packing.lengths());
  results[0] = packing.pack(results[0]);
  return as_list(results);
}

/// The first element of a vector that does not rise.
Expr first_count(Array counts, const Expr& most) {
  const Expr size = max(counts.size(0) - 1, 0);
  counts.graph().require_true(greater_equal(slice(counts, 0, {0, size}), slice(counts, 0, {1, size})).value(),
                              "the sequences are not sorted by falling length");
  return ops::measure(select(counts, 0, 0), 1, most);
}

Datum pack_sequences(const Call& c) {
  const Array x = swapped_if(c.flag(2), c.tensor(0));
  const Array lengths = reshape(c.tensor(1), {x.size(1)});
  // Steps and sequences swap roles: the lengths of one arrangement are the batch sizes of the other.
  const Expr steps = first_count(lengths, x.size(0));
  const Array batch_sizes = Packing(lengths, steps).lengths();
  return List{Packing(batch_sizes, x.size(1)).pack(slice(x, 0, {0, steps})), batch_sizes};
}

Datum unpack_sequences(const Call& c) {
  const Array given = flattened(c.tensor(1));
  const Expr extra = max(c.size(4) - given.size(0), 0);
  const Packing packing(pad(given, std::vector<ops::Padding>{{0, extra}}, 0.0),
                        first_count(given, c.tensor(0).size(0)));
  return List{
      swapped_if(c.flag(2), packing.unpack(c.tensor(0), as_array(c.graph(), c[3], c.tensor(0).dtype()))),
      packing.lengths()};
}

}  // namespace

Rules recurrent_rules() {
  return {
      {"aten.lstm.input", 9, padded_layers<Cell::Lstm>},
      {"aten.gru.input", 9, padded_layers<Cell::Gru>},
      {"aten.rnn_tanh.input", 9, padded_layers<Cell::Tanh>},
      {"aten.rnn_relu.input", 9, padded_layers<Cell::Relu>},
      {"aten.lstm.data", 9, packed_layers<Cell::Lstm>},
      {"aten.gru.data", 9, packed_layers<Cell::Gru>},
      {"aten.rnn_tanh.data", 9, packed_layers<Cell::Tanh>},
      {"aten.rnn_relu.data", 9, packed_layers<Cell::Relu>},
      {"aten._pack_padded_sequence", 3, pack_sequences},
      {"aten._pad_packed_sequence", 5, unpack_sequences},
      {"aten.lstm_cell", 6, one_step<Cell::Lstm>},
      {"aten.gru_cell", 6, one_step<Cell::Gru>},
      {"aten.rnn_tanh_cell", 6, one_step<Cell::Tanh>},
      {"aten.rnn_relu_cell", 6, one_step<Cell::Relu>},
  };
}

}  // namespace tidemill::frontend::torch
