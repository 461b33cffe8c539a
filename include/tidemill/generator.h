#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/model.h"

namespace tidemill {

/// How each next token is chosen. The temperature applies first, then top_k, then top_p.
struct Sampling {
  /// 0 takes the likeliest token.
  double temperature = 0;
  /// Keeps this many of the likeliest tokens. 0 keeps all.
  int top_k = 0;
  /// Keeps the fewest of the likeliest tokens whose probabilities reach this.
  double top_p = 1;
  /// Each request draws from a stream of its own, whatever runs beside it.
  std::uint64_t seed = 0;
};

struct Request {
  std::vector<std::int64_t> prompt;
  std::int64_t max_new_tokens = 128;
  std::vector<std::int64_t> stop_tokens;
  Sampling sampling;
};

/// Why a request ended: a stop token, its max_new_tokens, or a full context.
enum class Finish : std::uint8_t { Stop, Length, Context };

struct NewToken {
  std::int64_t request;
  std::int64_t token;
  /// Set on a request's last token.
  std::optional<Finish> finish;
};

struct Completion {
  /// Without the prompt, and with the stop token if there was one.
  std::vector<std::int64_t> tokens;
  Finish finish;
};

struct GeneratorOptions {
  CompileOptions compile;
  Missing missing_weights = Missing::Refuse;
  /// Tokens in a page. Needed only if the program's shapes do not show it.
  std::int64_t page_size = 0;
  /// The most tokens that one sequence may hold, if that is fewer than the program allows.
  std::int64_t context = 0;
  /// The most pages that sequences may hold together. 0 means what fits a quarter of the free memory.
  std::int64_t max_pages = 0;
  /// Whether the program ends in a softmax, and so gives probabilities in place of logits.
  bool gives_probabilities = false;
};

/// Totals since the generator was made.
struct GeneratorStatistics {
  std::int64_t prefill_calls = 0;
  std::int64_t decode_calls = 0;
  std::int64_t new_tokens = 0;
  std::int64_t peak_pages = 0;
  /// Time in the program's functions, and in all else that step() does.
  double model_seconds = 0;
  double other_seconds = 0;
};

/// Generates tokens with a program that has sharktank's paged prefill_bsN and decode_bsN functions. Requests
/// join the batch as rows and pages come free. One thread at a time may use it. See docs/generation.md.
class TIDEMILL_API Generator {
 public:
  /// Binds and compiles the functions. The model and the weights need not outlive it.
  Generator(const Model& model, const Weights& weights, const GeneratorOptions& options = {});
  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  /// Repairs to the program, and Weights::review.
  const std::vector<std::string>& remarks() const;
  /// The most tokens that a sequence can hold.
  std::int64_t context() const;
  const GeneratorStatistics& statistics() const;

  /// Queues a request, and returns the number that its tokens will carry.
  std::int64_t submit(Request request);
  /// Drops a request, unless it has ended already.
  void cancel(std::int64_t request);
  bool idle() const;

  /// Makes one call: to prefill for waiting requests if there is room, and otherwise to decode. Each request
  /// in the call gains a token. After an exception none has, and the generator can go on.
  std::vector<NewToken> step(const Progress& progress = {});

  /// Runs an idle generator until these requests end. The tokens given to `stream` are numbered by their
  /// request's position, and it returns whether that request should go on.
  std::vector<Completion> generate(std::span<const Request> requests,
                                   const std::function<bool(const NewToken&)>& stream = {});

 private:
  class TIDEMILL_INTERNAL State;
  std::unique_ptr<State> state_;
};

}  // namespace tidemill
