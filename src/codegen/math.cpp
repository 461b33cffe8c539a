// Each polynomial is a weighted minimax fit on the interval that its comment gives, highest power first.

#include "codegen/math.h"

#include <array>
#include <limits>
#include <numbers>

#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

/// As kRounder, for f64.
constexpr double kWideRounder = 0x1.8p52;
/// The first part has few bits, so that its products with small integers are exact.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

Value polynomial(const Value& x, std::initializer_list<double> coefficients) {
  Value sum = x.function->constant(x.type, *coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) sum = fma(sum, x, coefficient);
  return sum;
}

bool is_double(const Value& x) { return x.type.scalar == Scalar::F64; }

constexpr int kAvx512Lanes = 16;
bool fills_avx512(const Value& x) { return x.function->has_avx512 && x.type.lanes >= kAvx512Lanes; }

Value in_vectors_of_16(const std::vector<Value>& operands,
                       const std::function<Value(const std::vector<Value>&)>& body) {
  const int lanes = operands[0].type.lanes;
  if (lanes == kAvx512Lanes) return body(operands);
  const auto half = [&](int first) {
    std::vector<Value> parts = operands;
    for (Value& part : parts) part = slice(part, first, lanes / 2);
    return in_vectors_of_16(parts, body);
  };
  const Value front = half(0);
  return shuffle(front, half(lanes / 2), lanes, std::identity());
}

Value power_of_two(const Value& exponent) { return bitcast((exponent + 127) << 23, Scalar::F32); }

/// exp(x) = fraction * 2^exponent.
struct Exponential {
  Value fraction;
  Value shifted;  ///< The exponent plus kRounder.
};

Exponential split_exp(const Value& x) {
  const Value shifted = fma(x, std::numbers::log2e, kRounder);
  const Value whole = shifted - kRounder;
  const Value rest = fma(whole, -kLn2Low, fma(whole, -kLn2High, x));
  // |rest| <= ln(2) / 2
  return {polynomial(rest, {0.00138145592, 0.0083687352, 0.041668389, 0.166665211, 0.49999994, 1, 1}),
          shifted};
}

Value sine(const Value& x, int quarter_turns, std::string_view library_name) {
  if (is_double(x)) return library_call(library_name, {x});
  // Reducing in f64, by pi / 2 in three parts, keeps f32's accuracy for angles up to a million.
  constexpr double kLargest = 0x1p20;
  const Value wide = convert("fpext", x, Scalar::F64);
  const Value shifted = fma(wide, 2 / std::numbers::pi, kWideRounder);
  const Value whole = shifted - kWideRounder;
  Value reduced = wide;
  for (const double part : {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69})
    reduced = fma(whole, -part, reduced);
  const Value angle = convert("fptrunc", reduced, Scalar::F32);
  const Value quadrant = convert("trunc", bitcast(shifted, Scalar::I64), Scalar::I32) + quarter_turns;
  // |angle| <= pi / 4
  const Value square = angle * angle;
  const Value odd = intrinsic(
      "copysign",
      {fma(polynomial(square, {-0.000195172208, 0.008332178, -0.166666552}) * square, angle, angle), angle});
  const Value even = polynomial(square, {2.43903523e-05, -0.00138867623, 0.0416666232, -0.5, 1});
  const Value magnitude = bitcast(select(equal(quadrant & 1, 0), odd, even), Scalar::I32);
  const Variable result(bitcast(magnitude ^ ((quadrant & 2) << 30), Scalar::F32));
  const Value huge = fabs(x) > kLargest;
  x.function->when(any_lane(huge),
                   [&] { result.set(select(huge, library_call(library_name, {x}), result.get())); });
  return quarter_turns == 0 ? select(equal(x, 0.0), x, result.get()) : result.get();
}

