// cuDNN's graph interface, for one attention or convolution. With STAND_IN_DNN=0 it has no engines.
// STAND_IN_DNN_PATCH is the last number of its version, 9.13.1.

#include <cmath>

#include "queue.h"
#include "strided.h"

namespace tidemill::stand_in {
namespace {

using namespace runtime::cuda;  // NOLINT(google-build-using-namespace): NVIDIA's constants.

constexpr int kBadParameter = 2000;
constexpr std::int64_t kDnnWorkspaceBytes = 1000;

struct Descriptor {
  std::int64_t operator[](int name) const { return list(name).at(0); }
  const std::vector<std::int64_t>& list(int name) const {
    require(values.contains(name), "attribute {} has not been set", name);
    return values.at(name);
  }
  const Descriptor& linked(int name, std::size_t which = 0) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): attributes are all kept as integers.
    const auto* other = reinterpret_cast<const Descriptor*>(list(name).at(which));
    require(other->is_final, "attribute {} has not been finalized", name);
    return *other;
  }

  int kind;
  bool is_final = false;
  std::map<int, std::vector<std::int64_t>> values;
};

int type_of_attribute(int name) {
  switch (name) {
    case CUDNN_ATTR_POINTWISE_MODE: return CUDNN_TYPE_POINTWISE_MODE;
    case CUDNN_ATTR_POINTWISE_MATH_PREC:
    case CUDNN_ATTR_TENSOR_DATA_TYPE:
    case CUDNN_ATTR_CONVOLUTION_COMP_TYPE: return CUDNN_TYPE_DATA_TYPE;
    case CUDNN_ATTR_TENSOR_IS_VIRTUAL:
    case CUDNN_ATTR_TENSOR_IS_BY_VALUE: return CUDNN_TYPE_BOOLEAN;
    case CUDNN_ATTR_CONVOLUTION_CONV_MODE: return CUDNN_TYPE_CONVOLUTION_MODE;
    case CUDNN_ATTR_ENGINEHEUR_MODE: return CUDNN_TYPE_HEUR_MODE;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE: return CUDNN_TYPE_NUMERICAL_NOTE;
    case CUDNN_ATTR_OPERATIONGRAPH_HANDLE:
    case CUDNN_ATTR_EXECUTION_PLAN_HANDLE: return CUDNN_TYPE_HANDLE;
    case CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA:
    case CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA: return CUDNN_TYPE_FLOAT;
    case CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS:
    case CUDNN_ATTR_VARIANT_PACK_WORKSPACE: return CUDNN_TYPE_VOID_PTR;
    case CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS:
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE: return CUDNN_TYPE_INT64;
    default: return name / 100 == 1 || name / 100 == 9 ? CUDNN_TYPE_INT64 : CUDNN_TYPE_BACKEND_DESCRIPTOR;
  }
}

std::size_t size_of_type(int type) {
  if (type == CUDNN_TYPE_BOOLEAN) return 1;
  const bool is_wide = type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR ||
                       type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  return is_wide ? 8 : 4;
}

