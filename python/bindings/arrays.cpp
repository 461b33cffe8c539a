#include "arrays.h"

#include <fmt/format.h>
#include <nanobind/ndarray.h>

#include <array>
#include <memory>

#include "gpu_arrays.h"
#include "tidemill/dlpack.h"
#include "tidemill/error.h"

namespace tidemill::python {
namespace {

constexpr std::pair<DType, const char*> kNumpyNames[] = {
    {DType::Bool, "bool"},
    {DType::I8, "int8"},
    {DType::I16, "int16"},
    {DType::I32, "int32"},
    {DType::I64, "int64"},
    {DType::U8, "uint8"},
    {DType::U16, "uint16"},
    {DType::U32, "uint32"},
    {DType::F8E4M3FN, "float8_e4m3fn"},
    {DType::F8E4M3FNUZ, "float8_e4m3fnuz"},
    {DType::F8E5M2, "float8_e5m2"},
    {DType::F8E5M2FNUZ, "float8_e5m2fnuz"},
    {DType::F16, "float16"},
    {DType::BF16, "bfloat16"},
    {DType::F32, "float32"},
    {DType::F64, "float64"},
    {DType::C64, "complex64"},
    {DType::C128, "complex128"},
};

// The Python objects that this file keeps are never released, since static destructors run after Python's
// end.

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

nb::handle attribute(nb::handle object, const char* name) { return nb::getattr(object, name).release(); }

struct NumPy {
  static const NumPy& get() {
    static const NumPy& numpy = *new NumPy(nb::module_::import_("numpy"));
    return numpy;
  }

  explicit NumPy(const nb::module_& module)
      : array(attribute(module, "ndarray")),
        scalar(attribute(module, "generic")),
        asarray(attribute(module, "asarray")) {
    nb::module_::import_("ml_dtypes");
    for (const auto& [dtype, name] : kNumpyNames) {
      dtypes.at(static_cast<int>(dtype)) = module.attr("dtype")(name).release();
      numbers[dtypes.at(static_cast<int>(dtype))] = static_cast<int>(dtype);
    }
  }

  nb::handle array, scalar, asarray;
  nb::handle dtype_name = interned("dtype");
  std::array<nb::handle, std::size(kNumpyNames)> dtypes;
  /// From `numpy.dtype` to DType.
  nb::dict numbers;
};

/// Its `__dlpack__` method alone would take as long as a whole small call.
struct PyTorch {
  /// Null until the program imports it.
  static const PyTorch* get() {
    static const PyTorch* torch = nullptr;
    if (torch != nullptr) return torch;
    const nb::handle dlpack = PyDict_GetItemString(PyImport_GetModuleDict(), "torch.utils.dlpack");
    if (dlpack && nb::hasattr(dlpack, "from_dlpack")) {
      torch = new PyTorch{attribute(nb::module_::import_("torch"), "Tensor"), attribute(dlpack, "to_dlpack"),
                          attribute(dlpack, "from_dlpack")};
    }
    return torch;
  }

