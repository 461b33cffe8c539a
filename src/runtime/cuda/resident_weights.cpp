#include "runtime/cuda/resident_weights.h"

#include <map>
#include <tuple>

namespace tidemill::runtime::cuda {
namespace {

struct Resident {
  /// Keeps the address from going to another tensor.
  Tensor source;
  std::shared_ptr<void> copy;
};

std::shared_ptr<Resident> resident_for(const Tensor& weight) {
  static std::mutex mutex;
  static std::map<std::tuple<int, const void*, std::size_t>, std::weak_ptr<Resident>> all;
  const std::scoped_lock lock(mutex);
  std::erase_if(all, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Resident>& entry = all[{Gpu::current().number(), weight.data(), weight.bytes()}];
  std::shared_ptr<Resident> resident = entry.lock();
  if (!resident)
    entry = resident = std::make_shared<Resident>(Resident{weight, allocate_on_gpu(weight.bytes())});
  return resident;
}

}  // namespace

std::shared_ptr<void> upload_weight(const Tensor& weight, const Stream& stream) {
  const std::shared_ptr<Resident> resident = resident_for(weight);
  stream.upload(resident->copy.get(), weight.data(), weight.bytes());
  return {resident, resident->copy.get()};
}

}  // namespace tidemill::runtime::cuda
