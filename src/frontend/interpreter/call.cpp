#include "frontend/interpreter/call.h"

#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/variable.h"
#include "ops/control.h"
#include "support/error.h"

namespace tidemill::frontend {
namespace {

[[noreturn]] void refuse(const Datum& datum, int i, std::string_view wanted) {
  fail("operand {}: expected {}, not {}", i, wanted, datum.describe());
}

template <class T>
const T& expect(const Datum& datum, int i, std::string_view wanted) {
  const T* value = datum.get_if<T>();
  if (!value) refuse(datum, i, wanted);
  return *value;
}

Expr as_size(const Datum& datum, int i, std::string_view wanted) {
  const Scalar* scalar = datum.get_if<Scalar>();
  if (!scalar || is_float(scalar->value.dtype())) return expect<Expr>(datum, i, wanted);
  return ops::measure(scalar->value, -kMaxSize, kMaxSize);
}

std::int64_t as_constant(const Datum& datum, int i) {
  const Expr& integer = expect<Expr>(datum, i, "an integer");
  if (!integer.is_constant()) refuse(datum, i, "a constant");
  return integer.constant();
}

template <class Convert>
auto convert_each(const List& list, Convert convert) {
  std::vector<decltype(convert(list[0]))> items;
  items.reserve(list.size());
  for (const Datum& item : list) items.push_back(convert(item));
  return items;
}

}  // namespace

ir::Graph& Call::graph() const { return interpreter_.graph(); }

const Datum& Call::operator[](int i) const {
  static const Datum kNone;
  return i < count() ? operands_[i] : kNone;
}

Array Call::tensor(int i) const { return expect<Array>((*this)[i], i, "a tensor"); }
const Complex& Call::complex(int i) const { return expect<Complex>((*this)[i], i, "a complex tensor"); }

const std::shared_ptr<Variable>& Call::variable(int i) const {
  return expect<std::shared_ptr<Variable>>((*this)[i], i, "a mutable tensor");
}

Expr Call::size(int i) const { return as_size((*this)[i], i, "an integer"); }
std::int64_t Call::integer(int i) const { return as_constant((*this)[i], i); }

double Call::real(int i) const {
  return (*this)[i].get_if<Expr>() ? static_cast<double>(integer(i))
                                   : expect<double>((*this)[i], i, "a number");
}

// Some exporters write flags as integers.
bool Call::flag(int i) const {
  return (*this)[i].get_if<Expr>() ? integer(i) != 0 : expect<bool>((*this)[i], i, "a boolean");
}
std::string_view Call::text(int i) const { return expect<std::string_view>((*this)[i], i, "a string"); }
const List& Call::list(int i) const { return expect<List>((*this)[i], i, "a list"); }

Shape Call::sizes(int i) const {
  return convert_each(list(i), [&](const Datum& item) { return as_size(item, i, "integers"); });
}

std::vector<std::int64_t> Call::integers(int i) const {
  return convert_each(list(i), [&](const Datum& item) { return as_constant(item, i); });
}

std::vector<Array> Call::tensors(int i) const {
  return convert_each(list(i), [&](const Datum& item) { return expect<Array>(item, i, "tensors"); });
}

std::vector<Array> Call::optional_tensors(int i) const {
  return convert_each(list(i), [&](const Datum& item) {
    return item.get_if<None>() ? Array() : expect<Array>(item, i, "tensors");
  });
}

void Call::update(int i, const std::function<Array()>& contents) const {
  if (i >= std::ssize(originals_)) return;
  if (const auto* variable = originals_[i].get_if<std::shared_ptr<Variable>>())
    (*variable)->write(contents());
}

Datum Call::as(std::string_view op, const List& operands) const {
  return interpreter_.rules().named(op).apply({interpreter_, op_, operands});
}

const mlir::Type& Call::result_type(int result) const {
  if (result >= std::ssize(op_.result_types) || !op_.result_types[result])
    fail("result {} has no type", result);
  return *op_.result_types[result];
}

std::optional<DType> Call::declared_dtype(int result) const {
  if (result >= std::ssize(op_.result_types) || !op_.result_types[result]) return std::nullopt;
  const std::optional<DType> dtype = op_.result_types[result]->dtype;
  return dtype && is_complex(*dtype) ? std::nullopt : dtype;
}

}  // namespace tidemill::frontend