  nb::handle tensor, to_dlpack, from_dlpack;
  nb::handle is_conj = interned("is_conj");
  nb::handle is_neg = interned("is_neg");
};

bool has_type(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

View read_only(View view) {
  view.writable = false;
  return view;
}

/// The buffer protocol serves every type and stride, while NumPy's DLPack export refuses those of ml_dtypes.
View view_of_numpy(nb::handle array) {
  const NumPy& numpy = NumPy::get();
  const nb::object dtype = nb::getattr(array, numpy.dtype_name);
  const nb::handle number = PyDict_GetItem(numpy.numbers.ptr(), dtype.ptr());
  if (!number && !nb::cast<bool>(dtype.attr("isnative")))
    return read_only(view_of_numpy(array.attr("astype")(dtype.attr("newbyteorder")("="))));
  if (!number) throw Error(fmt::format("its element type, {}, is not supported", nb::str(dtype).c_str()));

  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  std::shared_ptr<void> data(buffer.buf, [owner = array.inc_ref()](void*) {
    const nb::gil_scoped_acquire acquire;
    owner.dec_ref();
  });
  return {{static_cast<DType>(nb::cast<int>(number)),
           {buffer.shape, buffer.shape + buffer.ndim},
           std::move(data)},
          {buffer.strides, buffer.strides + buffer.ndim},
          buffer.readonly == 0};
}

template <class... Access>
std::optional<View> try_dlpack(nb::handle object) {
  const auto array = std::make_shared<nb::ndarray<Access...>>();
  if (!nb::try_cast(object, *array, false) || !array->is_valid()) return std::nullopt;
  return from_dlpack({.data = const_cast<void*>(static_cast<const void*>(array->data())),
                      .device = {static_cast<DLDeviceType>(array->device_type()), array->device_id()},
                      .ndim = static_cast<int>(array->ndim()),
                      .dtype = {array->dtype().code, array->dtype().bits, array->dtype().lanes},
                      .shape = const_cast<std::int64_t*>(array->shape_ptr()),
                      .strides = const_cast<std::int64_t*>(array->stride_ptr())},
                     array);
}

View view_of_dlpack(nb::handle object) {
  if (std::optional<View> view = try_dlpack<>(object)) return std::move(*view);
  if (std::optional<View> view = try_dlpack<nb::ro>(object)) return read_only(std::move(*view));
  throw Error(fmt::format("this {} cannot be read as an array", nb::inst_name(object).c_str()));
}

View view_of_torch(nb::handle tensor) {
  const PyTorch& torch = *PyTorch::get();
  // DLPack would give the elements without the pending operation.
  if (tensor.attr(torch.is_conj)().is(Py_True) || tensor.attr(torch.is_neg)().is(Py_True))
    return read_only(view_of_torch(tensor.attr("resolve_conj")().attr("resolve_neg")()));
  try {
    const View view = view_of_dlpack(torch.to_dlpack(tensor));
    return view.gpu && !view.is_dense() ? read_only(view_of_torch(tensor.attr("contiguous")())) : view;
  } catch (const nb::python_error& error) {
    throw Error(nb::str(error.value()).c_str());
  }
}

/// The owner of a result's memory, as the `base` of a NumPy array.
struct Storage {
  Tensor tensor;

  static int get_buffer(PyObject* self, Py_buffer* buffer, int flags) {
    const Tensor& tensor = nb::inst_ptr<Storage>(self)->tensor;
    return PyBuffer_FillInfo(buffer, self, tensor.data(), static_cast<Py_ssize_t>(tensor.bytes()), 0, flags);
  }
};

nb::object to_numpy(Tensor tensor) {
  const auto shape = nb::steal(PyTuple_New(std::ssize(tensor.shape())));
  for (Py_ssize_t axis = 0; const std::int64_t size : tensor.shape())
    PyTuple_SetItem(shape.ptr(), axis++, PyLong_FromLongLong(size));
  const nb::handle dtype = numpy_dtype(tensor.dtype());
  return NumPy::get().array(shape, dtype, Storage{std::move(tensor)});
}

nb::object capsule_of(DLManagedTensor* exported) {
  // A consumer renames the capsule when it takes the tensor over.
  const auto delete_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
    auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    managed->deleter(managed);
  };
  return nb::steal(PyCapsule_New(exported, "dltensor", delete_unused));
}

nb::object to_torch(Tensor tensor) {
  return PyTorch::get()->from_dlpack(capsule_of(to_dlpack(std::move(tensor))));
}

}  // namespace

Library library_of(nb::handle object) {
  if (has_type(object, NumPy::get().array)) return Library::NumPy;
  const PyTorch* torch = PyTorch::get();
  return torch != nullptr && has_type(object, torch->tensor) ? Library::PyTorch : Library::NumPy;
}

bool is_array(nb::handle object) {
  return PyObject_CheckBuffer(object.ptr()) != 0 || library_of(object) == Library::PyTorch ||
         PyCapsule_CheckExact(object.ptr()) || nb::hasattr(object, "__dlpack__");
}

View view_of(nb::handle array, std::string_view what) try {
  const NumPy& numpy = NumPy::get();
  if (has_type(array, numpy.array)) return view_of_numpy(array);
  if (has_type(array, numpy.scalar)) return read_only(view_of_numpy(numpy.asarray(array)));
  if (library_of(array) == Library::PyTorch) return view_of_torch(array);
  return nb::isinstance<GpuArray>(array) ? nb::cast<const GpuArray&>(array).view : view_of_dlpack(array);
} catch (const Error& error) {
  throw Error(fmt::format("{}: {}", what, error.what()));
}

nb::object to_array(Tensor tensor, Library library) {
  return library == Library::PyTorch ? to_torch(std::move(tensor)) : to_numpy(std::move(tensor));
}

nb::object to_capsule(const View& view) { return capsule_of(to_dlpack(view)); }

nb::object to_gpu_array(const View& view, Library library) {
  return library == Library::PyTorch ? PyTorch::get()->from_dlpack(to_capsule(view))
                                     : nb::cast(GpuArray{view});
}

void* torch_stream(int gpu) {
  const nb::object stream = nb::module_::import_("torch").attr("cuda").attr("current_stream")(gpu);
  return PyLong_AsVoidPtr(nb::object(stream.attr("cuda_stream")).ptr());
}

nb::handle numpy_dtype(DType dtype) { return NumPy::get().dtypes.at(static_cast<int>(dtype)); }

void bind_arrays(nb::module_& module) {
  // Now, since its imports let other threads run, and one of those could wait for it while holding the GIL.
  NumPy::get();
  static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(Storage::get_buffer)},
                                {0, nullptr}};
  nb::class_<Storage>(module, "Storage", nb::type_slots(slots)).doc() = "The memory of a result.";
}

}  // namespace tidemill::python
