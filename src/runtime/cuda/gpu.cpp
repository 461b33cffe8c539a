#include "runtime/cuda/gpu.h"

#include <map>
#include <utility>

#include "codegen/cuda/ptx.h"
#include "support/error.h"

namespace tidemill::runtime::cuda {
namespace {

thread_local Gpu* current_gpu = nullptr;

int version_of(const DriverApi& api) {
  int version = 0;
  api.cuDriverGetVersion(&version);
  return version;
}

DriverApi start_driver() {
  void* handle = open_cuda_library({"libcuda.so.1"});
  if (!handle) fail("there is no CUDA device: NVIDIA's driver (libcuda.so.1) is not installed");
  const DriverApi api(handle);
  if (api.cuInit.attempt(0) == CUDA_ERROR_NO_DEVICE) fail("there is no CUDA device: the driver finds no GPU");
  api.cuInit(0);
  constexpr int kOldest = codegen::cuda::kOldestDriver;
  if (const int version = version_of(api); version < kOldest) {
    fail("NVIDIA's driver is for CUDA {}.{}, but {}.{} or later is needed", version / 1000,
         version % 1000 / 10, kOldest / 1000, kOldest % 1000 / 10);
  }
  return api;
}

}  // namespace

const DriverApi& driver() {
  static const DriverApi api = start_driver();
  return api;
}

int driver_version() { return version_of(driver()); }

Gpu::Gpu(int number) : number_(number) {
  int count = 0;
  driver().cuDeviceGetCount(&count);
  if (number < 0 || number >= count)
    fail("there is no CUDA device {}: the machine has {}, from 0", number, count);
  int device = 0;
  int major = 0;
  int minor = 0;
  driver().cuDeviceGet(&device, number);
  driver().cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  driver().cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  if (major < 8)
    fail("CUDA device {} has compute capability {}.{}, but 8.0 or later is needed", number, major, minor);
  architecture_ = major == 8 ? 80 : 90;
  driver().cuDevicePrimaryCtxRetain(&context_, device);
  const Current current(*this);
  std::size_t free = 0;
  driver().cuMemGetInfo_v2(&free, &total_bytes_);
}

std::size_t Gpu::free_bytes() const {
  std::size_t free = 0;
  std::size_t total = 0;
  driver().cuMemGetInfo_v2(&free, &total);
  return free;
}

Gpu& Gpu::numbered(int number) {
  static std::mutex mutex;
  // Never destroyed, since tensors may outlive any static object.
  static auto& all = *new std::map<int, Gpu*>;
  const std::scoped_lock lock(mutex);
  if (!all.contains(number)) all.emplace(number, new Gpu(number));
  return *all[number];
}

Gpu& Gpu::current() {
  ensure(current_gpu != nullptr, "a GPU is current");
  return *current_gpu;
}

// It serves destructors too, so it cannot throw. If it fails, so does the next call.
Gpu::Current::Current(Gpu& gpu)
    : outer_(std::exchange(current_gpu, &gpu)),
      is_pushed_(driver().cuCtxPushCurrent_v2.attempt(gpu.context_) == 0) {}

Gpu::Current::~Current() {
  Handle context = nullptr;
  if (is_pushed_) driver().cuCtxPopCurrent_v2.attempt(&context);
  current_gpu = outer_;
}

void Gpu::wait() {
  const Current current(*this);
  const auto lock = lock_for_capture();
  driver().cuCtxSynchronize();
}

void Gpu::between_waits(const std::function<void(const Stream&)>& work) {
  const Current current(*this);
  wait();
  const Stream stream;
  work(stream);
  stream.wait();
}

void Gpu::upload(Address to, const void* from, std::size_t bytes) {
  between_waits([&](const Stream& stream) { stream.upload(to, from, bytes); });
}

void Gpu::download(void* to, Address from, std::size_t bytes) {
  between_waits([&](const Stream& stream) { stream.download(to, from, bytes); });
}

void Gpu::zero(Address to, std::size_t bytes) {
  between_waits([&](const Stream& stream) { stream.zero(to, bytes); });
}

Owned Gpu::own(Handle handle, const Entry<Handle>& destroy) {
  return {handle, [this, &destroy](Handle owned) {
            const Current current(*this);
            destroy.attempt(owned);
          }};
}

Owned Gpu::own_in_use(Handle handle, const Entry<Handle>& destroy) {
  return {handle, [this, &destroy](Handle owned) {
            const Current current(*this);
            const auto lock = lock_for_capture();
            driver().cuCtxSynchronize.attempt();
            destroy.attempt(owned);
          }};
}

std::shared_ptr<void> allocate_on_gpu(std::size_t bytes) {
  // A kernel may read the first element of an empty tensor and discard it.
  bytes = std::max<std::size_t>(bytes, 16);
  Address address = nullptr;
  const int code = driver().cuMemAlloc_v2.attempt(&address, bytes);
  if (code == CUDA_ERROR_OUT_OF_MEMORY) {
    const Gpu& gpu = Gpu::current();
    const auto megabytes = [](std::size_t amount) { return static_cast<double>(amount) / 1e6; };
    fail("out of memory on CUDA device {}: {:.0f} MB more are needed, and {:.0f} of its {:.0f} MB are free",
         gpu.number(), megabytes(bytes), megabytes(gpu.free_bytes()), megabytes(gpu.total_bytes()));
  }
  if (code != 0) driver().report("cuMemAlloc", code);
  return Gpu::current().own_in_use(address, driver().cuMemFree_v2);
}

Event::Event() {
  Handle handle = nullptr;
  driver().cuEventCreate(&handle, CU_EVENT_DISABLE_TIMING);
  event_ = Gpu::current().own(handle, driver().cuEventDestroy_v2);
}

void Event::order(Handle first, Handle second) const {
  // The other stream would join the capture, and its work would not run.
  for (const Handle stream : {first, second}) {
    int status = 0;
    driver().cuStreamIsCapturing(stream, &status);
    if (status != CU_STREAM_CAPTURE_STATUS_NONE)
      fail("CUDA: the stream is being captured, and tidemill's work cannot be part of the caller's graph");
  }
  driver().cuEventRecord(event_.get(), first);
  driver().cuStreamWaitEvent(second, event_.get(), 0);
}

Stream::Stream() {
  Handle handle = nullptr;
  driver().cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING);
  stream_ = Gpu::current().own(handle, driver().cuStreamDestroy_v2);
}

