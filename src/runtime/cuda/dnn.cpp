#include "runtime/cuda/dnn.h"

#include <algorithm>
#include <numeric>

#include "support/error.h"

namespace tidemill::runtime::cuda {
namespace {

const DnnApi& dnn() {
  static const DnnApi api([] {
    void* handle = open_cuda_library({"libcudnn.so.9"});
    if (!handle) fail("CUDA: cuDNN 9 is not installed");
    return handle;
  }());
  return api;
}

/// 9.13.0 has the operation too, but NVIDIA's own front end keeps away from it there.
void require_attention() {
  int minor = 0;
  int patch = 0;
  dnn().cudnnGetProperty(MINOR_VERSION, &minor);
  dnn().cudnnGetProperty(PATCH_LEVEL, &patch);
  if (std::pair(minor, patch) < std::pair(13, 1)) fail("CUDA: attention needs cuDNN 9.13.1");
}

int dnn_type(DType dtype) {
  return dtype == DType::F16    ? CUDNN_DATA_HALF
         : dtype == DType::BF16 ? CUDNN_DATA_BFLOAT16
                                : CUDNN_DATA_FLOAT;
}

/// Where a tensor lies. A virtual one only passes from one operation to the next.
enum class Place : std::uint8_t { Gpu, Host, Virtual };

struct Attribute {
  int name;
  int type;
  std::int64_t count;
  const void* values;
};

Attribute integers(int name, std::span<const std::int64_t> values) {
  return {name, CUDNN_TYPE_INT64, std::ssize(values), values.data()};
}
/// The value must last until the descriptor is made.
Attribute one(int name, int type, const auto& value) {
  return {name, type, 1, static_cast<const void*>(&value)};
}
Attribute link(int name, const Handle& other) { return one(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other); }

}  // namespace

/// Makes descriptors, and keeps them alive.
class Dnn::Builder {
 public:
  Handle create(int kind) {
    Handle handle = nullptr;
    dnn().cudnnBackendCreateDescriptor(kind, &handle);
    made.push_back(Gpu::current().own(handle, dnn().cudnnBackendDestroyDescriptor));
    return handle;
  }

  Handle finalized(int kind, std::initializer_list<Attribute> attributes) {
    const Handle handle = create(kind);
    for (const auto& [name, type, count, values] : attributes)
      dnn().cudnnBackendSetAttribute(handle, name, type, count, values);
    dnn().cudnnBackendFinalize(handle);
    return handle;
  }

  /// They are numbered from 1, in the order in which run() takes them.
  Handle tensor(const DnnTensor& tensor, Place place = Place::Gpu) {
    const std::int64_t alignment = place == Place::Host ? sizeof(float) : 16;
    return finalized(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                     {one(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, dnn_type(tensor.dtype)),
                      integers(CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.sizes),
                      integers(CUDNN_ATTR_TENSOR_STRIDES, tensor.strides),
                      one(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, ++tensors_),
                      one(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, alignment),
                      one(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, place == Place::Virtual),
                      one(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, place == Place::Host)});
  }

  Handle identity(Handle from, Handle to) {
    const Handle function =
        finalized(CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
                  {one(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, int{CUDNN_POINTWISE_IDENTITY}),
                   one(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, int{CUDNN_DATA_FLOAT})});
    return finalized(
        CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
        {link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function),
         link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, from), link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, to)});
  }

  /// The best first.
  std::vector<Handle> configurations(Handle graph) {
    const Handle heuristic =
        finalized(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                  {link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph),
                   one(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, int{CUDNN_HEUR_MODE_A})});
    const auto fetch = [&](std::vector<Handle>& into) {
      std::int64_t count = 0;
      dnn().cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                     std::ssize(into), &count, static_cast<void*>(into.data()));
      return count;
    };
    std::vector<Handle> all;
    all.resize(fetch(all));
    for (Handle& configuration : all) configuration = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    all.resize(std::min(fetch(all), std::ssize(all)));
    return all;
  }

  /// Others would round more than a product does, or give different results from call to call.
  bool is_faithful(Handle configuration, bool allows_tensor_cores) {
    Handle engine = create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    std::int64_t count = 0;
    dnn().cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                   1, &count, static_cast<void*>(&engine));
    const auto read_notes = [&](std::vector<int>& into) {
      dnn().cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                     std::ssize(into), &count, into.data());
      into.resize(count);
    };
    std::vector<int> notes;
    read_notes(notes);
    if (!notes.empty()) read_notes(notes);
    return std::ranges::none_of(notes, [&](int note) {
      return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
             note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION || note == CUDNN_NUMERICAL_NOTE_FFT ||
             note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC || note == CUDNN_NUMERICAL_NOTE_WINOGRAD ||
             (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !allows_tensor_cores);
    });
  }

  std::vector<Owned> made;

 private:
  std::int64_t tensors_ = 0;
};

