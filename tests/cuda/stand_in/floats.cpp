// Floating-point instructions and conversions, as the PTX ISA defines them. The approximate ones are exact
// here.

#include "tensor/dtype.h"

#include <bit>
#include <cfenv>
#include <cmath>

#include "ptx.h"

namespace tidemill::stand_in {
namespace {

float as_float(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }
std::uint64_t bits_of(float x) { return std::isnan(x) ? 0x7FFFFFFF : std::bit_cast<std::uint32_t>(x); }

/// `compute` takes up to three operands, of any float type.
template <class Compute>
Operation on_floats(const Statement& s, ValueType type, Compute compute) {
  const std::size_t last = s.operands.size() - 1;
  const int d = s[0], a = s[1], b = s[std::min<std::size_t>(2, last)], c = s[std::min<std::size_t>(3, last)];
  if (type.bits == 32) {
    return [=](Warp& w) {
      const Lanes &x = w.registers[a], &y = w.registers[b], &z = w.registers[c];
      w.set(d, [&](int i) { return bits_of(compute(as_float(x[i]), as_float(y[i]), as_float(z[i]))); });
    };
  }
  return [=](Warp& w) {
    w.set(d, [&](int i) {
      const auto part = [&](int shift) {
        const auto operand = [&](int n) { return to_real(type, w.registers[n][i] >> shift); };
        return from_real(type, compute(operand(a), operand(b), operand(c))) << shift;
      };
      return type.is_pair ? part(0) | part(16) : part(0);
    });
  };
}

Operation float_comparison(const Statement& s, ValueType type) {
  const std::string test = s.words[1].substr(0, 2);
  const bool if_nan = s.has("nan") || (s.words[1].size() == 3 && s.words[1][2] == 'u');
  const bool if_less = test == "lt" || test == "le" || test == "ne" || test == "nu";
  const bool if_equal = test == "eq" || test == "le" || test == "ge" || test == "nu";
  const bool if_greater = test == "gt" || test == "ge" || test == "ne" || test == "nu";
  return [=, targets = s.operands[0], a = s[1], b = s[2]](Warp& w) {
    for (std::size_t part = 0; part < targets.size(); ++part) {
      w.set(targets[part], [&](int i) {
        const double x = to_real(type, w.registers[a][i] >> 16 * part);
        const double y = to_real(type, w.registers[b][i] >> 16 * part);
        return x < y ? if_less : x == y ? if_equal : x > y ? if_greater : if_nan;
      });
    }
  };
}

std::uint64_t saturated(ValueType type, double x) {
  // The ISA gives 0 for NaN only if both types have at most 32 bits. LLVM must not count on either.
  if (std::isnan(x)) return std::uint64_t{1} << (type.bits - 1);
  const bool is_signed = type.kind == 's';
  const double limit = std::ldexp(1.0, type.bits - is_signed);
  if (x >= limit) return type.cut(UINT64_MAX) >> is_signed;
  return is_signed ? static_cast<std::int64_t>(std::max(x, -limit))
                   : static_cast<std::uint64_t>(std::max(x, 0.0));
}

Operation conversion(const Statement& s, ValueType to, ValueType from) {
  const int d = s[0], a = s[1];
  const auto each = [=](auto convert) -> Operation {
    return [=](Warp& w) { w.set(d, [&, &x = w.registers[a]](int i) { return convert(x[i]); }); };
  };
  if (!to.is_float() && !from.is_float())
    return s.has("sat") ? nullptr : each([=](std::uint64_t x) { return to.extend(from.extend(x)); });
  if (!from.is_float()) {
    return each([=](std::uint64_t x) {
      const auto rounded = [&](auto whole) {
        return to.bits == 32 ? static_cast<float>(whole) : static_cast<double>(whole);
      };
      return from_real(
          to, from.kind == 's' ? rounded(static_cast<std::int64_t>(from.extend(x))) : rounded(from.cut(x)));
    });
  }
  if (to.is_pair) {
    return [=, b = s[2]](Warp& w) {
      w.set(d, [&](int i) {
        return from_real(to, as_float(w.registers[a][i])) << 16 | from_real(to, as_float(w.registers[b][i]));
      });
    };
  }
  using Rounding = double (*)(double);
  const Rounding round = s.has("rni")   ? Rounding{std::nearbyint}
                         : s.has("rzi") ? Rounding{std::trunc}
                         : s.has("rmi") ? Rounding{std::floor}
                         : s.has("rpi") ? Rounding{std::ceil}
                         : s.has("sat") ? Rounding{[](double x) { return x > 0 ? std::min(x, 1.0) : 0; }}
                                        : nullptr;
  return each([=](std::uint64_t bits) {
    const double x = round ? round(to_real(from, bits)) : to_real(from, bits);
    return to.is_float() ? from_real(to, x) : saturated(to, x);
  });
}

Operation arithmetic(const Statement& s, ValueType type) {
  const std::string& name = s.words[0];
  const std::uint64_t sign = type.is_pair ? 0x80008000 : std::uint64_t{1} << (type.bits - 1);
  if (name == "setp") return s.words.size() == 3 ? float_comparison(s, type) : nullptr;
  if (name == "copysign") {
    return [=, d = s[0], a = s[1], b = s[2]](Warp& w) {
      w.set(d, [&](int i) { return (w.registers[a][i] & sign) | (w.registers[b][i] & ~sign); });
    };
  }
  if (s.has("sat")) return nullptr;
  if (name == "add") return on_floats(s, type, [](auto a, auto b, auto) { return a + b; });
  if (name == "sub") return on_floats(s, type, [](auto a, auto b, auto) { return a - b; });
  if (name == "mul") return on_floats(s, type, [](auto a, auto b, auto) { return a * b; });
  if (name == "div") return on_floats(s, type, [](auto a, auto b, auto) { return a / b; });
  if (name == "fma") return on_floats(s, type, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  if (name == "neg") return on_floats(s, type, [](auto a, auto, auto) { return -a; });
  if (name == "abs") return on_floats(s, type, [](auto a, auto, auto) { return std::abs(a); });
  if (name == "rcp") return on_floats(s, type, [](auto a, auto, auto) { return 1 / a; });
  if (name == "sqrt") return on_floats(s, type, [](auto a, auto, auto) { return std::sqrt(a); });
  if (name == "rsqrt") return on_floats(s, type, [](auto a, auto, auto) { return 1 / std::sqrt(a); });
  if (name == "ex2") return on_floats(s, type, [](auto a, auto, auto) { return std::exp2(a); });
  if (name == "lg2") return on_floats(s, type, [](auto a, auto, auto) { return std::log2(a); });
  if (name != "min" && name != "max") return nullptr;
  return on_floats(s, type, [least = name == "min", keeps_nan = s.has("NaN")](auto a, auto b, auto) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == keeps_nan ? a : b;
    return (a < b || (a == b && std::signbit(a))) == least ? a : b;
  });
}

}  // namespace

double to_real(ValueType type, std::uint64_t bits) {
  if (type.bits == 32) return as_float(bits);
  if (type.bits == 64) return std::bit_cast<double>(bits);
  if (type.kind == 'g') return as_float(bits << 16);
  static const std::vector<float> halves = [] {
    std::vector<float> all(1 << 16);
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = decode_float(DType::F16, i);
    return all;
  }();
  return halves[bits & 0xFFFF];
}

std::uint64_t from_real(ValueType type, double x) {
  if (type.bits == 64) return std::bit_cast<std::uint64_t>(x);
  auto narrow = static_cast<float>(x);
  if (type.bits == 32) return bits_of(narrow);
  if (std::isnan(x)) return 0x7FFF;
  // Going through an odd f32 keeps the second rounding from meeting a false tie.
  if (narrow != x && (bits_of(narrow) & 1) == 0)
    narrow = std::nextafter(narrow, x > narrow ? INFINITY : -INFINITY);
  return encode_float(type.kind == 'g' ? DType::BF16 : DType::F16, narrow);
}

Operation float_operation(const Statement& s) {
  const std::vector<ValueType> types = types_of(s);
  Operation operation;
  if (s.words[0] == "cvt" && types.size() == 2) operation = conversion(s, types[0], types[1]);
  if (types.size() == 1 && types[0].is_float()) operation = arithmetic(s, types[0]);
  const int mode = s.has("rz")   ? FE_TOWARDZERO
                   : s.has("rm") ? FE_DOWNWARD
                   : s.has("rp") ? FE_UPWARD
                                 : FE_TONEAREST;
  if (!operation || mode == FE_TONEAREST) return operation;
  return [=](Warp& w) {
    std::fesetround(mode);
    operation(w);
    std::fesetround(FE_TONEAREST);
  };
}

}  // namespace tidemill::stand_in