/// Half the work, where one instruction looks up one of 16 lanes.
Value erf_by_table(const Value& x) {
  // Piece k is a polynomial in |x| - k * kWidth, for distances up to half of kWidth. The last is 1 at its
  // centre.
  constexpr double kWidth = 17.0 / 64;
  static constexpr std::array<std::array<double, 6>, kAvx512Lanes> kPieces{
      {{0.110864885, 0.0003087258, -0.3761431, 3.020002e-07, 1.1283792, 0},
       {0.07717062, 0.13205667, -0.30106908, -0.27930132, 1.0515084, 0.29282326},
       {-0.0009438481, 0.18230905, -0.12355551, -0.45204154, 0.85091394, 0.54752845},
       {-0.05913518, 0.13688147, 0.053810805, -0.47649845, 0.5979624, 0.740237},
       {-0.065897316, 0.048218537, 0.15298986, -0.38771072, 0.36490288, 0.8670583},
       {-0.036911234, -0.02204661, 0.16293906, -0.25682664, 0.1933731, 0.93965334},
       {-0.0051796427, -0.04878126, 0.121027894, -0.1418263, 0.08898772, 0.9757977},
       {0.010877273, -0.04302477, 0.07011173, -0.066122696, 0.035561442, 0.9914503},
       {0.01243196, -0.026404848, 0.033038024, -0.026224006, 0.012340819, 0.997346},
       {0.008072665, -0.012567455, 0.01292981, -0.008890275, 0.0037189808, 0.9992774},
       {0.003833794, -0.0048389426, 0.004253254, -0.0025848825, 0.0009732386, 0.9998277},
       {0.0014324354, -0.0015399453, 0.001184931, -0.00064610486, 0.00022117207, 0.99996406},
       {0.00043505058, -0.0004101931, 0.00028101995, -0.00013907818, 4.364726e-05, 0.99999344},
       {0.000109348686, -9.220155e-05, 5.6943027e-05, -2.581563e-05, 7.479966e-06, 0.999999},
       {2.2999946e-05, -1.7587157e-05, 9.8849905e-06, -4.136366e-06, 1.1131625e-06, 0.9999999},
       {6.1785445e-06, -2.3934613e-06, 1.4988416e-06, -5.724506e-07, 1.4386163e-07, 1}}};
  const Value magnitude = smaller((kAvx512Lanes - 1) * kWidth, fabs(x));
  const Value shifted = fma(magnitude, 1 / kWidth, kRounder);
  const Value distance = fma(shifted - kRounder, -kWidth, magnitude);
  const Value piece = bitcast(shifted, Scalar::I32) & (kAvx512Lanes - 1);
  const auto coefficient = [&](std::size_t i) {
    std::vector<Value> table;
    for (const auto& polynomial : kPieces) table.push_back(x.function->constant(Scalar::F32, polynomial[i]));
    return permute(from_lanes(table), piece, kAvx512Lanes);
  };
  Value sum = coefficient(0);
  for (std::size_t i = 1; i < kPieces[0].size(); ++i) sum = fma(sum, distance, coefficient(i));
  return intrinsic("copysign", {sum, x});
}

}  // namespace

Value library_call(std::string_view name, const std::vector<Value>& operands) {
  const Value& x = operands[0];
  // In f32, most of NVIDIA's functions are several units in the last place worse than the C library's.
  if (x.function->on_gpu() && !is_double(x) && name != "sin" && name != "cos" && name != "fmod") {
    std::vector<Value> wide;
    for (const Value& operand : operands) wide.push_back(convert("fpext", operand, Scalar::F64));
    return convert("fptrunc", library_call(name, wide), Scalar::F32);
  }
  const int lanes = std::max(x.type.lanes, operands.back().type.lanes);
  std::vector<Value> results;
  for (int i = 0; i < lanes; ++i) {
    std::vector<Value> arguments = operands;
    for (Value& argument : arguments) argument = lane(argument, i);
    results.push_back(
        x.function->call(x.type.scalar, std::string(name) + (is_double(x) ? "" : "f"), arguments));
  }
  return from_lanes(results);
}

Value exp(const Value& x) {
  if (is_double(x)) return library_call("exp", {x});
  const auto [fraction, shifted] = split_exp(smaller(89.0, larger(-104.0, x)));
  if (fills_avx512(x)) {
    return in_vectors_of_16({fraction, shifted - kRounder}, [&](const std::vector<Value>& part) {
      Function& f = *x.function;
      constexpr int kUsualRounding = 4;
      return f.call(
          part[0].type, "llvm.x86.avx512.mask.scalef.ps.512",
          {part[0], part[1], part[0], f.constant(Scalar::I16, -1), f.constant(Scalar::I32, kUsualRounding)});
    });
  }
  // Two factors reach the subnormals and infinity, which one could not hold.
  const Value exponent = bitcast(shifted, Scalar::I32) - 0x4B400000;
  const Value half = exponent >> 1;
  return fraction * power_of_two(half) * power_of_two(exponent - half);
}

Value exp_of_negative(const Value& x) {
  const auto [fraction, shifted] = split_exp(x);
  return select(x < -87.3, 0.0, fraction * power_of_two(bitcast(shifted, Scalar::I32)));
}

