#include "runtime/cpu/kept_weights.h"

namespace tidemill::runtime {

KeptWeights::Copy& KeptWeights::request(const schedule::Operand& operand, const Form& form) {
  std::uint64_t hash = operand.kernel.nest.hash();
  for (const int buffer : operand.kernel.buffers) hash = ir::mix_hash(hash, buffer);
  for (auto [it, end] = entries_.equal_range(hash); it != end; ++it) {
    if (it->second.form == form && it->second.operand == operand) return it->second.copy;
  }
  const std::size_t offset = std::exchange(bytes_, bytes_ + form.bytes);
  return entries_.emplace(hash, Entry{operand, form, offset})->second.copy;
}

void KeptWeights::make_room() {
  memory_ = allocate(bytes_);
  for (auto& [hash, entry] : entries_)
    entry.copy = {static_cast<float*>(memory_.get()) + entry.offset / sizeof(float)};
}

void KeptWeights::forget() {
  memory_.reset();
  for (auto& [hash, entry] : entries_) entry.copy = {};
}

}  // namespace tidemill::runtime
