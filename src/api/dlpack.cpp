#include "tidemill/dlpack.h"

#include <algorithm>

#include "support/error.h"

namespace tidemill {
namespace {

/// DLPack 1.1 added these, after the header that some distributions have.
enum NewerCode : std::uint8_t { kBool = 6, kE4M3FN = 10, kE4M3FNUZ = 11, kE5M2 = 12, kE5M2FNUZ = 13 };

std::uint8_t dlpack_code(DType dtype) {
  switch (dtype) {
    case DType::Bool: return kBool;
    case DType::I8:
    case DType::I16:
    case DType::I32:
    case DType::I64: return kDLInt;
    case DType::U8:
    case DType::U16:
    case DType::U32: return kDLUInt;
    case DType::F8E4M3FN: return kE4M3FN;
    case DType::F8E4M3FNUZ: return kE4M3FNUZ;
    case DType::F8E5M2: return kE5M2;
    case DType::F8E5M2FNUZ: return kE5M2FNUZ;
    case DType::BF16: return kDLBfloat;
    case DType::F16:
    case DType::F32:
    case DType::F64: return kDLFloat;
    case DType::C64:
    case DType::C128: return kDLComplex;
  }
  fail("DLPack has no type for {}", name_of(dtype));
}

DType dtype_from_dlpack(DLDataType type) {
  for (int i = 0; i <= static_cast<int>(DType::C128); ++i) {
    const DLDataType known = to_dlpack(static_cast<DType>(i));
    if (known.code == type.code && known.bits == type.bits && type.lanes == 1) return static_cast<DType>(i);
  }
  fail("its element type is not supported (DLPack code {}, {} bits, {} lanes)", type.code, type.bits,
       type.lanes);
}

std::vector<std::int64_t> dense_strides(const std::vector<std::int64_t>& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * std::max<std::int64_t>(shape[axis - 1], 1);
  return strides;
}

/// It points into itself, and its deleter deletes it.
struct ExportedTensor {
  explicit ExportedTensor(Tensor shared) : tensor(std::move(shared)) {}
  ExportedTensor(const ExportedTensor&) = delete;
  ExportedTensor& operator=(const ExportedTensor&) = delete;

  Tensor tensor;
  std::vector<std::int64_t> strides = dense_strides(tensor.shape());
  DLManagedTensor managed{
      .dl_tensor = {.data = tensor.data(),
                    .device = {kDLCPU, 0},
                    .ndim = static_cast<int>(tensor.shape().size()),
                    .dtype = to_dlpack(tensor.dtype()),
                    .shape = const_cast<std::int64_t*>(tensor.shape().data()),
                    .strides = strides.data()},
      .manager_ctx = this,
      .deleter = [](DLManagedTensor* self) { delete static_cast<ExportedTensor*>(self->manager_ctx); },
  };
};

}  // namespace

DLDataType to_dlpack(DType dtype) {
  return {dlpack_code(dtype), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DLManagedTensor* to_dlpack(Tensor tensor) { return &(new ExportedTensor(std::move(tensor)))->managed; }

DLManagedTensor* to_dlpack(const View& view) {
  if (!view.is_dense()) fail("a view of {} is not dense", view.elements.type_string());
  DLManagedTensor* managed = to_dlpack(view.elements);
  if (view.gpu) managed->dl_tensor.device = {kDLCUDA, *view.gpu};
  return managed;
}

View from_dlpack(const DLTensor& tensor, const std::shared_ptr<void>& owner) {
  const DLDeviceType device = tensor.device.device_type;
  const std::optional<int> gpu = device == kDLCUDA ? std::optional(tensor.device.device_id) : std::nullopt;
  if (!gpu && device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost)
    fail("it is not in the processor's memory (DLPack device type {})", static_cast<int>(device));
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) fail("it has no shape");
  const DType dtype = dtype_from_dlpack(tensor.dtype);
  std::vector<std::int64_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  if (bytes_of(dtype, shape) == 0) return {.elements = Tensor(dtype, std::move(shape)), .gpu = gpu};
  if (tensor.data == nullptr) fail("it has no data");

  View view{{dtype, std::move(shape), {owner, static_cast<std::byte*>(tensor.data) + tensor.byte_offset}}};
  view.gpu = gpu;
  if (tensor.strides != nullptr) view.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  for (std::int64_t& stride : view.strides) stride *= static_cast<std::int64_t>(size_of(dtype));
  return view;
}

}  // namespace tidemill
