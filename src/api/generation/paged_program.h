#pragma once

#include <span>
#include <string>
#include <vector>

#include "tidemill/generator.h"
#include "tidemill/gpu.h"

namespace tidemill::generation {

/// A sequence's part in a call.
struct Row {
  /// All so far. Prefill takes them all, and decode the last.
  std::span<const std::int64_t> tokens;
  std::span<const std::int64_t> pages;
};

/// What a call says of each row's next token.
struct Scores {
  Tensor values;
  /// If the program has kept only the best values, their tokens.
  std::optional<Tensor> tokens;
  std::int64_t width;
  /// For each row, where its scores start.
  std::vector<std::int64_t> offsets;
};

/// A prefill_bsN or decode_bsN function.
class PagedFunction {
 public:
  /// An Error says how the function departs from the convention.
  PagedFunction(Function function, bool prefills, std::int64_t rows);

  Function& function() { return function_; }
  const Function& function() const { return function_; }
  std::int64_t rows() const { return rows_; }
  std::int64_t most_pages() const { return most_pages_; }
  std::span<const Parameter> caches() const;
  /// Whichever of these the signature shows.
  std::optional<std::int64_t> page_size() const;
  std::optional<std::int64_t> vocabulary() const;
  /// The least and the most that a size may be.
  std::pair<std::int64_t, std::int64_t> range_of(const Dimension& size) const;

  /// Rows that are left over, and pages that a row lacks, go to page 0.
  std::vector<View> inputs_for(std::span<const Row> rows, std::int64_t page_size,
                               std::span<const View> caches) const;
  /// The results are in the processor's memory, wherever the caches are.
  std::vector<Tensor> run(std::span<const View> inputs, const Progress& progress) const;
  Scores scores_in(std::span<const Tensor> results, std::span<const Row> rows) const;

 private:
  const std::vector<Parameter>& inputs() const { return function_.signature().inputs; }
  const Parameter& page_table() const { return inputs()[integer_inputs_ - 1]; }
  bool follows_convention() const;

  Function function_;
  bool prefills_;
  std::int64_t rows_;
  std::size_t integer_inputs_;
  std::int64_t fewest_pages_ = 1;
  std::int64_t most_pages_ = 1;
};

/// All such functions of a model, each kind from the fewest rows to the most.
struct PagedProgram {
  /// Binds and compiles them.
  PagedProgram(const Model& model, const Weights& weights, const GeneratorOptions& options);

  std::vector<PagedFunction> prefills;
  std::vector<PagedFunction> decodes;
  std::int64_t page_size;
  /// The longest page table that every function takes.
  std::int64_t most_pages;
  std::vector<std::string> remarks;
};

}  // namespace tidemill::generation
