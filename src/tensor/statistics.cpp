#include "tidemill/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "support/error.h"
#include "support/thread_pool.h"
#include "tensor/dtype.h"

namespace tidemill {
namespace {

/// Its doubles fit the second-level cache. Being fixed, it keeps the sums independent of the thread count.
constexpr std::int64_t kBlock = std::int64_t{1} << 14;

std::int64_t part_count(const Tensor& tensor) { return tensor.size() * (is_complex(tensor.dtype()) ? 2 : 1); }

/// Reads blocks of elements as doubles, several times faster than Tensor::get for the common types.
class BlockReader {
 public:
  explicit BlockReader(const Tensor& tensor) : tensor_(tensor), part_(part_type(tensor.dtype())) {
    if (!is_narrow_float(part_)) return;
    const std::int64_t patterns = std::int64_t{1} << (8 * size_of(part_));
    if (tensor.size() < patterns) return;
    table_.resize(patterns);
    for (std::int64_t bits = 0; bits < patterns; ++bits) table_[bits] = decode_float(part_, bits);
  }

  std::vector<double> read(std::int64_t first) const {
    std::vector<double> values(std::min(kBlock, part_count(tensor_) - first));
    const auto from_table = [&](std::size_t bits) { return table_[bits]; };
    if (part_ == DType::F32) {
      convert<float>(first, values, [](float x) { return x; });
    } else if (table_.empty()) {
      for (double& value : values) value = tensor_.get(first++);
    } else if (is_half(part_)) {
      convert<std::uint16_t>(first, values, from_table);
    } else {
      convert<std::uint8_t>(first, values, from_table);
    }
    return values;
  }

 private:
  template <class Stored>
  void convert(std::int64_t first, std::vector<double>& values, auto decode) const {
    const std::byte* source = tensor_.data() + (first * sizeof(Stored));
    for (double& value : values) {
      Stored stored{};
      std::memcpy(&stored, source, sizeof stored);
      source += sizeof stored;
      value = decode(stored);
    }
  }

  const Tensor& tensor_;
  DType part_;
  std::vector<float> table_;
};

/// Gives `measure` the first position of each block, in parallel.
template <class Measure>
auto measure_blocks(const Tensor& tensor, int threads, Measure measure) {
  std::vector<decltype(measure(0))> results((part_count(tensor) + kBlock - 1) / kBlock);
  ThreadPool::shared(results.size() > 1 ? threads : 1)
      ->run(std::ssize(results), [&](std::int64_t block, int) { results[block] = measure(block * kBlock); });
  return results;
}

Summary summarize_block(const std::vector<double>& values) {
  Summary block;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      ++(std::isnan(value) ? block.nans : block.infinities);
      continue;
    }
    ++block.finite;
    block.min = std::min(block.min, value);
    block.max = std::max(block.max, value);
    block.sum += value;
  }
  return block;
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? std::numeric_limits<double>::infinity() : std::fabs(a - b);
}

double distance(std::int64_t a, std::int64_t b) {
  return static_cast<double>(static_cast<std::uint64_t>(std::max(a, b)) -
                             static_cast<std::uint64_t>(std::min(a, b)));
}

void merge(Difference& total, const Difference& more) {
  total.mismatches += more.mismatches;
  total.signal += more.signal;
  total.noise += more.noise;
  if (more.largest_error <= total.largest_error) return;
  total.largest_error = more.largest_error;
  total.largest_error_at = more.largest_error_at;
}

}  // namespace

Summary summarize(const Tensor& tensor, int threads) {
  const BlockReader reader(tensor);
  const auto measure = [&](std::int64_t first) { return summarize_block(reader.read(first)); };
  Summary total;
  for (const Summary& block : measure_blocks(tensor, threads, measure)) {
    total.nans += block.nans;
    total.infinities += block.infinities;
    total.finite += block.finite;
    total.min = std::min(total.min, block.min);
    total.max = std::max(total.max, block.max);
    total.sum += block.sum;
  }
  return total;
}

double Difference::snr_db() const {
  if (mismatches == 0) return std::numeric_limits<double>::infinity();
  return 10 * std::log10(signal / noise);
}

Difference compare(const Tensor& got, const Tensor& expected, int threads) {
  if (got.shape() != expected.shape() || is_complex(got.dtype()) != is_complex(expected.dtype())) {
    fail("cannot compare {} with the expected {}", got.type_string(), expected.type_string());
  }
  const bool beyond_doubles = got.dtype() == DType::I64 && expected.dtype() == DType::I64;
  const BlockReader got_reader(got);
  const BlockReader expected_reader(expected);
  const auto measure = [&](std::int64_t first) {
    const std::vector<double> a = got_reader.read(first);
    const std::vector<double> b = expected_reader.read(first);
    Difference block;
    for (std::int64_t i = 0; i < std::ssize(a); ++i) {
      const std::int64_t at = first + i;
      const double error =
          beyond_doubles ? distance(got.get_integer(at), expected.get_integer(at)) : distance(a[i], b[i]);
      merge(block, {error != 0 ? 1 : 0, error, at, std::isfinite(b[i]) ? b[i] * b[i] : 0, error * error});
    }
    return block;
  };
  Difference total;
  for (const Difference& block : measure_blocks(got, threads, measure)) merge(total, block);
  return total;
}

}  // namespace tidemill