Strided bound_tensor(const Descriptor& tensor, const Descriptor& pack) {
  const std::int64_t type = tensor[CUDNN_ATTR_TENSOR_DATA_TYPE];
  Strided bound{type == CUDNN_DATA_FLOAT ? ValueType{'f', 32}
                                         : ValueType{type == CUDNN_DATA_HALF ? 'f' : 'g', 16}};
  for (int axis = 0; axis < 4; ++axis) {
    bound.sizes[axis] = tensor.list(CUDNN_ATTR_TENSOR_DIMENSIONS).at(axis);
    bound.strides[axis] = tensor.list(CUDNN_ATTR_TENSOR_STRIDES).at(axis);
    require(bound.sizes[axis] > 0 && bound.strides[axis] > 0, "sizes and strides are positive");
  }
  const std::vector<std::int64_t>& numbers = pack.list(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  require(std::ranges::count(numbers, tensor[CUDNN_ATTR_TENSOR_UNIQUE_ID]) == 1, "a tensor has no address");
  bound.start = pack.list(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)
                    .at(std::ranges::find(numbers, tensor[CUDNN_ATTR_TENSOR_UNIQUE_ID]) - numbers.begin());
  require(bound.start % tensor[CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT] == 0,
          "a tensor is less aligned than it says");
  if (tensor[CUDNN_ATTR_TENSOR_IS_BY_VALUE] == 0) contents_at(bound.start, bound.bytes());
  return bound;
}

Task attention_task(const Descriptor& operation, const Descriptor& pack) {
  std::array<Strided, 4> tensors{};
  for (int i = 0; i < 4; ++i) {
    const Strided& x = tensors[i] =
        bound_tensor(operation.linked(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC + i), pack);
    require(x.type.bits == 16 && x.type.kind == tensors[0].type.kind, "attention has one 16-bit type");
    require(x.strides[3] == 1 && x.sizes[3] % 8 == 0 && x.sizes[3] <= 128, "a head's size is not supported");
    require(x.start % 16 == 0 && (x.strides[0] | x.strides[1] | x.strides[2]) % 8 == 0,
            "rows start on 16 bytes");
    require(x.sizes[0] == tensors[0].sizes[0] && x.sizes[1] == tensors[0].sizes[1], "the heads differ");
  }
  const std::int64_t queries = tensors[0].sizes[2], keys = tensors[1].sizes[2];
  const std::int64_t depth = tensors[0].sizes[3], width = tensors[2].sizes[3];
  require(tensors[1].sizes[3] == depth && tensors[2].sizes[2] == keys && tensors[3].sizes[2] == queries &&
              tensors[3].sizes[3] == width,
          "the sizes do not go together");
  const Descriptor& factor = operation.linked(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC);
  require(factor[CUDNN_ATTR_TENSOR_IS_BY_VALUE] != 0, "only a scale on the host is simulated");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is the host's.
  const float scale = *reinterpret_cast<const float*>(bound_tensor(factor, pack).start);
  return [=] {
    Strided across = tensors[2];
    across.transpose();
    const std::vector<float> q = tensors[0].read(), k = tensors[1].read(), v = across.read();
    std::vector<float> result(tensors[3].size()), scores(queries * keys);
    for (std::int64_t head = 0; head < across.sizes[0] * across.sizes[1]; ++head) {
      multiply_rows(&q[head * queries * depth], &k[head * keys * depth], scores.data(), queries, keys, depth);
      for (std::int64_t query = 0; query < queries; ++query) {
        const std::span row(&scores[query * keys], keys);
        const float peak = std::ranges::max(row);
        float total = 0;
        for (float& score : row) total += score = std::exp(scale * (score - peak));
        for (float& score : row) score /= total;
      }
      multiply_rows(scores.data(), &v[head * width * keys], &result[head * queries * width], queries, width,
                    keys);
    }
    tensors[3].write(result);
  };
}

const Descriptor& convolved(const Descriptor& graph) {
  const Descriptor& operation = graph.linked(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Descriptor& sums = operation.linked(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
  if (sums[CUDNN_ATTR_TENSOR_IS_VIRTUAL] == 0) {
    require(sums[CUDNN_ATTR_TENSOR_DATA_TYPE] ==
                operation.linked(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X)[CUDNN_ATTR_TENSOR_DATA_TYPE],
            "no engine changes the type in a lone convolution");
    return sums;
  }
  const Descriptor& next = graph.linked(CUDNN_ATTR_OPERATIONGRAPH_OPS, 1);
  require(&next.linked(CUDNN_ATTR_OPERATION_POINTWISE_XDESC) == &sums &&
              next.linked(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)[CUDNN_ATTR_POINTWISE_MODE] ==
                  CUDNN_POINTWISE_IDENTITY,
          "only a copy of the sums is simulated");
  return next.linked(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
}

Task convolution_task(const Descriptor& graph, const Descriptor& pack) {
  const Descriptor& operation = graph.linked(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Strided x = bound_tensor(operation.linked(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X), pack);
  const Strided w = bound_tensor(operation.linked(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W), pack);
  const Strided y = bound_tensor(convolved(graph), pack);
  const Descriptor& sweep = operation.linked(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
  const std::vector<std::int64_t>& strides = sweep.list(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const std::vector<std::int64_t>& dilations = sweep.list(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  require(sweep[CUDNN_ATTR_CONVOLUTION_CONV_MODE] == CUDNN_CROSS_CORRELATION, "the filters would be flipped");
  require(x.sizes[0] == y.sizes[0] && x.sizes[1] == w.sizes[1] && w.sizes[0] == y.sizes[1],
          "the channels differ");
  for (int i = 0; i < 2; ++i) {
    require(
        y.sizes[2 + i] == (x.sizes[2 + i] - (w.sizes[2 + i] - 1) * dilations.at(i) - 1) / strides.at(i) + 1,
        "the result's size does not follow from the others");
  }
  return [=] {
    const std::vector<float> images = x.read(), filters = w.read();
    const std::int64_t pixels = y.sizes[2] * y.sizes[3], taps = w.sizes[2] * w.sizes[3];
    std::vector<float> result(y.size()), windows;
    for (std::int64_t image = 0; image < y.sizes[0]; ++image) {
      windows.clear();
      for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
        for (std::int64_t i = 0; i < w.sizes[1] * taps; ++i) {
          const std::int64_t row = pixel / y.sizes[3] * strides[0] + i % taps / w.sizes[3] * dilations[0];
          const std::int64_t column = pixel % y.sizes[3] * strides[1] + i % w.sizes[3] * dilations[1];
          windows.push_back(
              images[((image * x.sizes[1] + i / taps) * x.sizes[2] + row) * x.sizes[3] + column]);
        }
      }
      multiply_rows(filters.data(), windows.data(), &result[image * w.sizes[0] * pixels], w.sizes[0], pixels,
                    w.sizes[1] * taps);
    }
    y.write(result);
  };
}

/// There are two engines. The first has a note that rules it out.
std::int64_t get_attribute(const Descriptor& object, int name, std::int64_t room, void* values) {
  const auto describe = [&](std::int64_t i, std::int64_t graph, std::int64_t engine) {
    Descriptor& made = *static_cast<Descriptor**>(values)[i];
    made.values = {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph}}, {CUDNN_ATTR_ENGINECFG_ENGINE, {engine}}};
    made.is_final = true;
  };
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    const std::int64_t engines = 2 * setting("DNN", 1);
    for (std::int64_t i = 0; i < std::min(room, engines); ++i)
      describe(i, object[CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH], i);
    return engines;
  }
  if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    if (object[CUDNN_ATTR_ENGINECFG_ENGINE] != 0) return 0;
    if (room > 0) *static_cast<int*>(values) = CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION;
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    describe(0, 0, object[name]);
  } else {
    require(name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, "attribute {} is not simulated", name);
    *static_cast<std::int64_t*>(values) = kDnnWorkspaceBytes;
  }
  return 1;
}

}  // namespace

STAND_IN_EXPORT const char* cudnnGetErrorString(int) { return "the stand-in has printed the reason"; }

STAND_IN_EXPORT int cudnnGetProperty(int property, int* value) {
  *value = std::array{9, 13, static_cast<int>(setting("DNN_PATCH", 1))}[property];
  return 0;
}

// A handle is its stream.
STAND_IN_EXPORT int cudnnCreate(Handle** handle) {
  return enter(__func__, kBadParameter, [&] { *handle = new Handle(); });
}

STAND_IN_EXPORT int cudnnDestroy(Handle* handle) {
  return enter(__func__, kBadParameter, [&] { delete handle; });
}

STAND_IN_EXPORT int cudnnSetStream(Handle* handle, Handle stream) {
  return enter(__func__, kBadParameter, [&] { *handle = stream; });
}

STAND_IN_EXPORT int cudnnBackendCreateDescriptor(int kind, Descriptor** object) {
  return enter(__func__, kBadParameter, [&] { *object = new Descriptor{kind}; });
}

STAND_IN_EXPORT int cudnnBackendDestroyDescriptor(Descriptor* object) {
  return enter(__func__, kBadParameter, [&] { delete object; });
}

STAND_IN_EXPORT int cudnnBackendSetAttribute(Descriptor* object, int name, int type, std::int64_t count,
                                             const std::byte* values) {
  return enter(__func__, kBadParameter, [&] {
    require(!object->is_final && type == type_of_attribute(name), "attribute {} cannot be set with type {}",
            name, type);
    object->values[name].assign(count, 0);
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(&object->values[name][i], values + i * size_of_type(type), size_of_type(type));
  });
}

STAND_IN_EXPORT int cudnnBackendGetAttribute(Descriptor* object, int name, int type, std::int64_t room,
                                             std::int64_t* count, void* values) {
  return enter(__func__, kBadParameter, [&] {
    require(object->is_final && type == type_of_attribute(name), "attribute {} cannot be read with type {}",
            name, type);
    *count = get_attribute(*object, name, room, values);
  });
}

STAND_IN_EXPORT int cudnnBackendFinalize(Descriptor* object) {
  return enter(__func__, kBadParameter, [&] { object->is_final = true; });
}

STAND_IN_EXPORT int cudnnBackendExecute(Handle* handle, Descriptor* plan, Descriptor* pack) {
  return enter(__func__, kBadParameter, [&] {
    const Descriptor& configuration = plan->linked(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    require(configuration[CUDNN_ATTR_ENGINECFG_ENGINE] != 0, "this engine sums in 16 bits");
    contents_at((*pack)[CUDNN_ATTR_VARIANT_PACK_WORKSPACE], kDnnWorkspaceBytes);
    const Descriptor& graph = configuration.linked(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    const Descriptor& operation = graph.linked(CUDNN_ATTR_OPERATIONGRAPH_OPS);
    const Task task = operation.kind == CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR
                          ? attention_task(operation, *pack)
                          : convolution_task(graph, *pack);
    if (!skips_work()) enqueue(*handle, task);
  });
}

}  // namespace tidemill::stand_in
