#include "runtime/cpu/kept_weights.h"

namespace tidemill::runtime {

KeptWeights::Copy* KeptWeights::request(const schedule::Operand& operand, const Form& form) {
  std::uint64_t hash = operand.kernel.nest.hash();
  for (const int buffer : operand.kernel.buffers) hash = ir::mix_hash(hash, buffer);
  for (auto [it, end] = by_hash_.equal_range(hash); it != end; ++it) {
    if (it->second->form == form && it->second->operand == operand) return &it->second->copy;
  }
  if (form.is_wider) {
    constexpr std::size_t kMostForOne = 4 << 20;
    constexpr std::size_t kMostInAll = 64 << 20;
    if (form.bytes > kMostForOne || wider_bytes_ + form.bytes > kMostInAll) return nullptr;
    wider_bytes_ += form.bytes;
  }
  bytes_ += form.bytes;
  entries_.push_back({operand, form});
  return &by_hash_.emplace(hash, &entries_.back())->second->copy;
}

void KeptWeights::make_room() {
  memory_ = allocate(bytes());
  auto* next = static_cast<std::byte*>(memory_.get());
  for (Entry& entry : entries_)
    entry.copy = {reinterpret_cast<float*>(std::exchange(next, next + entry.form.bytes))};
}

void KeptWeights::forget() {
  memory_.reset();
  for (Entry& entry : entries_) entry.copy = {};
}

bool is_narrower(const schedule::Operand& operand, std::size_t bytes) {
  using Kind = schedule::Term::Kind;
  return std::ranges::any_of(operand.kernel.nest.terms, [&](const schedule::Term& term) {
    return term.kind == Kind::Entry || (term.kind == Kind::Load && size_of(term.stored) < bytes);
  });
}

}  // namespace tidemill::runtime
