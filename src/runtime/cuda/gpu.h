#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "runtime/cuda/nvidia_api.h"

namespace tidemill::runtime::cuda {

/// Loads and starts the driver at the first use. An Error says why that is impossible.
const DriverApi& driver();
/// As in 12040.
int driver_version();

/// Destroys a handle of the driver's or a library's when the last copy goes.
using Owned = std::shared_ptr<void>;

class Stream;

/// A device and its primary context, which PyTorch shares.
class Gpu {
 public:
  /// An Error says why it cannot be used.
  static Gpu& numbered(int number);
  /// That of the innermost Current of this thread.
  static Gpu& current();

  /// While it lives, the driver's calls on this thread go to the GPU.
  class Current {
   public:
    explicit Current(Gpu& gpu);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

   private:
    Gpu* outer_;
    bool is_pushed_;
  };

  int number() const { return number_; }
  std::size_t total_bytes() const { return total_bytes_; }
  /// It must be current.
  std::size_t free_bytes() const;
  /// Of the PTX that suits it.
  int architecture() const { return architecture_; }

  /// For all of its streams. The three that follow do so before they start and before they return.
  void wait();
  void upload(Address to, const void* from, std::size_t bytes);
  void download(void* to, Address from, std::size_t bytes);
  void zero(Address to, std::size_t bytes);

  /// `destroy` runs with this GPU current. Its errors are dropped, since at exit the driver may have gone.
  Owned own(Handle handle, const Entry<Handle>& destroy);
  /// The same for what queued work may still be using. It waits for that first.
  Owned own_in_use(Handle handle, const Entry<Handle>& destroy);
  /// Keeps that waiting, which would spoil it, out of a stream's capture.
  std::unique_lock<std::recursive_mutex> lock_for_capture() { return std::unique_lock(capture_mutex_); }

 private:
  explicit Gpu(int number);
  void between_waits(const std::function<void(const Stream&)>& work);

  int number_;
  int architecture_ = 0;
  std::size_t total_bytes_ = 0;
  Handle context_ = nullptr;
  std::recursive_mutex capture_mutex_;
};

/// On the current GPU. It is aligned to 256 bytes, never empty, and not zeroed. An Error gives the amounts.
std::shared_ptr<void> allocate_on_gpu(std::size_t bytes);

inline Address advance(Address address, std::int64_t bytes) {
  return static_cast<std::byte*>(address) + bytes;
}

class Event {
 public:
  Event();
  /// Later work on the second stream comes after what the first has now. The host does not wait. An Error
  /// says if either is being captured.
  void order(Handle first, Handle second) const;

 private:
  Owned event_;
};

/// Work for the current GPU, in order.
class Stream {
 public:
  Stream();

  Handle get() const { return stream_.get(); }
  /// The host's memory must stay until the next wait().
  void upload(Address to, const void* from, std::size_t bytes) const;
  void download(void* to, Address from, std::size_t bytes) const;
  void copy(Address to, Address from, std::size_t bytes) const;
  void zero(Address to, std::size_t bytes) const;
  void wait() const;
  /// Waits for it.
  template <class T>
  T read(Address from) const {
    T value{};
    download(&value, from, sizeof value);
    wait();
    return value;
  }

  void follow(Handle other) const { event_.order(other, get()); }
  void lead(Handle other) const { event_.order(get(), other); }

  /// An executable graph of what `enqueue` would run, or null if it cannot be captured.
  Owned capture(const std::function<void()>& enqueue) const;

 private:
  Owned stream_;
  Event event_;
};

}  // namespace tidemill::runtime::cuda
