// The driver's entry points. STAND_IN_DEVICES, _CAPABILITY, _VERSION and _MEGABYTES describe the machine, and
// each module's PTX is saved in the folder STAND_IN_PTX, if there is one.

#include <cstring>
#include <deque>
#include <fstream>
#include <mutex>

#include "ptx.h"
#include "queue.h"

namespace tidemill::stand_in {
namespace {

using namespace runtime::cuda;  // NOLINT(google-build-using-namespace): NVIDIA's constants.

constexpr int kInvalidValue = 1;

using Graph = std::vector<Task>;

struct Queue {
  void run_until(std::int64_t position) {
    while (finished < position) {
      const Task task = std::move(tasks.front());
      tasks.pop_front();
      ++finished;
      task();
    }
  }
  std::int64_t end() const { return finished + std::ssize(tasks); }
  void drain() {
    require(!capture, "a stream is waited for while it is captured");
    run_until(end());
  }

  std::deque<Task> tasks;
  std::int64_t finished = 0;
  std::unique_ptr<Graph> capture;
};

struct Module {
  std::string ptx;
  /// Read at its first launch.
  std::shared_ptr<Kernel> kernel;
};

struct Machine {
  std::recursive_mutex mutex;
  std::map<std::string, std::int64_t> counts;
  /// The null stream is the default one. None is ever deleted.
  std::map<Handle, Queue> queues;
};

Machine& machine() {
  static Machine& machine = *new Machine;
  return machine;
}

thread_local int contexts = 0;

Queue& queue_of(Handle stream) { return machine().queues[stream]; }

template <class T>
int destroy(const char* name, Handle object) {
  return enter(name, kInvalidValue, [&] { delete static_cast<T*>(object); });
}

}  // namespace

int enter(const char* name, int failure, const Task& body, bool needs_context) {
  const std::scoped_lock lock(machine().mutex);
  count(name);
  try {
    require(contexts > 0 || !needs_context, "no context is current");
    body();
    return 0;
  } catch (const Fault& fault) {
    fmt::print(stderr, "stand-in: {}: {}\n", name, fault.what());
    count("faults");
    return failure;
  }
}

void count(const char* what, std::int64_t amount) { machine().counts[what] += amount; }

void enqueue(Handle stream, Task task) {
  Queue& queue = queue_of(stream);
  queue.capture ? queue.capture->push_back(std::move(task)) : queue.tasks.push_back(std::move(task));
}

STAND_IN_EXPORT std::int64_t stand_in_count(const char* what) {
  const std::scoped_lock lock(machine().mutex);
  return machine().counts[what];
}

STAND_IN_EXPORT int cuGetErrorString(int, const char** text) {
  *text = "the stand-in has printed the reason";
  return 0;
}

STAND_IN_EXPORT int cuInit(unsigned) { return setting("DEVICES", 1) > 0 ? 0 : CUDA_ERROR_NO_DEVICE; }

STAND_IN_EXPORT int cuDriverGetVersion(int* version) {
  *version = static_cast<int>(setting("VERSION", 13000));
  return 0;
}

STAND_IN_EXPORT int cuDeviceGetCount(int* devices) {
  *devices = static_cast<int>(setting("DEVICES", 1));
  return 0;
}

STAND_IN_EXPORT int cuDeviceGet(int* device, int number) {
  *device = number;
  return number < setting("DEVICES", 1) ? 0 : kInvalidValue;
}

STAND_IN_EXPORT int cuDeviceGetAttribute(int* value, int attribute, int) {
  const auto capability = static_cast<int>(setting("CAPABILITY", 90));
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? capability / 10 : capability % 10;
  return 0;
}

STAND_IN_EXPORT int cuDevicePrimaryCtxRetain(Handle* context, int) {
  *context = &machine();
  return 0;
}

STAND_IN_EXPORT int cuCtxPushCurrent_v2(Handle context) {
  ++contexts;
  return context == &machine() ? 0 : kInvalidValue;
}

STAND_IN_EXPORT int cuCtxPopCurrent_v2(Handle*) { return contexts-- > 0 ? 0 : kInvalidValue; }

STAND_IN_EXPORT int cuCtxSynchronize() {
  return enter(__func__, kInvalidValue, [] {
    for (auto& [stream, queue] : machine().queues) queue.drain();
  });
}

STAND_IN_EXPORT int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return enter(__func__, kInvalidValue, [&] {
    *free = free_memory();
    *total = total_memory();
  });
}

