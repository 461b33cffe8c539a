#include "tidemill/view.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "api/specializations.h"
#include "api/views.h"
#include "runtime/cuda/gpu.h"
#include "support/error.h"

namespace tidemill {
namespace {

/// `count` pieces of `bytes` each, `stride` apart in a view and adjacent in a dense tensor.
struct Pieces {
  std::int64_t count;
  std::int64_t stride;
  std::size_t bytes;
};

/// The usual sizes are constants, so that their copies are single moves.
template <std::size_t kBytes = 0>
void copy_pieces(const Pieces& pieces, std::byte* to, std::int64_t to_stride, const std::byte* from,
                 std::int64_t from_stride) {
  if constexpr (kBytes == 0) {
    switch (pieces.bytes) {
      case 1: return copy_pieces<1>(pieces, to, to_stride, from, from_stride);
      case 2: return copy_pieces<2>(pieces, to, to_stride, from, from_stride);
      case 4: return copy_pieces<4>(pieces, to, to_stride, from, from_stride);
      case 8: return copy_pieces<8>(pieces, to, to_stride, from, from_stride);
      default: break;
    }
  }
  for (std::int64_t i = 0; i < pieces.count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, kBytes == 0 ? pieces.bytes : kBytes);
}

/// How many leading axes are left once the dense ones at the end are merged, and the bytes of those merged.
std::pair<std::size_t, std::size_t> split_dense_end(const View& view) {
  if (view.strides.empty() || view.elements.size() == 0) return {0, view.elements.bytes()};
  const std::vector<std::int64_t>& shape = view.elements.shape();
  if (view.strides.size() != shape.size())
    fail("a view of {} has {} strides", view.elements.type_string(), view.strides.size());
  std::size_t axes = shape.size();
  auto bytes = static_cast<std::int64_t>(size_of(view.elements.dtype()));
  while (axes > 0 && (shape[axes - 1] == 1 || view.strides[axes - 1] == bytes)) bytes *= shape[--axes];
  return {axes, bytes};
}

/// Calls `body` with the pieces of each line of the view, and with their addresses in it and in `dense`.
template <class Body>
void for_each_line(const View& view, const Tensor& dense, const Body& body) {
  const auto [axes, bytes] = split_dense_end(view);
  const std::vector<std::int64_t>& shape = view.elements.shape();
  const Pieces pieces =
      axes == 0 ? Pieces{1, 0, bytes} : Pieces{shape[axes - 1], view.strides[axes - 1], bytes};
  const std::size_t line_bytes = pieces.count * bytes;
  const std::size_t total = dense.bytes();
  std::vector<std::int64_t> index(axes);
  std::int64_t offset = 0;
  for (std::size_t done = 0; done < total; done += line_bytes) {
    body(pieces, view.elements.data() + offset, dense.data() + done);
    for (auto axis = static_cast<int>(axes) - 2; axis >= 0; --axis) {
      offset += view.strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= view.strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

/// Whether each axis steps over all the axes of smaller stride. If not, elements may share memory.
bool has_separate_elements(const View& view) {
  if (view.is_dense()) return true;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t i = 0; i < view.strides.size(); ++i) {
    if (view.elements.shape()[i] > 1) axes.emplace_back(std::abs(view.strides[i]), view.elements.shape()[i]);
  }
  std::ranges::sort(axes);
  auto extent = static_cast<std::int64_t>(size_of(view.elements.dtype()));
  for (const auto& [stride, size] : axes) {
    if (stride < extent) return false;
    extent += stride * (size - 1);
  }
  return true;
}

const Tensor& dense_on_gpu(const View& view) {
  if (!view.is_dense()) fail("a view of {} is on a GPU, and so must be dense", view.elements.type_string());
  return view.elements;
}

}  // namespace

bool View::is_dense() const { return split_dense_end(*this).first == 0; }

Tensor View::to_tensor() const {
  if (!gpu && is_dense()) return elements;
  Tensor copy(elements.dtype(), elements.shape());
  if (gpu) {
    runtime::cuda::Gpu::numbered(*gpu).download(copy.data(), dense_on_gpu(*this).data(), copy.bytes());
    return copy;
  }
  for_each_line(*this, copy, [](const Pieces& pieces, const std::byte* strided, std::byte* dense) {
    copy_pieces(pieces, dense, pieces.bytes, strided, pieces.stride);
  });
  return copy;
}

void View::assign(const Tensor& source) const {
  if (!writable) fail("a view of {} is read-only", elements.type_string());
  if (source.dtype() != elements.dtype() || source.shape() != elements.shape())
    fail("a view of {} cannot take {}", elements.type_string(), source.type_string());
  if (gpu)
    return runtime::cuda::Gpu::numbered(*gpu).upload(dense_on_gpu(*this).data(), source.data(),
                                                     source.bytes());
  for_each_line(*this, source, [](const Pieces& pieces, std::byte* strided, const std::byte* dense) {
    copy_pieces(pieces, strided, pieces.stride, dense, pieces.bytes);
  });
}

std::vector<Tensor> call(const Function& function, std::span<const View> inputs, const Progress& progress) {
  if (!function.signature().why_per_call.empty())
    return call(*Specializations::for_call(function, inputs), inputs, progress);
  const std::vector<Parameter>& parameters = function.signature().inputs;
  for (std::size_t i = 0; i < std::min(inputs.size(), parameters.size()); ++i) {
    if (inputs[i].gpu)
      fail("input {}: it is not in the processor's memory, but in a GPU's", parameters[i].name);
  }
  return call_with_views(parameters, inputs,
                         [&](std::span<const Tensor> tensors) { return function(tensors, progress); });
}

std::vector<Tensor> call_with_views(std::span<const Parameter> parameters, std::span<const View> inputs,
                                    const TensorCall& run) {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i < parameters.size() && parameters[i].overwritten) {
      if (!inputs[i].writable) fail("input {} is updated in place, but it is read-only", parameters[i].name);
      if (!has_separate_elements(inputs[i]))
        fail("input {} is updated in place, but its elements share memory", parameters[i].name);
    }
    tensors.push_back(inputs[i].gpu ? dense_on_gpu(inputs[i]) : inputs[i].to_tensor());
  }
  std::vector<Tensor> results = run(tensors);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (parameters[i].overwritten && !inputs[i].is_dense()) inputs[i].assign(tensors[i]);
  }
  return results;
}

}  // namespace tidemill
