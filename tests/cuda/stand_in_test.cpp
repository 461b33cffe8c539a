// The stand-in is evidence only if it notices what a GPU would.

#include <gmock/gmock.h>

#include "cuda/gpu_test.h"

namespace tidemill::testing {
namespace {

using StandIn = OnGpu;

/// What it prints about 64 threads, given their numbers in %t, 256 bytes at %g and as many shared ones at %s.
std::string complaint_about(const std::string& body) {
  namespace cuda = runtime::cuda;
  const cuda::Gpu::Current current(cuda::Gpu::numbered(0));
  const std::string ptx =
      ".entry k(.param .u64 p) { .shared .align 16 .b8 memory[256]; ld.param.b64 %g, [p]; mov.b64 %s, memory;"
      "mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 4, %s; setp.lt.u32 %few, %t, 5; setp.lt.u32 %warp, %t, "
      "32;" +
      body + "END: ret; }";
  const cuda::Stream stream;
  const std::shared_ptr<void> memory = cuda::allocate_on_gpu(256);
  cuda::Handle module = nullptr;
  cuda::Handle kernel = nullptr;
  cuda::Address address = memory.get();
  void* argument = static_cast<void*>(&address);
  cuda::driver().cuModuleLoadDataEx(&module, ptx.c_str(), 0, nullptr, nullptr);
  cuda::driver().cuModuleGetFunction(&kernel, module, "k");
  cuda::driver().cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream.get(), &argument, nullptr);
  ::testing::internal::CaptureStderr();
  cuda::driver().cuStreamSynchronize.attempt(stream.get());
  cuda::driver().cuModuleUnload(module);
  return ::testing::internal::GetCapturedStderr();
}

TEST_F(StandIn, NoticesFaultsRacesAndDivergence) {
  EXPECT_EQ(complaint_about("st.shared.b32 [%own], %t; bar.sync 0; ld.shared.b32 %x, [%s];"), "");
  for (const auto& [body, complaint] :
       {std::pair{"ld.global.b32 %x, [%g+256];", "outside every allocation"},
        {"ld.global.v2.b32 {%x, %y}, [%g+4];", "not aligned to 8 bytes"},
        {"ld.global.b32 %x, [%s];", "another kind of memory"},
        {"ld.shared.b32 %x, [%s];", "has not been written"},
        {"st.shared.b32 [%own], %t; ld.shared.b32 %x, [%s];", "shared memory"},
        {"st.shared.b32 [%s], %t;", "threads race"},
        {"@%few bra END; shfl.sync.bfly.b32 %x, %t, 1, 31, -1;", "only some lanes"},
        {"@%warp bra END; bar.sync 0;", "only some warps"}})
    EXPECT_THAT(complaint_about(body), ::testing::HasSubstr(complaint));
}

}  // namespace
}  // namespace tidemill::testing
