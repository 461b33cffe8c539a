#pragma once

#include "ops/array.h"

/// Connectionist temporal classification (Graves and others, 2006): the likelihood of a sequence of labels,
/// summed over every way to spread it over time with blanks and repeats.
namespace tidemill::ops {

struct Transcripts {
  Array log_probabilities;  ///< [time, batch, classes]
  /// [batch, at least `longest`], or all the sequences end to end.
  Array labels;
  Array durations;  ///< [batch]
  Array lengths;    ///< [batch]
  Expr longest;
  std::int64_t blank;
};

struct CtcLoss {
  Array losses;  ///< [batch]
  /// [time, batch, 2 * longest + 1]: the log-probability of reaching each label, or a blank around one.
  Array prefixes;
};

CtcLoss ctc_loss(const Transcripts& transcripts);
/// The probability that each class is the one emitted, as [time, batch, classes], given the transcript.
Array class_posteriors(const Transcripts& transcripts, Array losses);

}  // namespace tidemill::ops
