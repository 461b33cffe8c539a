// The messages of coremltools' MIL.proto. Each function names the fields of the message that it reads.

#include <algorithm>
#include <cstring>

#include "frontend/coreml/read/readers.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

/// The fields of a map's entries.
constexpr int kKey = 1, kValue = 2;

std::string element_name(std::int64_t code) {
  static constexpr std::pair<int, std::string_view> kNames[] = {
      {1, "bool"},    {2, "string"},  {10, "fp16"},      {11, "fp32"},    {12, "fp64"},  {13, "bf16"},
      {21, "int8"},   {22, "int16"},  {23, "int32"},     {24, "int64"},   {25, "int4"},  {31, "uint8"},
      {32, "uint16"}, {33, "uint32"}, {34, "uint64"},    {35, "uint4"},   {36, "uint2"}, {37, "uint1"},
      {38, "uint6"},  {39, "uint3"},  {40, "fp8e4m3fn"}, {41, "fp8e5m2"},
  };
  for (const auto& [known, name] : kNames) {
    if (known == code) return std::string(name);
  }
  return fmt::format("type{}", code);
}

std::int64_t read_dimension(const Message& dimension) {
  constexpr int kConstant = 1, kUnknown = 2, kSize = 1, kVariadic = 1;
  if (dimension.message(kUnknown).integer(kVariadic) != 0) fail("tensors of unknown rank are not supported");
  if (!dimension.has(kConstant)) return kDynamic;
  const std::int64_t size = dimension.message(kConstant).integer(kSize);
  if (size < 0 || size > kMaxSize) fail("a size is out of range");
  return size;
}

Type read_type(const Message& type) {
  constexpr int kTensor = 1, kList = 2, kTuple = 3, kDictionary = 4, kState = 5;
  constexpr int kDataType = 1, kDimensions = 3;
  if (type.has(kList)) return {"list", "", {kDynamic}, {read_type(type.message(kList).message(kItems))}};
  if (type.has(kState)) return {"state", "", {}, {read_type(type.message(kState).message(kItems))}};
  if (type.has(kTuple)) return {"tuple"};
  if (type.has(kDictionary)) return {"dict"};
  const Message tensor = type.message(kTensor);
  Type read{"tensor", element_name(tensor.integer(kDataType))};
  for (const Message& dimension : tensor.messages(kDimensions))
    read.shape.push_back(read_dimension(dimension));
  return read;
}

std::vector<Variable> read_variables(const Message& owner, int field) {
  std::vector<Variable> variables;
  for (const Message& named : owner.messages(field))
    variables.push_back({named.text(kKey), read_type(named.message(kValue))});
  return variables;
}

/// A stream of `bits`-wide integers, low bit first.
void unpack(std::string_view bytes, int bits, const Tensor& tensor) {
  const int sign = tensor.dtype() == DType::I8 ? 1 << (bits - 1) : 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    int value = 0;
    for (std::int64_t bit = (i + 1) * bits - 1; bit >= i * bits; --bit)
      value = 2 * value + ((static_cast<unsigned char>(bytes[bit / 8]) >> (bit % 8)) & 1);
    tensor.set_integer(i, (value ^ sign) - sign);
  }
}

Tensor read_numbers(const Message& values, const Type& type) {
  constexpr int kFloats = 1, kInts = 2, kBools = 3, kLongInts = 5, kDoubles = 6, kBytes = 7;
  const DType dtype = type.element == "uint64" ? DType::I64 : type.dtype();
  require_static(type.shape);
  const std::size_t whole = bytes_of(dtype, type.shape);
  const auto require_count = [&](std::size_t count, std::size_t wanted) {
    if (count != wanted) fail("the elements of a constant do not fill {}", type.str());
  };
  for (const int field : {kInts, kBools, kLongInts}) {
    if (!values.has(field) || is_float(dtype)) continue;
    const std::vector<std::int64_t> integers = values.message(field).integers(kItems);
    require_count(integers.size() * size_of(dtype), whole);
    Tensor tensor(dtype, type.shape);
    for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set_integer(i, integers[i]);
    return tensor;
  }
  const std::string bytes = values
                                .message(dtype == DType::F32 && !values.has(kBytes) ? kFloats
                                         : values.has(kDoubles)                     ? kDoubles
                                                                                    : kBytes)
                                .fixed(kItems);
  const int bits = type.packed_bits();
  require_count(bytes.size(), bits > 0 ? (whole * bits + 7) / 8 : whole);
  Tensor tensor(dtype, type.shape);
  if (bits > 0) {
    unpack(bytes, bits, tensor);
  } else {
    std::memcpy(tensor.data(), bytes.data(), bytes.size());
  }
  return tensor;
}

