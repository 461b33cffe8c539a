#pragma once

#include <list>

#include "runtime/cuda/gpu.h"

namespace tidemill::runtime::cuda {

/// CUDA graphs of recent calls. A graph holds its kernels' arguments, so each is for one set of sizes and
/// addresses. Capturing costs more than launching, and is done when a set comes again.
class Replays {
 public:
  using Key = std::vector<std::int64_t>;

  /// Replays a graph, or else lets `enqueue` launch the work.
  void run(const Key& key, const Stream& stream, const std::function<void()>& enqueue);
  /// Says that the work for a key has run, and so will not allocate or wait when it runs again.
  void note(Key key);
  void clear() { recent_.clear(); }

 private:
  struct Replay {
    Key key;
    bool was_tried = false;
    Owned graph;
  };
  /// The latest first.
  std::list<Replay> recent_;
};

}  // namespace tidemill::runtime::cuda
