#include "tidemill/generator.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <random>

#include "api/generation/page_pool.h"
#include "api/generation/sampler.h"
#include "support/error.h"
#include "support/thread_pool.h"
#include "tensor/floats.h"

namespace tidemill {
namespace {

using generation::PagedFunction;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::int64_t pages_for(std::int64_t tokens, std::int64_t page_size) {
  return (tokens + page_size - 1) / page_size;
}

const PagedFunction& smallest_for(const std::vector<PagedFunction>& functions, std::int64_t rows) {
  return *std::ranges::lower_bound(functions, rows, {}, &PagedFunction::rows);
}

GeneratorOptions validated(const GeneratorOptions& options) {
  if (options.page_size < 0 || options.context < 0 || options.max_pages < 0)
    fail("the page size, the context and the most pages cannot be negative");
  return options;
}

void validate(const Sampling& sampling) {
  if (!std::isfinite(sampling.temperature) || sampling.temperature < 0)
    fail("the temperature is {}, but must be 0 or more", sampling.temperature);
  if (sampling.top_k < 0) fail("top_k is {}, but must be 0 or more", sampling.top_k);
  if (std::isnan(sampling.top_p) || sampling.top_p < 0 || sampling.top_p > 1)
    fail("top_p is {}, but must be from 0 to 1", sampling.top_p);
}

struct Sequence {
  std::int64_t id;
  /// Its prompt grows by each new token.
  Request request;
  std::int64_t tokens_left;
  /// The most pages that it can come to hold. It starts only if they are sure to be free, so none is ever
  /// stopped halfway.
  std::int64_t reserved_pages;
  std::vector<std::int64_t> pages;
  /// The standard fixes this engine's output, unlike that of its distributions.
  std::mt19937_64 random;
  /// For the next token, so that a step that fails leaves it the same.
  std::uint64_t draw = 0;
};

}  // namespace

class Generator::State {
 public:
  State(const Model& model, const Weights& weights, const GeneratorOptions& options)
      : program(model, weights, validated(options)),
        context(std::min(program.most_pages * program.page_size,
                         options.context > 0 ? options.context : INT64_MAX)),
        pool_(program.prefills.front(), rows() * pages_for(context, program.page_size), options.max_pages,
              options.compile.gpu),
        gives_probabilities_(options.gives_probabilities),
        threads_(ThreadPool::shared(options.compile.threads)),
        scratch_(threads_->size()) {
    context = std::min(context, pool_.capacity() * program.page_size);
  }

  std::int64_t submit(Request request) {
    const std::int64_t length = std::ssize(request.prompt);
    if (length == 0) fail("the prompt has no tokens");
    if (length > context) fail("the prompt has {} tokens, but the context holds {}", length, context);
    if (request.max_new_tokens < 1)
      fail("max_new_tokens is {}, but must be 1 or more", request.max_new_tokens);
    validate(request.sampling);
    const std::optional<std::int64_t> vocabulary = program.decodes.front().vocabulary();
    for (const std::int64_t token : request.prompt) {
      if (token < 0 || (vocabulary && token >= *vocabulary))
        fail("the prompt's token {} is not in the vocabulary{}", token,
             vocabulary ? fmt::format(" of {}", *vocabulary) : "");
    }
    // The last new token is never stored.
    const std::int64_t stored = length + std::min(request.max_new_tokens - 1, context - length);
    Sequence sequence{.id = next_id_,
                      .tokens_left = request.max_new_tokens,
                      .reserved_pages = pages_for(stored, program.page_size),
                      .random = std::mt19937_64(request.sampling.seed)};
    sequence.request = std::move(request);
    sequence.draw = sequence.random();
    sequences_.push_back(std::move(sequence));
    return next_id_++;
  }

  void remove(std::int64_t id) {
    const auto found = std::ranges::find(sequences_, id, &Sequence::id);
    if (found == sequences_.end()) return;
    pool_.release(found->pages);
    if (found - sequences_.begin() < running_) --running_;
    sequences_.erase(found);
  }

  bool idle() const { return sequences_.empty(); }

  std::vector<NewToken> step(const Progress& progress) {
    if (idle()) return {};
    const Clock::time_point start = Clock::now();
    const std::int64_t joining = count_joining();
    const std::int64_t first = joining > 0 ? running_ : 0;
    const std::int64_t count = joining > 0 ? joining : running_;
    const PagedFunction& function = smallest_for(joining > 0 ? program.prefills : program.decodes, count);

    std::vector<generation::Row> rows;
    for (std::int64_t i = first; i < first + count; ++i) rows.push_back(row_for(sequences_[i]));
    const std::vector<View> inputs = function.inputs_for(rows, program.page_size, pool_.caches());
    const Clock::time_point call = Clock::now();
    const std::vector<Tensor> results = function.run(inputs, progress);
    const double model_seconds = seconds_since(call);
    // Short prompts' padding went there, and shorter rows will read it.
    if (joining > 0) pool_.clear_scratch();

    const generation::Scores scores = function.scores_in(results, rows);
    std::vector<NewToken> tokens(count);
    threads_->run(count, [&](std::int64_t r, int worker) {
      const Sequence& sequence = sequences_[first + r];
      const auto choose_it = [&] { return choose(scores, r, sequence, scratch_[worker]); };
      tokens[r] = {sequence.id, at_place(function.function().name(), choose_it)};
    });

    running_ += joining;
    for (std::int64_t r = 0; r < count; ++r)
      tokens[r].finish = append(sequences_[first + r], tokens[r].token);
    for (const NewToken& token : tokens) {
      if (token.finish) remove(token.request);
    }
    ++(joining > 0 ? statistics.prefill_calls : statistics.decode_calls);
    statistics.new_tokens += count;
    statistics.model_seconds += model_seconds;
    statistics.other_seconds += seconds_since(start) - model_seconds;
    return tokens;
  }

