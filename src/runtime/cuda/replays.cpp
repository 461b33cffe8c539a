#include "runtime/cuda/replays.h"

#include <algorithm>
#include <utility>

namespace tidemill::runtime::cuda {

void Replays::run(const Key& key, const Stream& stream, const std::function<void()>& enqueue) {
  const auto found = std::ranges::find(recent_, key, &Replay::key);
  if (found == recent_.end()) return enqueue();
  if (!std::exchange(found->was_tried, true)) found->graph = stream.capture(enqueue);
  found->graph ? driver().cuGraphLaunch(found->graph.get(), stream.get()) : enqueue();
}

void Replays::note(Key key) {
  constexpr std::size_t kMostReplays = 16;
  const auto found = std::ranges::find(recent_, key, &Replay::key);
  if (found != recent_.end()) return recent_.splice(recent_.begin(), recent_, found);
  recent_.push_front({std::move(key)});
  if (recent_.size() > kMostReplays) recent_.pop_back();
}

}  // namespace tidemill::runtime::cuda
