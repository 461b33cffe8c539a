#include "api/generation/paged_program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "support/error.h"

namespace tidemill::generation {
namespace {

/// More than any cache holds, and small enough to multiply.
constexpr std::int64_t kUnlimited = std::int64_t{1} << 31;

/// The number that `text` starts with, and the rest.
std::pair<std::int64_t, std::string_view> split_number(std::string_view text) {
  std::int64_t number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  return {number, text.substr(end - text.data())};
}

std::vector<PagedFunction> functions_named(const Model& model, std::string_view start) {
  const std::vector<std::string> names = model.function_names();
  std::map<std::int64_t, std::string> by_rows;
  for (const std::string& name : names) {
    if (!name.starts_with(start)) continue;
    const auto [rows, rest] = split_number(std::string_view(name).substr(start.size()));
    if (rows > 0 && rest.empty()) by_rows[rows] = name;
  }
  if (by_rows.empty()) {
    fail("{}: generation needs a function {}N, but the program has only {}", model.path().string(), start,
         fmt::join(names, ", "));
  }
  std::vector<PagedFunction> functions;
  for (const auto& item : by_rows) {
    Function function = model.function(item.second);
    functions.push_back(at_place(model.path().string(), [&] {
      return PagedFunction(std::move(function), start.starts_with("prefill"), item.first);
    }));
  }
  return functions;
}

bool have_same_pages(const Parameter& a, const Parameter& b) {
  return a.dtype == b.dtype && a.shape[1].typical == b.shape[1].typical;
}

}  // namespace

PagedFunction::PagedFunction(Function function, bool prefills, std::int64_t rows)
    : function_(std::move(function)),
      prefills_(prefills),
      rows_(rows),
      integer_inputs_(std::ranges::find(inputs(), true, &Parameter::overwritten) - inputs().begin()) {
  if (!follows_convention()) {
    const auto spell = [](const std::vector<Parameter>& parameters) {
      std::vector<std::string> types(parameters.size());
      std::ranges::transform(parameters, types.begin(), &Parameter::type_string);
      return fmt::to_string(fmt::join(types, ", "));
    };
    fail(
        "{} is ({}) -> ({}), but generation needs (tokens, {}, page table, caches that it updates) -> logits",
        function_.name(), spell(inputs()), spell(function_.signature().results),
        prefills_ ? "lengths" : "lengths, positions");
  }
  std::tie(fewest_pages_, most_pages_) = range_of(page_table().shape[1]);
}

bool PagedFunction::follows_convention() const {
  if (integer_inputs_ < (prefills_ ? 3U : 4U) || integer_inputs_ > 4) return false;
  for (std::size_t i = 0; i < integer_inputs_; ++i) {
    const Parameter& input = inputs()[i];
    const std::size_t rank = i == 0 || i == integer_inputs_ - 1 ? 2 : 1;
    if (!is_integer(input.dtype) || input.shape.size() != rank || input.shape[0].typical != rows_)
      return false;
  }
  const auto is_cache = [](const Parameter& x) {
    return x.overwritten && x.shape.size() == 2 && x.shape[1].formula.empty() && x.shape[1].typical > 0;
  };
  if (caches().empty() || !std::ranges::all_of(caches(), is_cache)) return false;
  const std::vector<Parameter>& results = function_.signature().results;
  if (results.empty() || results.size() > 2) return false;
  const Parameter& values = results.front();
  return is_float(values.dtype) && values.shape.size() >= 2 && values.shape.size() <= 3 &&
         values.shape.front().typical == rows_ && values.shape.back().typical > 0 &&
         (results.size() == 1 ||
          (is_integer(results[1].dtype) && results[1].typical_shape() == values.typical_shape()));
}

std::span<const Parameter> PagedFunction::caches() const {
  return std::span(inputs()).subspan(integer_inputs_);
}

std::optional<std::int64_t> PagedFunction::page_size() const {
  const Dimension& tokens = inputs()[0].shape[1];
  if (tokens.formula.empty() && fewest_pages_ == most_pages_) return tokens.typical / fewest_pages_;
  const auto [factor, rest] = split_number(tokens.formula);
  return rest.starts_with('*') ? std::optional(factor) : std::nullopt;
}

std::optional<std::int64_t> PagedFunction::vocabulary() const {
  const std::vector<Parameter>& results = function_.signature().results;
  return results.size() == 1 ? std::optional(results[0].shape.back().typical) : std::nullopt;
}

std::pair<std::int64_t, std::int64_t> PagedFunction::range_of(const Dimension& size) const {
  if (size.formula.empty()) return {std::max<std::int64_t>(size.typical, 1), size.typical};
  const std::vector<SizeVariable>& variables = function_.signature().sizes;
  const auto variable = std::ranges::find(variables, size.formula, &SizeVariable::name);
  if (variable == variables.end()) return {1, kUnlimited};
  return {std::max<std::int64_t>(variable->min, 1), std::min(variable->max.value_or(kUnlimited), kUnlimited)};
}

std::vector<View> PagedFunction::inputs_for(std::span<const Row> rows, std::int64_t page_size,
                                            std::span<const View> caches) const {
  std::int64_t pages = fewest_pages_;
  for (const Row& row : rows) pages = std::max<std::int64_t>(pages, std::ssize(row.pages));
  const std::int64_t width = prefills_ ? pages * page_size : 1;

  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < integer_inputs_; ++i) {
    std::vector shape{rows_};
    if (inputs()[i].shape.size() == 2) shape.push_back(i == 0 ? width : pages);
    tensors.emplace_back(inputs()[i].dtype, shape);
  }
  // A prefill that takes start positions has them before the lengths. They stay 0.
  const Tensor& lengths = tensors[prefills_ ? integer_inputs_ - 2 : 1];
  for (std::int64_t r = 0; r < rows_; ++r) {
    // A length of 0 would mask every key, and fill page 0 with NaN.
    lengths.set_integer(r, r < std::ssize(rows) ? std::ssize(rows[r].tokens) : 1);
    if (r >= std::ssize(rows)) continue;
    const auto tokens = prefills_ ? rows[r].tokens : rows[r].tokens.last(1);
    for (std::int64_t i = 0; i < std::ssize(tokens); ++i) tensors[0].set_integer((r * width) + i, tokens[i]);
    if (!prefills_) tensors[2].set_integer(r, std::ssize(rows[r].tokens) - 1);
    for (std::int64_t i = 0; i < std::ssize(rows[r].pages); ++i)
      tensors.back().set_integer((r * pages) + i, rows[r].pages[i]);
  }
  std::vector<View> views;
  for (Tensor& tensor : tensors) views.push_back({std::move(tensor)});
  views.insert(views.end(), caches.begin(), caches.end());
  return views;
}