  const generation::PagedProgram program;
  std::int64_t context;
  GeneratorStatistics statistics;

 private:
  struct Scratch {
    generation::Sampler sampler;
    std::vector<float> logits;
  };

  std::int64_t rows() const { return program.decodes.back().rows(); }

  /// How many of the waiting sequences there are rows and pages for. They start in the order that they came.
  std::int64_t count_joining() const {
    const auto most =
        std::min<std::int64_t>({rows(), running_ + program.prefills.back().rows(), std::ssize(sequences_)});
    std::int64_t count = 0;
    for (std::int64_t pages = 0; count < most; ++count) {
      pages += sequences_[count].reserved_pages;
      if (pages > pool_.capacity()) break;
    }
    return count - running_;
  }

  generation::Row row_for(Sequence& sequence) {
    const std::vector<std::int64_t>& tokens = sequence.request.prompt;
    while (std::ssize(sequence.pages) < pages_for(std::ssize(tokens), program.page_size))
      sequence.pages.push_back(pool_.take());
    statistics.peak_pages = std::max(statistics.peak_pages, pool_.in_use());
    return {tokens, sequence.pages};
  }

  std::span<const float> logits_of(const generation::Scores& scores, std::int64_t row,
                                   const Sampling& sampling, std::vector<float>& logits) const {
    const bool takes_logarithm = gives_probabilities_ && sampling.temperature > 0;
    if (scores.values.dtype() == DType::F32 && !takes_logarithm)
      return {scores.values.data<float>() + scores.offsets[row], static_cast<std::size_t>(scores.width)};
    logits.resize(scores.width);
    read_floats(scores.values, scores.offsets[row], logits);
    if (takes_logarithm)
      std::ranges::transform(logits, logits.begin(), [](float probability) { return std::log(probability); });
    return logits;
  }

  std::int64_t choose(const generation::Scores& scores, std::int64_t row, const Sequence& sequence,
                      Scratch& scratch) const {
    const Sampling& sampling = sequence.request.sampling;
    const std::optional<std::int64_t> chosen =
        scratch.sampler.choose(logits_of(scores, row, sampling, scratch.logits), sampling, sequence.draw);
    if (!chosen) {
      fail("the logits after {} tokens hold NaN or infinity; if f16 overflowed, the precision `wide` helps",
           sequence.request.prompt.size());
    }
    return scores.tokens ? scores.tokens->get_integer(scores.offsets[row] + *chosen) : *chosen;
  }

  std::optional<Finish> append(Sequence& sequence, std::int64_t token) const {
    sequence.request.prompt.push_back(token);
    sequence.draw = sequence.random();
    if (std::ranges::count(sequence.request.stop_tokens, token) > 0) return Finish::Stop;
    if (--sequence.tokens_left == 0) return Finish::Length;
    if (std::ssize(sequence.request.prompt) > context) return Finish::Context;
    return std::nullopt;
  }

  generation::PagePool pool_;
  bool gives_probabilities_;
  std::shared_ptr<ThreadPool> threads_;
  /// By worker.
  std::vector<Scratch> scratch_;
  /// The first `running_` of them have been prefilled, and the rest wait.
  std::deque<Sequence> sequences_;
  std::int64_t running_ = 0;
  std::int64_t next_id_ = 0;
};

Generator::Generator(const Model& model, const Weights& weights, const GeneratorOptions& options)
    : state_(std::make_unique<State>(model, weights, options)) {}
Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;
Generator::~Generator() = default;

const std::vector<std::string>& Generator::remarks() const { return state_->program.remarks; }

std::int64_t Generator::context() const { return state_->context; }

const GeneratorStatistics& Generator::statistics() const { return state_->statistics; }

std::int64_t Generator::submit(Request request) { return state_->submit(std::move(request)); }

void Generator::cancel(std::int64_t request) { state_->remove(request); }

bool Generator::idle() const { return state_->idle(); }

std::vector<NewToken> Generator::step(const Progress& progress) { return state_->step(progress); }

std::vector<Completion> Generator::generate(std::span<const Request> requests,
                                            const std::function<bool(const NewToken&)>& stream) {
  if (!idle()) fail("the generator is still busy with other requests");
  std::vector<Completion> completions(requests.size());
  std::vector<std::int64_t> ids;
  try {
    for (const Request& request : requests)
      ids.push_back(at_place(fmt::format("request {}", ids.size()), [&] { return submit(request); }));
    while (!idle()) {
      for (NewToken token : step()) {
        token.request -= ids.front();
        Completion& completion = completions.at(token.request);
        completion.tokens.push_back(token.token);
        completion.finish = token.finish.value_or(Finish::Stop);
        if (stream && !stream(token)) cancel(ids[token.request]);
      }
    }
  } catch (...) {
    for (const std::int64_t id : ids) cancel(id);
    throw;
  }
  return completions;
}

}  // namespace tidemill