std::optional<Dnn::Plan> Dnn::build(bool allows_tensor_cores,
                                    const std::function<std::vector<Handle>(Builder&)>& describe) try {
  if (!handle_) {
    Handle handle = nullptr;
    dnn().cudnnCreate(&handle);
    handle_ = Gpu::current().own_in_use(handle, dnn().cudnnDestroy);
  }
  Builder builder;
  const std::vector<Handle> operations = describe(builder);
  const Handle graph =
      builder.finalized(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                        {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                          std::ssize(operations), static_cast<const void*>(operations.data())},
                         one(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_.get())});
  for (const Handle configuration : builder.configurations(graph)) {
    try {
      if (!builder.is_faithful(configuration, allows_tensor_cores)) continue;
      const Handle finished =
          builder.finalized(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                            {link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration),
                             one(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_.get())});
      std::int64_t count = 0;
      std::int64_t bytes = 0;
      dnn().cudnnBackendGetAttribute(finished, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                                     &count, &bytes);
      return Plan{std::move(builder.made), bytes};
    } catch (const Error&) {
      continue;  // The heuristics also list engines that then refuse.
    }
  }
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

const Dnn::Plan* Dnn::plan(const DnnAttention& attention) {
  const auto [entry, is_new] = attention_plans_.try_emplace(attention);
  if (is_new) {
    entry->second = build(true, [&](Builder& builder) {
      require_attention();
      const auto& [q, k, v, result] = attention.tensors;
      return std::vector{
          builder.finalized(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR,
                            {link(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, builder.tensor(q)),
                             link(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, builder.tensor(k)),
                             link(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, builder.tensor(v)),
                             link(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, builder.tensor(result)),
                             link(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC,
                                  builder.tensor({DType::F32, {1, 1, 1, 1}, {1, 1, 1, 1}}, Place::Host))})};
    });
  }
  return entry->second ? &*entry->second : nullptr;
}

const Dnn::Plan* Dnn::plan(const DnnConvolution& convolution) {
  const auto [entry, is_new] = convolution_plans_.try_emplace(convolution);
  if (is_new) {
    entry->second =
        build(convolution.tensors[0].dtype != DType::F32 || convolution.allows_tf32, [&](Builder& builder) {
          constexpr std::array<std::int64_t, 2> kNoPadding{};
          const Handle sweep = builder.finalized(
              CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
              {one(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, int{CUDNN_DATA_FLOAT}),
               one(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                   int{CUDNN_CROSS_CORRELATION}),
               one(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{2}),
               integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, kNoPadding),
               integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, kNoPadding),
               integers(CUDNN_ATTR_CONVOLUTION_DILATIONS, convolution.dilations),
               integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, convolution.strides)});
          const auto& [images, filters, result] = convolution.tensors;
          const std::array tensors{builder.tensor(images), builder.tensor(filters), builder.tensor(result)};
          // Only the engines that fuse a second operation can give a result that is wider than the operands.
          const bool widens = result.dtype != images.dtype;
          const Handle sums = widens ? builder.tensor(result, Place::Virtual) : tensors[2];
          std::vector operations{builder.finalized(
              CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
              {link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensors[0]),
               link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensors[1]),
               link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, sums),
               link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, sweep),
               one(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.0F),
               one(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F)})};
          if (widens) operations.push_back(builder.identity(sums, tensors[2]));
          return operations;
        });
  }
  return entry->second ? &*entry->second : nullptr;
}

void Dnn::run(const Plan& plan, std::span<const Address> tensors, Address workspace, const Stream& stream) {
  std::vector<std::int64_t> numbers(tensors.size());
  std::iota(numbers.begin(), numbers.end(), 1);
  Builder builder;
  const Handle pack =
      builder.finalized(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                        {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(tensors),
                          static_cast<const void*>(tensors.data())},
                         integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, numbers),
                         one(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)});
  dnn().cudnnSetStream(handle_.get(), stream.get());
  dnn().cudnnBackendExecute(handle_.get(), plan.get(), pack);
}

}  // namespace tidemill::runtime::cuda