STAND_IN_EXPORT int cuMemAlloc_v2(std::uint64_t* address, std::size_t bytes) {
  const int code = enter(__func__, kInvalidValue, [&] {
    require(bytes > 0, "nothing is asked for");
    *address = allocate(bytes);
  });
  return code == 0 && *address == 0 ? CUDA_ERROR_OUT_OF_MEMORY : code;
}

// It is not promised to wait for the work that uses the memory.
STAND_IN_EXPORT int cuMemFree_v2(std::uint64_t address) {
  return enter(__func__, kInvalidValue, [&] { release(address); });
}

STAND_IN_EXPORT int cuMemcpyHtoDAsync_v2(std::uint64_t to, const void* from, std::size_t bytes,
                                         Handle stream) {
  return enter(__func__, kInvalidValue, [&] {
    count("uploaded bytes", static_cast<std::int64_t>(bytes));
    contents_at(to, bytes);
    // Pinned memory is read only when its turn comes.
    if (!skips_work()) enqueue(stream, [=] { std::memcpy(contents_at(to, bytes), from, bytes); });
  });
}

STAND_IN_EXPORT int cuMemcpyDtoHAsync_v2(void* to, std::uint64_t from, std::size_t bytes, Handle stream) {
  return enter(__func__, kInvalidValue, [&] {
    count("downloaded bytes", static_cast<std::int64_t>(bytes));
    enqueue(stream, [=] { std::memcpy(to, contents_at(from, bytes), bytes); });
  });
}

STAND_IN_EXPORT int cuMemcpyDtoDAsync_v2(std::uint64_t to, std::uint64_t from, std::size_t bytes,
                                         Handle stream) {
  return enter(__func__, kInvalidValue, [&] {
    require(to + bytes <= from || from + bytes <= to, "the two overlap");
    if (!skips_work())
      enqueue(stream, [=] { std::memcpy(contents_at(to, bytes), contents_at(from, bytes), bytes); });
  });
}

STAND_IN_EXPORT int cuMemsetD8Async(std::uint64_t to, unsigned char value, std::size_t bytes, Handle stream) {
  return enter(__func__, kInvalidValue,
               [&] { enqueue(stream, [=] { std::memset(contents_at(to, bytes), value, bytes); }); });
}

STAND_IN_EXPORT int cuModuleLoadDataEx(Handle* module, const char* ptx, unsigned, int*, void**) {
  return enter(__func__, kInvalidValue, [&] { *module = new Module{ptx}; });
}

STAND_IN_EXPORT int cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  return enter(__func__, kInvalidValue, [&] {
    const std::string& ptx = static_cast<Module*>(module)->ptx;
    require(ptx.find(fmt::format(".entry {}(", name)) != std::string::npos, "there is no kernel {}", name);
    if (const char* folder = std::getenv("STAND_IN_PTX"))
      std::ofstream(fmt::format("{}/{}.ptx", folder, name)) << ptx;
    *function = module;
  });
}

STAND_IN_EXPORT int cuModuleUnload(Handle module) { return destroy<Module>(__func__, module); }

