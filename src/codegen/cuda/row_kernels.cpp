#include "codegen/cuda/row_kernels.h"

#include "codegen/conversions.h"
#include "codegen/cuda/gpu_function.h"
#include "codegen/cuda/instructions.h"
#include "codegen/elementwise.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen::cuda {
namespace {

template <std::size_t kCount>
std::array<Value, kCount> parameters(GpuFunction& f, Scalar type) {
  std::array<Value, kCount> values;
  for (Value& value : values) value = f.function.parameter(type);
  return values;
}

/// An integer in the same order, with both zeros equal and every NaN greatest.
Value sort_key(const Value& x) {
  if (!x.type.is_float()) return x;
  const Value magnitude = bitcast(fabs(convert("fpext", x, Scalar::F64)), Scalar::I64);
  return select(is_nan(x), INT64_MAX, select(x < 0.0, 0 - magnitude, magnitude));
}

Value load_pair(const Value& pairs, const Value& index) {
  return load({Scalar::I64, 2}, pairs, index * 2, false, 2);
}

}  // namespace

std::string emit_scan(ir::Op op, DType dtype) {
  GpuFunction f({});
  const auto [input, output] = parameters<2>(f, Scalar::Pointer);
  const auto [rows, length] = parameters<2>(f, Scalar::I64);
  const DType wide = is_float(dtype) ? DType::F64 : dtype;
  f.function.when(f.grid_warp < rows, [&] {
    const Variable total(op == ir::Op::Add && is_float(dtype) ? f.function.constant(Scalar::F64, -0.0)
                                                              : identity(f.function, op, wide, 1));
    const Value start = f.grid_warp * length;
    f.function.loop(0, length, kWarpLanes, [&](const Value& first) {
      const Value place = start + smaller(first + f.lane, length - 1);
      const Value x = cast(load(memory_scalar(dtype), input, place, true), dtype, wide);
      const Variable own(x);
      f.function.loop(0, kWarpLanes, 1, [&](const Value& source) {
        total.set(apply(op, std::array{total.get(), from_lane(x, source)}, wide, wide));
        own.set(select(equal(source, f.lane), total.get(), own.get()));
      });
      f.function.when(first + f.lane < length, [&] { store(cast(own.get(), wide, dtype), output, place); });
    });
  });
  return f.finish();
}

std::string emit_sort_keys(ir::Op op, DType dtype) {
  GpuFunction f({});
  const auto [input, pairs] = parameters<2>(f, Scalar::Pointer);
  const auto [rows, length, shift] = parameters<3>(f, Scalar::I64);
  const Value row = f.grid_thread >> shift;
  const Value position = f.grid_thread - (row << shift);
  f.function.when(row < rows, [&] {
    const Value key =
        sort_key(load(memory_scalar(dtype), input, row * length + smaller(position, length - 1), true));
    const Value padded = select(position < length, op == ir::Op::Max ? key ^ -1 : key, INT64_MAX);
    store(from_lanes(std::array{padded, position}), pairs, f.grid_thread * 2, 2);
  });
  return f.finish();
}

std::string emit_sort_exchanges() {
  GpuFunction f({});
  const Value pairs = f.function.parameter(Scalar::Pointer);
  const auto [rows, shift, first_stage, last_stage, widest, narrowest] = parameters<6>(f, Scalar::I64);
  f.function.loop(first_stage, last_stage + 1, 1, [&](const Value& stage) {
    const Value top = smaller(stage - 1, widest);
    f.function.loop(0, top - narrowest + 1, 1, [&](const Value& turn) {
      const Value distance = 1 << (top - turn);
      const Value low = f.grid_thread * 2 - (f.grid_thread & (distance - 1));
      f.function.when(low < rows << shift, [&] {
        const Value a = load_pair(pairs, low);
        const Value b = load_pair(pairs, low + distance);
        const Value a_is_later =
            select(equal(lane(a, 0), lane(b, 0)), lane(a, 1) > lane(b, 1), lane(a, 0) > lane(b, 0));
        const Value descends = (stage < shift) & unequal((low >> stage) & 1, 0);
        f.function.when(a_is_later ^ descends, [&] {
          store(b, pairs, low * 2, 2);
          store(a, pairs, (low + distance) * 2, 2);
        });
      });
      barrier(f.function);
    });
  });
  return f.finish();
}

std::string emit_sort_positions() {
  GpuFunction f({});
  const auto [pairs, output] = parameters<2>(f, Scalar::Pointer);
  const auto [rows, kept, shift] = parameters<3>(f, Scalar::I64);
  f.function.when(f.grid_thread < rows * kept, [&] {
    const Value index = (quotient(f.grid_thread, kept) << shift) + remainder(f.grid_thread, kept);
    store(lane(load_pair(pairs, index), 1), output, f.grid_thread);
  });
  return f.finish();
}

}  // namespace tidemill::codegen::cuda
