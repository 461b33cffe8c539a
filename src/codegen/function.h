#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

/// A small language for writing LLVM IR as text. Text keeps LLVM's headers to one source file, reads the
/// same in every supported LLVM, and is its own cache key.
namespace tidemill::codegen {

enum class Scalar : std::uint8_t { I1, I8, I16, I32, I64, F16, BF16, F32, F64, Pointer };

struct Type {
  Type(Scalar scalar = Scalar::I64, int lanes = 1)
      : scalar(scalar), lanes(lanes) {}  // NOLINT(google-explicit-constructor)

  bool is_float() const { return scalar >= Scalar::F16 && scalar <= Scalar::F64; }
  int bits() const;
  Type with(Scalar other) const { return {other, lanes}; }
  std::string str() const;
  /// As in an intrinsic's name: `v8f32`.
  std::string suffix() const;
  bool operator==(const Type&) const = default;

  Scalar scalar;
  int lanes;
};

class Function;

struct Value {
  Function* function = nullptr;
  Type type;
  std::string name;

  std::string typed() const { return type.str() + ' ' + name; }
};

/// A value, or a number that takes the type of the value beside it. Scalars spread over vectors' lanes.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value value) : content(std::move(value)) {}
  Operand(double number) : content(number) {}
  Operand(std::integral auto number) : content(static_cast<std::int64_t>(number)) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<Value, double, std::int64_t> content;
};

/// A mutable local. It ends up in a register.
class Variable {
 public:
  explicit Variable(const Value& initial);
  Value get() const;
  void set(const Operand& value) const;

 private:
  Type type_;
  Value address_;
};

class Function {
 public:
  using Body = std::function<void()>;

  /// A GPU faults on a misaligned access, and is slow unless each says how well it is aligned.
  explicit Function(bool on_gpu = false) : on_gpu_(on_gpu) {}
  bool on_gpu() const { return on_gpu_; }

  Value parameter(Scalar scalar);
  Value constant(Type type, const Operand& number);
  Value constants(Scalar scalar, std::span<const std::int64_t> lanes);
  /// Room on the stack.
  Value local(Type type, int count = 1);

  Value instruction(Type type, std::string_view text);
  void statement(std::string_view text);
  /// With no result type, the call is a statement.
  Value call(std::optional<Type> result, std::string_view callee, const std::vector<Value>& arguments);

  /// Runs from `begin` while below `end`.
  void loop(const Operand& begin, const Operand& end, std::int64_t step,
            const std::function<void(const Value&)>& body);
  void repeat(const std::function<Value()>& condition, const Body& body);
  void when(const Value& condition, const Body& then, const Body& otherwise = {});

  /// A module whose one function is named kEntry.
  std::string finish() const;
  static constexpr const char* kEntry = "kernel";

  /// Whether it may name AVX-512's own instructions.
  bool has_avx512 = false;

 private:
  std::string fresh(char prefix);
  void start_block(const std::string& label);

  bool on_gpu_;
  std::vector<std::string> parameters_;
  std::set<std::string> declarations_;
  std::string locals_;
  std::string body_;
  int names_ = 0;
};

/// `operand` as a value of that type.
Value coerce(Function& function, const Operand& operand, Type type);
Value broadcast(const Value& x, int lanes);
/// Any two-operand instruction: the first name is for integers, the second for floats.
Value binary(std::string_view integers, std::string_view floats, const Operand& a, const Operand& b);
Value compare(std::string_view integers, std::string_view floats, const Operand& a, const Operand& b);
Value select(const Value& condition, const Operand& a, const Operand& b);
/// An intrinsic whose operands and result have one type.
Value intrinsic(std::string_view name, const std::vector<Operand>& operands);
Value convert(std::string_view opcode, const Value& x, Scalar to);
/// `x`, in a way that LLVM cannot see through. It keeps a hand-picked sequence from being rewritten. x86
/// only.
Value pinned(const Value& x);
/// The same bits, in as many lanes as they fill.
Value bitcast(const Value& x, Scalar to);

// Integers are signed here, and comparisons other than != are false for NaN.
inline Value operator+(const Operand& a, const Operand& b) { return binary("add", "fadd", a, b); }
inline Value operator-(const Operand& a, const Operand& b) { return binary("sub", "fsub", a, b); }
inline Value operator*(const Operand& a, const Operand& b) { return binary("mul", "fmul", a, b); }
inline Value operator/(const Operand& a, const Operand& b) { return binary("sdiv", "fdiv", a, b); }
inline Value operator&(const Operand& a, const Operand& b) { return binary("and", "", a, b); }
inline Value operator|(const Operand& a, const Operand& b) { return binary("or", "", a, b); }
inline Value operator^(const Operand& a, const Operand& b) { return binary("xor", "", a, b); }
inline Value operator<<(const Operand& a, const Operand& b) { return binary("shl", "", a, b); }
inline Value operator>>(const Operand& a, const Operand& b) { return binary("ashr", "", a, b); }
inline Value operator<(const Operand& a, const Operand& b) { return compare("slt", "olt", a, b); }
inline Value operator<=(const Operand& a, const Operand& b) { return compare("sle", "ole", a, b); }
inline Value operator>(const Operand& a, const Operand& b) { return b < a; }
inline Value operator>=(const Operand& a, const Operand& b) { return b <= a; }
inline Value equal(const Operand& a, const Operand& b) { return compare("eq", "oeq", a, b); }
inline Value unequal(const Operand& a, const Operand& b) { return compare("ne", "une", a, b); }
inline Value is_nan(const Value& x) { return compare("", "uno", x, 0.0); }
inline Value fma(const Operand& a, const Operand& b, const Operand& c) {
  return intrinsic("fmuladd", {a, b, c});
}
inline Value fabs(const Value& x) { return intrinsic("fabs", {x}); }
/// One instruction each. They give `b` if either is NaN.
inline Value larger(const Operand& a, const Operand& b) { return select(a > b, a, b); }
inline Value smaller(const Operand& a, const Operand& b) { return select(a < b, a, b); }

Value element_address(const Value& base, Scalar element, const Operand& offset);
/// `invariant` promises that no one writes the place while the function runs. On a GPU, the address must be
/// a multiple of the size of `aligned` elements. A processor needs no alignment.
Value load(Type type, const Value& base, const Operand& offset, bool invariant = false, int aligned = 1);
/// A member of the structure at `base`.
inline Value field(const Value& base, std::size_t byte_offset, Scalar type) {
  return load(type, element_address(base, Scalar::I8, byte_offset), 0);
}
void store(const Value& x, const Value& base, const Operand& offset, int aligned = 1);
/// With a mask, the other lanes' memory is not touched, and they load as zero.
Value load_lanes(Type type, const Value& base, const Operand& offset, const std::optional<Value>& mask);
void store_lanes(const Value& x, const Value& base, const Operand& offset, const std::optional<Value>& mask);
/// Asks for a line in the cache of that level. Any address will do.
void prefetch(const Value& address, int level = 2);

}  // namespace tidemill::codegen
