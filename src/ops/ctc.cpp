#include "ops/ctc.h"

#include <limits>

#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/sorting.h"
#include "ops/special.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

/// Each transcript with a blank before, between and after its labels. Those are its states.
class Lattice {
 public:
  explicit Lattice(const Transcripts& given) : graph_(given.labels.graph()) {
    const Array scores = given.log_probabilities;
    if (scores.rank() != 3) fail("expected [time,batch,classes], not {}", scores.shape_string());
    const auto per_sequence = [&](Array x) { return reshape(convert(x, DType::I64), {scores.size(1), 1}); };
    const auto size = [&](const Expr& value) { return positions(graph_, DType::I64, value); };
    durations = per_sequence(given.durations);
    const Array lengths = per_sequence(given.lengths);
    const bool is_padded = given.labels.rank() == 2;
    const Array starts = is_padded ? positions_along(lengths, 0) * size(given.labels.size(1))
                                   : scan(ir::Op::Add, lengths, 0, DType::I64) - lengths;
    const Array flat = reshape(convert(given.labels, DType::I64), {element_count(given.labels.shape())});
    const Array room = is_padded ? size(given.labels.size(1)) : size(flat.size(0)) - starts;
    graph_.require_true((less_equal(abs(lengths), minimum(lengths, room)) &
                         less_equal(abs(durations), minimum(durations, size(scores.size(0)))))
                            .value(),
                        "a length is out of range");

    const Expr count = 2 * given.longest + 1;
    const Array state = positions(graph_, DType::I64, Expr::axis(0, count), {count});
    const Array is_label = equal(state & full(graph_, DType::I64, 1.0), 1) & less(state, 2 * lengths);
    const Array with_blank = pad(flat, std::vector<Padding>{{0, 1}}, given.blank);
    classes = gather(with_blank,
                     select_slices(with_blank, 0, where(is_label, starts + state / 2, size(flat.size(0))),
                                   Negative::Refused));
    is_first = broadcast_to(less_equal(state, 1), classes.shape());
    is_last = less_equal(state, 2 * lengths) & greater_equal(state, 2 * lengths - 1);
    emissions = convert(gather(scores, emitted(scores)), working_type(scores.dtype()));
  }

  /// The element of x[time, batch, classes] that each state emits.
  Selection emitted(Array x) const {
    return select_along(x, 2, broadcast_to(classes, {x.size(0), x.size(1), classes.size(1)}),
                        Negative::Refused);
  }

  /// The log-probability of the paths between each state and the start, or the end, with its own emission.
  Array paths(bool from_end) const {
    const auto shifted = [&](Array x, std::int64_t by, ir::Number fill) {
      const Expr shift = from_end ? -by : by;
      return pad(x, std::vector<Padding>{{shift, -shift}}, fill);
    };
    const Array can_skip = not_equal(classes, shifted(classes, 2, 0.0));
    const Array opening = convert(where(from_end ? is_last : is_first, 0, kImpossible), emissions.dtype());
    const Expr& steps = emissions.size(0);
    const Arrays initial{opening, full(graph_, emissions.dtype(), 0.0, emissions.shape())};
    return loop(graph_, steps, {}, initial, [&](const Expr& trip, const Arrays& carried) {
      const Expr time = from_end ? steps - 1 - trip : trip;
      const Array before = carried[0];
      const Array arriving = log_add_exp(log_add_exp(before, shifted(before, 1, kImpossible)),
                                         where(can_skip, shifted(before, 2, kImpossible), kImpossible));
      const Array opens =
          equal(positions(graph_, DType::I64, time), from_end ? durations - 1 : 0 * durations);
      const Array now = where(opens, opening, arriving) + squeeze(slice(emissions, 0, {time, 1}), {0});
      return Trip{{now, replace_slice(carried[1], 0, {time, 1}, now)}};
    })[1];
  }

  /// These four are [batch, states], or broadcast to it.
  Array durations;
  Array classes;
  Array is_first;
  Array is_last;
  Array emissions;  ///< [time, batch, states]

 private:
  ir::Graph& graph_;
};

}  // namespace

CtcLoss ctc_loss(const Transcripts& transcripts) {
  const Lattice lattice(transcripts);
  const Array prefixes = lattice.paths(false);
  const Array ends = equal(positions_along(prefixes, 0), lattice.durations - 1) & lattice.is_last;
  const Array losses = -log_sum_exp(where(ends, prefixes, kImpossible), {{0, 2}, false});
  const Array is_empty =
      equal(squeeze(lattice.durations, {1}), 0) & equal(reshape(transcripts.lengths, {-1}), 0);
  return {where(is_empty, 0, losses), prefixes};
}

Array class_posteriors(const Transcripts& transcripts, Array losses) {
  const Lattice lattice(transcripts);
  const Array visits =
      exp(lattice.paths(false) + lattice.paths(true) - lattice.emissions + unsqueeze(losses, {-1}));
  const Array zeros = full(visits.graph(), visits.dtype(), 0.0, transcripts.log_probabilities.shape());
  return scatter(zeros, lattice.emitted(zeros), visits, ir::Op::Add);
}

}  // namespace tidemill::ops