Constant read_constant(const Message& value) {
  constexpr int kType = 2, kImmediate = 3, kBlob = 5, kFileName = 1, kOffset = 2;
  constexpr int kTensor = 1, kTuple = 2, kList = 3, kStrings = 4;
  Type type = read_type(value.message(kType));
  if (value.has(kBlob)) {
    const Message blob = value.message(kBlob);
    return {std::move(type), Blob{blob.text(kFileName), static_cast<std::uint64_t>(blob.integer(kOffset))}};
  }
  const Message immediate = value.message(kImmediate);
  std::vector<Constant> items;
  if (type.kind != "tensor") {
    for (const Message& item : immediate.message(immediate.has(kList) ? kList : kTuple).messages(kItems))
      items.push_back(read_constant(item));
    return {std::move(type), std::move(items)};
  }
  const Message values = immediate.message(kTensor);
  if (type.element != "string") return {type, read_numbers(values, type)};
  if (type.shape.empty()) return {std::move(type), values.message(kStrings).text(kItems)};
  for (std::string& text : values.message(kStrings).texts(kItems))
    items.push_back({{"tensor", "string"}, std::move(text)});
  return {std::move(type), std::move(items)};
}

Argument read_argument(const Message& entry) {
  constexpr int kName = 1, kConstant = 2;
  Argument argument{.key = entry.text(kKey)};
  for (const Message& binding : entry.message(kValue).messages(kItems)) {
    argument.bindings.push_back(binding.has(kConstant) ? Binding(read_constant(binding.message(kConstant)))
                                                       : binding.text(kName));
  }
  return argument;
}

/// `count` is the number of the last op that was read.
Block read_block(const Message& block, int& count);

Operation read_operation(const Message& operation, int& count) {
  constexpr int kType = 1, kInputs = 2, kOutputs = 3, kBlocks = 4, kAttributes = 5;
  Operation op{.name = operation.text(kType), .line = ++count};
  at_place(fmt::format("op {}, {}", op.line, op.name), [&] {
    op.outputs = read_variables(operation, kOutputs);
    for (const Message& entry : operation.messages(kInputs)) op.arguments.push_back(read_argument(entry));
    for (const Message& entry : operation.messages(kAttributes))
      op.attributes.push_back({entry.text(kKey), read_constant(entry.message(kValue))});
  });
  // A map is stored in no fixed order.
  std::ranges::sort(op.arguments, {}, &Argument::key);
  for (const Message& block : operation.messages(kBlocks)) op.blocks.push_back(read_block(block, count));
  return op;
}

Block read_block(const Message& block, int& count) {
  constexpr int kInputs = 1, kOutputs = 2, kOperations = 3;
  Block read{.inputs = read_variables(block, kInputs), .outputs = block.texts(kOutputs)};
  for (const Message& operation : block.messages(kOperations))
    read.operations.push_back(read_operation(operation, count));
  read.last_line = count;
  return read;
}

int ios_version(std::string_view opset) {
  static constexpr std::pair<std::string_view, int> kVersions[] = {
      {"CoreML5", 15}, {"CoreML6", 16}, {"CoreML7", 17}, {"CoreML8", 18}, {"CoreML9", 26}};
  for (const auto& [name, version] : kVersions) {
    if (name == opset) return version;
  }
  fail("the opset `{}` is not known", opset);
}

Function read_function(std::string name, const Message& function) {
  constexpr int kInputs = 1, kOpset = 2, kSpecializations = 3;
  const std::string opset = function.text(kOpset);
  for (const Message& entry : function.messages(kSpecializations)) {
    if (entry.bytes(kKey) != opset) continue;
    int count = 0;
    Function read{.name = std::move(name),
                  .opset = ios_version(opset),
                  .body = read_block(entry.message(kValue), count)};
    read.body.inputs = read_variables(function, kInputs);
    // As Apple's compiler does, so that both forms of a model take their inputs in one order.
    std::ranges::sort(read.body.inputs, {}, &Variable::name);
    return read;
  }
  fail("the function `{}` has no body", name);
}

}  // namespace

std::vector<Function> read_functions(const Message& program) {
  constexpr int kFunctions = 2;
  std::vector<Function> functions;
  for (const Message& entry : program.messages(kFunctions))
    functions.push_back(read_function(entry.text(kKey), entry.message(kValue)));
  std::ranges::sort(functions, {}, &Function::name);
  return functions;
}

}  // namespace tidemill::frontend::coreml
