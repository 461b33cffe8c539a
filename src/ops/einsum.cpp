#include "ops/einsum.h"

#include <algorithm>
#include <utility>

#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

using Subscripts = std::vector<int>;

// A letter's label is its code. The axes of `...` count up from here, last axis first.
constexpr int kFirstDotted = 128;

bool has(const Subscripts& labels, int label) { return std::ranges::count(labels, label) > 0; }

Subscripts read_labels(std::string_view term, int dotted_axes) {
  Subscripts labels;
  for (bool seen_dots = false; !term.empty();) {
    if (term.starts_with("...") && !std::exchange(seen_dots, true)) {
      for (int i = dotted_axes - 1; i >= 0; --i) labels.push_back(kFirstDotted + i);
      term.remove_prefix(3);
      continue;
    }
    if ((term[0] | ' ') < 'a' || (term[0] | ' ') > 'z')
      fail("the equation has `{}` for a subscript", term[0]);
    labels.push_back(term[0]);
    term.remove_prefix(1);
  }
  return labels;
}

int uses(const std::vector<Labelled>& operands, int label) {
  int count = 0;
  for (const Labelled& x : operands) count += static_cast<int>(std::ranges::count(x.labels, label));
  return count;
}

/// Drops the axes of size 1 that another operand has at full size, so that they broadcast.
void drop_stretched_axes(std::vector<Labelled>& operands) {
  Subscripts long_labels;
  for (const auto& [array, labels] : operands) {
    for (int axis = 0; axis < array.rank(); ++axis) {
      if (array.size(axis) != 1) long_labels.push_back(labels[axis]);
    }
  }
  for (auto& [array, labels] : operands) {
    for (int axis = array.rank() - 1; axis >= 0; --axis) {
      if (array.size(axis) != 1 || !has(long_labels, labels[axis])) continue;
      array = squeeze(array, {axis});
      labels.erase(labels.begin() + axis);
    }
  }
}

/// Takes diagonals, sums over the labels that `kept` lacks, and orders the rest as it does.
Array sum_to(const Labelled& x, const Subscripts& kept, DType dtype) {
  Subscripts order = kept;
  for (const int label : x.labels) {
    if (!has(order, label)) order.push_back(label);
  }
  std::vector<Subscripts> groups;
  for (const int label : order) groups.push_back({label});
  const Array arranged = group_labels(x, groups, label_sizes({x}));
  return reduce(ir::Op::Add, arranged, {axis_range(static_cast<int>(kept.size()), arranged.rank()), false},
                dtype);
}

}  // namespace

Array einsum(std::string_view equation, const std::vector<Array>& operands, DType dtype) {
  std::string text(equation);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(terms, ',') + 1 != std::ssize(operands))
    fail("the equation `{}` does not have {} operands", equation, operands.size());

  std::vector<Labelled> labelled;
  int most_dotted = 0;
  for (const Array& operand : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const int dotted = operand.rank() - static_cast<int>(read_labels(term, 0).size());
    labelled.push_back({operand, read_labels(term, dotted)});
    require_consistent({labelled.back()});
    most_dotted = std::max(most_dotted, dotted);
  }
  Subscripts result = read_labels(arrow == std::string::npos ? "..." : text.substr(arrow + 2), most_dotted);
  for (int letter = 'A'; letter <= 'z' && arrow == std::string::npos; ++letter) {
    if (uses(labelled, letter) == 1) result.push_back(letter);
  }
  for (const int label : result) {
    if (uses(labelled, label) == 0 || std::ranges::count(result, label) > 1)
      fail("the result of `{}` has a subscript twice, or one that no operand has", equation);
  }
  drop_stretched_axes(labelled);
  if (labelled.size() == 1) return sum_to(labelled[0], result, dtype);

  while (labelled.size() > 2) {
    const std::vector<Labelled> pair(labelled.begin(), labelled.begin() + 2);
    Subscripts needed;
    for (int label = 0; label < kFirstDotted + most_dotted; ++label) {
      const int here = uses(pair, label);
      if (here > 0 && (has(result, label) || uses(labelled, label) > here)) needed.push_back(label);
    }
    labelled[1] = {einsum(pair[0], pair[1], needed, working_type(dtype)), needed};
    labelled.erase(labelled.begin());
  }
  return einsum(labelled[0], labelled[1], result, dtype);
}

}  // namespace tidemill::ops
