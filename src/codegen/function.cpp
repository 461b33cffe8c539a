#include "codegen/function.h"

#include <fmt/ranges.h>

#include <array>
#include <bit>

#include "support/error.h"

namespace tidemill::codegen {
namespace {

struct ScalarInfo {
  std::string_view name;
  std::string_view suffix;
  int bits;
};

const ScalarInfo& info(Scalar scalar) {
  static constexpr auto kTable = std::to_array<ScalarInfo>({{"i1", "i1", 1},
                                                            {"i8", "i8", 8},
                                                            {"i16", "i16", 16},
                                                            {"i32", "i32", 32},
                                                            {"i64", "i64", 64},
                                                            {"half", "f16", 16},
                                                            {"bfloat", "bf16", 16},
                                                            {"float", "f32", 32},
                                                            {"double", "f64", 64},
                                                            {"ptr", "p0", 64}});
  return kTable[static_cast<std::size_t>(scalar)];
}

std::string literal(Type type, const Operand& number) {
  const double* real = std::get_if<double>(&number.content);
  if (!type.is_float()) {
    ensure(!real, "an integer's constant is an integer");
    const int unused = 64 - type.bits();
    return std::to_string(static_cast<std::int64_t>(
                              static_cast<std::uint64_t>(std::get<std::int64_t>(number.content)) << unused) >>
                          unused);
  }
  double value = real ? *real : static_cast<double>(std::get<std::int64_t>(number.content));
  if (type.scalar == Scalar::F32) value = static_cast<float>(value);
  return fmt::format("0x{:016X}", std::bit_cast<std::uint64_t>(value));
}

/// Gives operands one type: that of their values, with the most lanes that any has.
std::vector<Value> unify(const std::vector<Operand>& operands, int lanes = 1) {
  const Value* model = nullptr;
  for (const Operand& operand : operands) {
    if (const Value* value = std::get_if<Value>(&operand.content)) {
      model = value;
      lanes = std::max(lanes, value->type.lanes);
    }
  }
  ensure(model != nullptr, "an instruction has an operand with a type");
  std::vector<Value> values;
  values.reserve(operands.size());
  for (const Operand& operand : operands)
    values.push_back(coerce(*model->function, operand, {model->type.scalar, lanes}));
  return values;
}

int alignment(const Value& base, Type type, int elements) {
  constexpr int kWidestAccess = 16;
  return base.function->on_gpu() ? std::clamp(type.bits() / 8 * elements, 1, kWidestAccess) : 1;
}

}  // namespace

int Type::bits() const { return info(scalar).bits; }

std::string Type::str() const {
  return lanes == 1 ? std::string(info(scalar).name) : fmt::format("<{} x {}>", lanes, info(scalar).name);
}

std::string Type::suffix() const {
  return lanes == 1 ? std::string(info(scalar).suffix) : fmt::format("v{}{}", lanes, info(scalar).suffix);
}

Variable::Variable(const Value& initial) : type_(initial.type), address_(initial.function->local(type_)) {
  set(initial);
}

Value Variable::get() const {
  return address_.function->instruction(type_, fmt::format("load {}, {}", type_.str(), address_.typed()));
}

void Variable::set(const Operand& value) const {
  Function& function = *address_.function;
  function.statement(fmt::format("store {}, {}", coerce(function, value, type_).typed(), address_.typed()));
}

std::string Function::fresh(char prefix) { return prefix + std::to_string(names_++); }

Value Function::parameter(Scalar scalar) {
  Value value{this, scalar, '%' + fresh('p')};
  parameters_.push_back(value.typed());
  return value;
}

Value Function::constant(Type type, const Operand& number) {
  const std::string text = literal(type, number);
  return {this, type, type.lanes == 1 ? text : fmt::format("splat ({} {})", info(type.scalar).name, text)};
}

Value Function::constants(Scalar scalar, std::span<const std::int64_t> lanes) {
  std::vector<std::string> items;
  for (const std::int64_t lane : lanes) items.push_back(constant(scalar, lane).typed());
  return {this, {scalar, static_cast<int>(lanes.size())}, fmt::format("<{}>", fmt::join(items, ", "))};
}

Value Function::local(Type type, int count) {
  Value address{this, Scalar::Pointer, '%' + fresh('m')};
  locals_ += fmt::format("  {} = alloca {}, i32 {}\n", address.name, type.str(), count);
  return address;
}

Value Function::instruction(Type type, std::string_view text) {
  Value value{this, type, '%' + fresh('v')};
  fmt::format_to(std::back_inserter(body_), "  {} = {}\n", value.name, text);
  return value;
}

void Function::statement(std::string_view text) { fmt::format_to(std::back_inserter(body_), "  {}\n", text); }

Value Function::call(std::optional<Type> result, std::string_view callee,
                     const std::vector<Value>& arguments) {
  std::vector<std::string> types;
  std::vector<std::string> values;
  for (const Value& argument : arguments) {
    types.push_back(argument.type.str());
    values.push_back(argument.typed());
  }
  const std::string returned = result ? result->str() : "void";
  declarations_.insert(fmt::format("declare {} @{}({})\n", returned, callee, fmt::join(types, ", ")));
  const std::string text = fmt::format("call {} @{}({})", returned, callee, fmt::join(values, ", "));
  if (result) return instruction(*result, text);
  statement(text);
  return {};
}

void Function::start_block(const std::string& label) { body_ += label + ":\n"; }

void Function::loop(const Operand& begin, const Operand& end, std::int64_t step,
                    const std::function<void(const Value&)>& body) {
  const Variable counter(coerce(*this, begin, Scalar::I64));
  repeat([&] { return counter.get() < end; },
         [&] {
           const Value position = counter.get();
           body(position);
           counter.set(instruction(Scalar::I64, fmt::format("add nsw {}, {}", position.typed(), step)));
         });
}

void Function::repeat(const std::function<Value()>& condition, const Body& body) {
  when(condition(), [&] {
    const std::string again = fresh('l');
    const std::string done = fresh('l');
    statement("br label %" + again);
    start_block(again);
    body();
    statement(fmt::format("br {}, label %{}, label %{}", condition().typed(), again, done));
    start_block(done);
  });
}

void Function::when(const Value& condition, const Body& then, const Body& otherwise) {
  const std::string yes = fresh('l');
  const std::string join = fresh('l');
  const std::string no = otherwise ? fresh('l') : join;
  statement(fmt::format("br {}, label %{}, label %{}", condition.typed(), yes, no));
  start_block(yes);
  then();
  statement("br label %" + join);
  if (otherwise) {
    start_block(no);
    otherwise();
    statement("br label %" + join);
  }
  start_block(join);
}

std::string Function::finish() const {
  return fmt::format("{}define void @{}({}) nounwind {{\nentry:\n{}{}  ret void\n}}\n",
                     fmt::join(declarations_, ""), kEntry, fmt::join(parameters_, ", "), locals_, body_);
}

Value broadcast(const Value& x, int lanes) {
  if (x.type.lanes == lanes) return x;
  ensure(x.type.lanes == 1, "only scalars are broadcast");
  const Type type{x.type.scalar, lanes};
  if (x.name[0] != '%') return {x.function, type, fmt::format("splat ({})", x.typed())};
  const Value first =
      x.function->instruction(type, fmt::format("insertelement {} poison, {}, i64 0", type.str(), x.typed()));
  return x.function->instruction(type, fmt::format("shufflevector {}, {} poison, <{} x i32> zeroinitializer",
                                                   first.typed(), type.str(), lanes));
}

Value coerce(Function& function, const Operand& operand, Type type) {
  const Value* value = std::get_if<Value>(&operand.content);
  if (!value) return function.constant(type, operand);
  ensure(value->type.scalar == type.scalar, "operands have one type");
  return broadcast(*value, type.lanes);
}

Value binary(std::string_view integers, std::string_view floats, const Operand& a, const Operand& b) {
  const std::vector<Value> x = unify({a, b});
  return x[0].function->instruction(
      x[0].type, fmt::format("{} {}, {}", x[0].type.is_float() ? floats : integers, x[0].typed(), x[1].name));
}

Value compare(std::string_view integers, std::string_view floats, const Operand& a, const Operand& b) {
  const std::vector<Value> x = unify({a, b});
  const bool real = x[0].type.is_float();
  return x[0].function->instruction(
      x[0].type.with(Scalar::I1),
      fmt::format("{}cmp {} {}, {}", real ? 'f' : 'i', real ? floats : integers, x[0].typed(), x[1].name));
}

Value select(const Value& condition, const Operand& a, const Operand& b) {
  const std::vector<Value> x = unify({a, b}, condition.type.lanes);
  return x[0].function->instruction(
      x[0].type, fmt::format("select {}, {}, {}", condition.typed(), x[0].typed(), x[1].typed()));
}

Value intrinsic(std::string_view name, const std::vector<Operand>& operands) {
  const std::vector<Value> x = unify(operands);
  return x[0].function->call(x[0].type, fmt::format("llvm.{}.{}", name, x[0].type.suffix()), x);
}

Value convert(std::string_view opcode, const Value& x, Scalar to) {
  if (x.type.scalar == to) return x;
  return x.function->instruction(x.type.with(to),
                                 fmt::format("{} {} to {}", opcode, x.typed(), x.type.with(to).str()));
}

Value pinned(const Value& x) {
  const char* registers = x.type.lanes == 1 ? "r" : "v";
  return x.function->instruction(
      x.type, fmt::format(R"(call {} asm sideeffect "", "={},0"({}) memory(inaccessiblemem: readwrite))",
                          x.type.str(), registers, x.typed()));
}

Value bitcast(const Value& x, Scalar to) {
  const Type type{to, x.type.lanes * x.type.bits() / Type(to).bits()};
  return type == x.type
             ? x
             : x.function->instruction(type, fmt::format("bitcast {} to {}", x.typed(), type.str()));
}

Value element_address(const Value& base, Scalar element, const Operand& offset) {
  Function& function = *base.function;
  return function.instruction(Scalar::Pointer,
                              fmt::format("getelementptr {}, {}, {}", info(element).name, base.typed(),
                                          coerce(function, offset, Scalar::I64).typed()));
}

Value load(Type type, const Value& base, const Operand& offset, bool invariant, int aligned) {
  const Value address = element_address(base, type.scalar, offset);
  return base.function->instruction(
      type, fmt::format("load {}, {}, align {}{}", type.str(), address.typed(),
                        alignment(base, type, aligned), invariant ? ", !invariant.load !{}" : ""));
}

void store(const Value& x, const Value& base, const Operand& offset, int aligned) {
  base.function->statement(fmt::format("store {}, {}, align {}", x.typed(),
                                       element_address(base, x.type.scalar, offset).typed(),
                                       alignment(base, x.type, aligned)));
}

Value load_lanes(Type type, const Value& base, const Operand& offset, const std::optional<Value>& mask) {
  if (!mask) return load(type, base, offset);
  Function& function = *base.function;
  return function.call(type, fmt::format("llvm.masked.load.{}.p0", type.suffix()),
                       {element_address(base, type.scalar, offset), function.constant(Scalar::I32, 1), *mask,
                        function.constant(type, 0)});
}

void store_lanes(const Value& x, const Value& base, const Operand& offset, const std::optional<Value>& mask) {
  if (!mask) return store(x, base, offset);
  Function& function = *base.function;
  function.call(std::nullopt, fmt::format("llvm.masked.store.{}.p0", x.type.suffix()),
                {x, element_address(base, x.type.scalar, offset), function.constant(Scalar::I32, 1), *mask});
}

void prefetch(const Value& address, int level) {
  Function& function = *address.function;
  const auto flag = [&](int value) { return function.constant(Scalar::I32, value); };
  function.call(std::nullopt, "llvm.prefetch.p0", {address, flag(0), flag(4 - level), flag(1)});
}

}  // namespace tidemill::codegen