STAND_IN_EXPORT int cuLaunchKernel(Handle function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                                   unsigned threads, unsigned block_y, unsigned block_z,
                                   unsigned shared_bytes, Handle stream, void** arguments, void**) {
  return enter(__func__, kInvalidValue, [&] {
    require(grid_y * grid_z * block_y * block_z == 1 && shared_bytes == 0 && threads % kLanes == 0,
            "this shape is not simulated");
    require(blocks > 0 && blocks <= INT32_MAX && threads > 0 && threads <= 1024, "the grid is out of range");
    auto& module = *static_cast<Module*>(function);
    if (!module.kernel) module.kernel = std::make_shared<Kernel>(module.ptx);
    require(module.kernel->shared_bytes <= 48 << 10, "it has too much shared memory");
    std::vector<std::uint64_t> values(module.kernel->parameters);
    for (std::uint64_t& value : values) std::memcpy(&value, *arguments++, sizeof value);
    if (skips_work() && blocks > 1) return;
    enqueue(stream, [=, loaded = std::weak_ptr(module.kernel)] {
      const std::shared_ptr<Kernel> kernel = loaded.lock();
      require(kernel != nullptr, "a kernel was unloaded before it ran");
      count("kernels run");
      kernel->run(blocks, threads, values, stand_in_count("kernels run") % 2 == 0);
    });
  });
}

STAND_IN_EXPORT int cuStreamCreate(Handle* stream, unsigned) {
  return enter(__func__, kInvalidValue, [&] { *stream = new char; });
}

STAND_IN_EXPORT int cuStreamDestroy_v2(Handle) { return 0; }

STAND_IN_EXPORT int cuStreamSynchronize(Handle stream) {
  return enter(__func__, kInvalidValue, [&] { queue_of(stream).drain(); });
}

// An event is the task that waits for it.
STAND_IN_EXPORT int cuEventCreate(Handle* event, unsigned) {
  return enter(__func__, kInvalidValue, [&] { *event = new Task([] {}); });
}

STAND_IN_EXPORT int cuEventDestroy_v2(Handle event) { return destroy<Task>(__func__, event); }

STAND_IN_EXPORT int cuEventRecord(Handle event, Handle stream) {
  return enter(__func__, kInvalidValue, [&] {
    Queue& queue = queue_of(stream);
    require(!queue.capture, "a capture that spreads to other streams is not simulated");
    *static_cast<Task*>(event) = [&queue, position = queue.end()] { queue.run_until(position); };
  });
}

STAND_IN_EXPORT int cuStreamWaitEvent(Handle stream, Handle event, unsigned) {
  return enter(__func__, kInvalidValue, [&] { enqueue(stream, *static_cast<Task*>(event)); });
}

STAND_IN_EXPORT int cuStreamBeginCapture_v2(Handle stream, int) {
  return enter(__func__, kInvalidValue, [&] {
    require(stream != nullptr && !queue_of(stream).capture, "this stream cannot be captured");
    queue_of(stream).capture = std::make_unique<Graph>();
  });
}

STAND_IN_EXPORT int cuStreamEndCapture(Handle stream, Handle* graph) {
  return enter(__func__, kInvalidValue, [&] { *graph = queue_of(stream).capture.release(); });
}

STAND_IN_EXPORT int cuStreamIsCapturing(Handle stream, int* status) {
  return enter(__func__, kInvalidValue, [&] { *status = queue_of(stream).capture ? 1 : 0; });
}

STAND_IN_EXPORT int cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long) {
  return enter(__func__, kInvalidValue, [&] { *executable = new Graph(*static_cast<Graph*>(graph)); });
}

STAND_IN_EXPORT int cuGraphLaunch(Handle executable, Handle stream) {
  return enter(__func__, kInvalidValue, [&] {
    for (const Task& task : *static_cast<Graph*>(executable)) enqueue(stream, task);
  });
}

STAND_IN_EXPORT int cuGraphDestroy(Handle graph) { return destroy<Graph>(__func__, graph); }
STAND_IN_EXPORT int cuGraphExecDestroy(Handle executable) { return destroy<Graph>(__func__, executable); }

}  // namespace tidemill::stand_in
