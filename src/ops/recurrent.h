#pragma once

#include <array>

#include "ops/activations.h"

/// One direction of one recurrent layer, over x[steps, batch, inputs] from states [batch, size].
namespace tidemill::ops {

using Activation = Array (*)(Array);

struct RecurrentLayer {
  Array input_weight;   ///< [gates * size, inputs]
  Array hidden_weight;  ///< [gates * size, size]
  Array input_bias;     ///< [gates * size], or absent.
  Array hidden_bias;    ///< Likewise.
  /// Whether the steps are taken from the last to the first. Each output stays at its own step.
  bool reverse = false;
  Activation gate = sigmoid;
  Activation candidate = tanh;
  /// [batch], or absent. A sequence's states stay as they are during the steps past its length.
  Array lengths;
};

/// In the working type, like a formula's result.
struct Recurrence {
  Array outputs;  ///< [steps, batch, size]
  Array hidden;
  Array cell;  ///< Only an LSTM has one.
};

/// The defaults are PyTorch's.
struct Lstm {
  /// Which part of the weights is the input gate's, the forget gate's, the candidate's and the output gate's.
  std::array<int, 4> parts{0, 1, 2, 3};
  Activation output = tanh;
  /// [3 * size], for the input, forget and output gates, or absent.
  Array peephole;
  /// Bounds the cell's magnitude.
  std::optional<double> clip;
  /// [hidden size, cell size], or absent.
  Array projection;
};

struct Gru {
  /// Which part of the weights is the reset gate's, the update gate's and the candidate's.
  std::array<int, 3> parts{0, 1, 2};
  /// Whether the reset gate scales the hidden product and its bias, or else the state that goes into it.
  bool reset_after = true;
};

/// It has no gates, and its activation is the candidate's.
Recurrence rnn(Array x, Array hidden, const RecurrentLayer& layer);
Recurrence gru(Array x, Array hidden, const RecurrentLayer& layer, const Gru& form = {});
Recurrence lstm(Array x, Array hidden, Array cell, const RecurrentLayer& layer, const Lstm& form = {});

}  // namespace tidemill::ops
