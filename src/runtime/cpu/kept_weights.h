#pragma once

#include <unordered_map>

#include "runtime/cpu/block_product.h"

namespace tidemill::runtime {

/// The packed copies of a function's weights. Products that would pack the same copy share it.
class KeptWeights {
 public:
  struct Copy {
    /// Room for it, or null.
    float* memory = nullptr;
    /// Absent until a product has filled that room.
    Packed packed;
  };
  enum class Use : std::uint8_t { Left, Right, Transformed };
  struct Form {
    Use use;
    Arithmetic arithmetic;
    std::size_t bytes;
    bool operator==(const Form&) const = default;
  };

  /// The operand must outlive this.
  Copy& request(const schedule::Operand& operand, const Form& form);
  std::size_t bytes() const { return bytes_; }

  /// One block for all, so that small weights too lie on huge pages.
  void make_room();
  void forget();

 private:
  struct Entry {
    const schedule::Operand& operand;
    Form form;
    std::size_t offset;
    Copy copy;
  };

  std::unordered_multimap<std::uint64_t, Entry> entries_;
  std::size_t bytes_ = 0;
  std::shared_ptr<void> memory_;
};

}  // namespace tidemill::runtime