std::vector<Tensor> PagedFunction::run(std::span<const View> inputs, const Progress& progress) const {
  if (!inputs.back().gpu) return call(function_, inputs, progress);
  std::vector<Tensor> results;
  for (const View& result : call_on_gpu(function_, inputs)) results.push_back(result.to_tensor());
  if (progress) progress(1);
  return results;
}

Scores PagedFunction::scores_in(std::span<const Tensor> results, std::span<const Row> rows) const {
  Scores scores{.values = results[0], .width = results[0].shape().back()};
  if (results.size() > 1) scores.tokens = results[1];
  // Some programs keep only each row's last position.
  const std::int64_t positions = scores.values.size() / (rows_ * scores.width);
  for (std::int64_t r = 0; r < std::ssize(rows); ++r) {
    const std::int64_t position = prefills_ && positions != 1 ? std::ssize(rows[r].tokens) - 1 : 0;
    if (position >= positions)
      fail("{} gave {}, which has no scores for position {}", function_.name(), scores.values.type_string(),
           position);
    scores.offsets.push_back(((r * positions) + position) * scores.width);
  }
  return scores;
}

PagedProgram::PagedProgram(const Model& model, const Weights& weights, const GeneratorOptions& options)
    : prefills(functions_named(model, "prefill_bs")),
      decodes(functions_named(model, "decode_bs")),
      page_size(prefills.front().page_size().value_or(options.page_size)),
      most_pages(kUnlimited) {
  const std::string path = model.path().string();
  if (page_size <= 0 || page_size >= kUnlimited)
    fail(
        "{}: the program does not show how many tokens a page holds: give its block_seq_stride as the page "
        "size",
        path);
  if (options.page_size != 0 && options.page_size != page_size)
    fail("{}: the program's pages hold {} tokens, and not {}", path, page_size, options.page_size);

  std::vector<std::vector<WeightInfo>> read;
  bool made_up = false;
  for (auto* kind : {&prefills, &decodes}) {
    for (PagedFunction& paged : *kind) {
      Function& function = paged.function();
      if (!std::ranges::equal(paged.caches(), prefills.front().caches(), have_same_pages))
        fail("{}: {} and {} take different caches", path, prefills.front().function().name(),
             function.name());
      most_pages = std::min(most_pages, paged.most_pages());
      made_up |= function.bind(weights, options.missing_weights) > 0;
      function.compile(options.compile);
      read.push_back(function.signature().weights);
      for (const std::string& repair : function.repairs()) {
        if (std::ranges::count(remarks, repair) == 0) remarks.push_back(repair);
      }
    }
  }
  std::ranges::move(weights.review(read), std::back_inserter(remarks));
  if (made_up) remarks.emplace_back("note: using random values for the weights that were not given");
}

}  // namespace tidemill::generation