Value exp2_of_negative(const Value& x, const Value& unit, Accuracy accuracy) {
  constexpr double kBiased = kRounder + 127;
  const Value shifted = fma(x, unit, kBiased);
  const Value rest = fma(x, unit, kBiased - shifted);
  // |rest| <= 1 / 2
  const Value fraction =
      accuracy == Accuracy::Int16
          ? polynomial(rest, {0.00958285294, 0.0559064262, 0.240240991, 0.693124175, 1})
          : polynomial(rest, {0.00132647273, 0.00967151299, 0.0555073358, 0.240222424, 0.693147004, 1});
  return select(shifted < kRounder + 2, 0.0,
                fraction * bitcast(bitcast(shifted, Scalar::I32) << 23, Scalar::F32));
}

Value expm1(const Value& x) {
  if (is_double(x)) return library_call("expm1", {x});
  // Taylor's series, for |x| <= 1
  const Value near = polynomial(x, {1 / 39916800.0, 1 / 3628800.0, 1 / 362880.0, 1 / 40320.0, 1 / 5040.0,
                                    1 / 720.0, 1 / 120.0, 1 / 24.0, 1 / 6.0, 0.5});
  return intrinsic("copysign", {select(fabs(x) < 1.0, fma(near * x, x, x), exp(x) - 1.0), x});
}

Value log1p(const Value& x) {
  if (is_double(x)) return library_call("log1p", {x});
  const Value sum = x + 1.0;
  // What the sum lost to rounding, times the logarithm's slope.
  const Value correction = select((sum > 0.0) & (sum < 0x1p24), (x - (sum - 1.0)) / sum, 0.0);
  return select(equal(sum, 1.0), x, log(sum) + correction);
}

Value log(const Value& x) {
  if (is_double(x)) return library_call("log", {x});
  const Value subnormal = x < 0x1p-126;
  const Value bits = bitcast(select(subnormal, x * 0x1p23, x), Scalar::I32);
  constexpr int kRootOfHalf = 0x3F3504F3;
  const Value exponent = (bits - kRootOfHalf) >> 23;
  const Value fraction = bitcast(bits - (exponent << 23), Scalar::F32) - 1.0;
  const Value power = convert("sitofp", select(subnormal, exponent - 23, exponent), Scalar::F32);
  // log(1 + f) = 2 atanh(s) = f - s (f - tail), where s = f / (2 + f) and |s| <= 0.172
  const Value ratio = fraction / (fraction + 2.0);
  const Value square = ratio * ratio;
  const Value tail = polynomial(square, {0.298718542, 0.399775386, 0.666667759}) * square;
  const Value finite = fma(power, kLn2High, fraction + fma(ratio, tail - fraction, power * kLn2Low));
  const Value special =
      select(equal(x, 0.0), -kInfinity, select(x < 0.0, std::numeric_limits<double>::quiet_NaN(), x));
  return select((x > 0.0) & (x < kInfinity), finite, special);
}

Value sin(const Value& x) { return sine(x, 0, "sin"); }
Value cos(const Value& x) { return sine(x, 1, "cos"); }

Value tanh(const Value& x) {
  if (is_double(x)) return library_call("tanh", {x});
  const Value magnitude = fabs(x);
  const Value square = x * x;
  // |x| <= 0.625
  const Value near =
      polynomial(square, {-0.00571659161, 0.0206502005, -0.0537433848, 0.133314908, -0.333332837});
  const Value decay = exp_of_negative(magnitude * -2.0);
  const Value far = (1.0 - decay) / (1.0 + decay);
  return intrinsic("copysign", {select(magnitude < 0.625, fma(near * square, magnitude, magnitude), far), x});
}

Value erf(const Value& x) {
  if (is_double(x)) return library_call("erf", {x});
  if (fills_avx512(x))
    return in_vectors_of_16({x}, [](const std::vector<Value>& part) { return erf_by_table(part[0]); });
  const Value magnitude = fabs(x);
  // |x| <= 1
  const Value near = polynomial(x * x, {7.88912294e-05, -0.000802084222, 0.00518953567, -0.0268544443,
                                        0.112836003, -0.37612626, 0.128379166});
  // log(1 - erf(x)) for 1 <= x <= 4, past which erf rounds to 1
  const Value logarithm = polynomial(
      smaller(4.0, magnitude) - 1.0,
      {0.00018557407, -0.0018261635, 0.00989089254, -0.0415006876, -0.84311831, -2.6389668, -1.84960556});
  const Value far = 1.0 - exp_of_negative(logarithm);
  return intrinsic("copysign", {select(magnitude < 1.0, fma(near, magnitude, magnitude), far), x});
}

}  // namespace tidemill::codegen
