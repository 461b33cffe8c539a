#include "reference/products.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "reference/arithmetic.h"

namespace tidemill::reference {
namespace {

std::int64_t size_from_end(const Tensor& tensor, int axis) { return tensor.shape().rbegin()[axis - 1]; }

std::vector<double> to_doubles(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) values[i] = tensor.get(i);
  return values;
}

double dot(const double* a, const double* b, std::int64_t count) {
  return std::inner_product(a, a + count, b, 0.0);
}

/// In place. False if the row is wholly masked.
bool softmax(std::vector<double>& row) {
  constexpr double kMasked = -std::numeric_limits<double>::infinity();
  if (std::ranges::all_of(row, [](double score) { return score == kMasked; })) return false;
  const double top = std::ranges::max(row);
  double sum = 0;
  for (double& score : row) sum += score = std::exp(score - top);
  for (double& score : row) score /= sum;
  return true;
}

}  // namespace

void multiply(const Tensor& left, const Tensor& right, const Tensor& out) {
  const std::vector<double> a = to_doubles(left);
  const std::vector<double> b = to_doubles(right);
  const std::int64_t m = size_from_end(out, 2);
  const std::int64_t n = size_from_end(out, 1);
  const std::int64_t k = size_from_end(left, 1);
  for (std::int64_t row = 0; row < out.size() / n; ++row) {
    const std::int64_t first_column = row / m * n;
    for (std::int64_t j = 0; j < n; ++j) {
      out.set((row * n) + j, dot(a.data() + (row * k), b.data() + ((first_column + j) * k), k));
    }
  }
}

void attend(std::span<const Tensor> operands, const ir::Node& node, const Tensor& out) {
  const std::vector<double> q = to_doubles(operands[0]);
  const std::vector<double> k = to_doubles(operands[1]);
  const std::vector<double> v = to_doubles(operands[2]);
  const double scale = operands[3].get(0);
  const bool has_mask = operands.size() > 4;
  const std::int64_t m = size_from_end(out, 2);
  const std::int64_t e = size_from_end(out, 1);
  const std::int64_t n = size_from_end(operands[1], 2);
  const std::int64_t d = size_from_end(operands[1], 1);
  std::vector<double> scores(n);
  for (std::int64_t row = 0; row < out.size() / e; ++row) {
    const std::int64_t first_key = row / m * n;
    for (std::int64_t j = 0; j < n; ++j) {
      scores[j] = scale * dot(q.data() + (row * d), k.data() + ((first_key + j) * d), d);
      if (!has_mask) continue;
      const double mask = operands[4].get((row * n) + j);
      scores[j] = node.slot != ir::kReplacesScores ? scores[j] + mask : std::isnan(mask) ? scores[j] : mask;
    }
    const bool is_visible = softmax(scores);
    for (std::int64_t column = 0; column < e; ++column) {
      double sum = 0;
      for (std::int64_t j = 0; j < n; ++j) sum += scores[j] * v[((first_key + j) * e) + column];
      store(out, (row * e) + column, is_visible || n == 0 ? sum : node.number);
    }
  }
}

}  // namespace tidemill::reference