void Stream::upload(Address to, const void* from, std::size_t bytes) const {
  if (bytes > 0) driver().cuMemcpyHtoDAsync_v2(to, from, bytes, get());
}

void Stream::download(void* to, Address from, std::size_t bytes) const {
  if (bytes > 0) driver().cuMemcpyDtoHAsync_v2(to, from, bytes, get());
}

void Stream::copy(Address to, Address from, std::size_t bytes) const {
  if (bytes > 0) driver().cuMemcpyDtoDAsync_v2(to, from, bytes, get());
}

void Stream::zero(Address to, std::size_t bytes) const {
  if (bytes > 0) driver().cuMemsetD8Async(to, 0, bytes, get());
}

void Stream::wait() const { driver().cuStreamSynchronize(get()); }

Owned Stream::capture(const std::function<void()>& enqueue) const {
  Gpu& gpu = Gpu::current();
  const auto lock = gpu.lock_for_capture();
  // The other modes forbid calls that the libraries may make, such as allocations.
  driver().cuStreamBeginCapture_v2(get(), CU_STREAM_CAPTURE_MODE_RELAXED);
  bool is_whole = true;
  try {
    enqueue();
  } catch (...) {
    // The caller then runs the work directly, and meets any error that is real.
    is_whole = false;
  }
  Handle graph = nullptr;
  if (driver().cuStreamEndCapture.attempt(get(), &graph) != 0) return nullptr;
  const Owned captured = gpu.own(graph, driver().cuGraphDestroy);
  Handle executable = nullptr;
  if (!is_whole || driver().cuGraphInstantiateWithFlags.attempt(&executable, graph, 0) != 0) return nullptr;
  return gpu.own(executable, driver().cuGraphExecDestroy);
}

}  // namespace tidemill::runtime::cuda
