// Each case becomes a program of one op, in custom and in generic syntax.

#include <fmt/ranges.h>

#include <bit>
#include <fstream>
#include <set>

#include "frontend/mlir/syntax.h"
#include "frontend/torch/rules.h"
#include "mlir/aten_cases.h"
#include "program_text.h"

namespace tidemill::frontend {
namespace {

std::string type_of(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const std::string element = dtype == DType::C64
                                  ? "complex<f32>"
                                  : fmt::format("{}{}", is_signed_integer(dtype) ? "s" : "", name_of(dtype));
  return fmt::format("!torch.vtensor<[{}],{}>", fmt::join(tensor.shape(), ","), element);
}

std::string op_of(std::string_view line) {
  const std::string_view name = Scanner(line).word();
  return fmt::format(
      "{}{}", name.starts_with("prims.") || name.starts_with("quantized_decomposed.") ? "" : "aten.", name);
}

class Case {
 public:
  Case(std::string_view line, bool generic) : scanner_(line), generic_(generic) {
    scanner_.word();
    Values operands;
    scanner_.list_until("->", [&] { add_operand(operands); });
    std::vector<std::string> types;
    // For each result that is a list, the types of its items.
    std::vector<std::vector<std::string>> items;
    while (!scanner_.at_end() && scanner_.peek() != '!') {
      std::vector<std::string>& inner = items.emplace_back();
      const bool is_list = scanner_.accept("[");
      if (is_list) scanner_.list_until("]", [&] { inner.push_back(expect_result()); });
      types.push_back(is_list ? "!torch.list<any>" : expect_result());
      scanner_.accept(",");
    }
    if (scanner_.accept("!")) error = scanner_.rest();

    const Values results = emit(op_of(line), operands, types);
    Values returned;
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (types[i] == kUnread) continue;
      const Values one{{results.names[i]}, {types[i]}};
      returned.append(types[i] == "!torch.list<any>" ? emit("prim.ListUnpack", one, items[i]) : one);
    }
    text = fmt::format("func.func @main({}) -> ({}) {{\n{}\"func.return\"({}) : ({}) -> ()\n}}",
                       fmt::join(arguments_, ", "), fmt::join(returned.types, ", "), body_,
                       fmt::join(returned.names, ", "), fmt::join(returned.types, ", "));
  }

  std::string text;
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
  std::string error;

 private:
  static constexpr const char* kUnread = "!torch.vtensor";

  struct Values {
    std::vector<std::string> names;
    std::vector<std::string> types;

    void append(const Values& more) {
      names.insert(names.end(), more.names.begin(), more.names.end());
      types.insert(types.end(), more.types.begin(), more.types.end());
    }
  };

  /// Reads what one result must be, and gives its type.
  std::string expect_result() {
    if (scanner_.accept_word("N")) return "!torch.none";
    if (scanner_.accept_word("_")) return kUnread;
    const bool is_unspecified = scanner_.accept("~");
    const bool is_number = scanner_.accept("=");
    const Tensor tensor = read_tensor(scanner_);
    expected.push_back(is_unspecified ? Tensor(tensor.dtype(), tensor.shape(), nullptr) : tensor);
    if (!is_number) return type_of(tensor);
    return tensor.dtype() == DType::I64   ? "!torch.int"
           : tensor.dtype() == DType::F64 ? "!torch.float"
                                          : "!torch.bool";
  }

  std::string fresh_name() { return fmt::format("%{}", next_++); }

  Values emit(std::string_view op, const Values& operands, const std::vector<std::string>& types) {
    Values results{{}, types};
    for (std::size_t i = 0; i < types.size(); ++i) results.names.push_back(fresh_name());
    if (!types.empty()) body_ += fmt::format("{} = ", fmt::join(results.names, ", "));
    const char* const format = generic_ || op == "aten.format" || types.empty() || operands.names.empty()
                                   ? "\"torch.{}\"({}) : ({}) -> ({})\n"
                                   : "torch.{} {} : {} -> {}\n";
    body_ += fmt::format(fmt::runtime(format), op, fmt::join(operands.names, ", "),
                         fmt::join(operands.types, ", "), fmt::join(types, ", "));
    return results;
  }

  Values constant(std::string_view kind, std::string_view value) {
    const std::string name = fresh_name();
    const std::string attribute = value.empty() ? "" : fmt::format("<{{value = {}}}>", value);
    body_ += generic_ ? fmt::format("{} = \"torch.constant.{}\"() {} : () -> !torch.{}\n", name, kind,
                                    attribute, kind)
                      : fmt::format("{} = torch.constant.{} {}\n", name, kind, value);
    return {{name}, {fmt::format("!torch.{}", kind)}};
  }

  Values operand() {
    const std::string_view word = scanner_.peek_word();
    if (dtype_named(word)) {
      Values argument{{fresh_name()}, {type_of(inputs.emplace_back(read_tensor(scanner_)))}};
      arguments_.push_back(argument.names[0] + ": " + argument.types[0]);
      return argument;
    }
    if (scanner_.accept("[")) {
      Values items;
      scanner_.list_until("]", [&] { add_operand(items); });
      return emit("prim.ListConstruct", items, {"!torch.list<any>"});
    }
    if (scanner_.accept("(")) {
      const std::string op = op_of(scanner_.word());
      Values operands;
      scanner_.list_until("->", [&] { add_operand(operands); });
      const std::string type(scanner_.quoted());
      scanner_.expect(")");
      return emit(op, operands, {type});
    }
    if (scanner_.accept_word("N")) return constant("none", "");
    if (word == "true" || word == "false") return constant("bool", scanner_.word());
    if (scanner_.peek() == '"') return constant("str", fmt::format("\"{}\"", scanner_.quoted()));
    const std::string_view number = scanner_.number();
    if (number.find_first_of(".n") == std::string_view::npos) return constant("int", number);
    return constant("float", fmt::format("{:#018x}", std::bit_cast<std::uint64_t>(parse_real(number))));
  }

  void add_operand(Values& values) { values.append(operand()); }

  Scanner scanner_;
  bool generic_;
  int next_ = 0;
  std::vector<std::string> arguments_;
  std::string body_;
};

TEST(Aten, Cases) {
  for (const std::string_view line : kAtenCases) {
    SCOPED_TRACE(line);
    for (const bool generic : {false, true}) {
      const Case c(line, generic);
      const std::string message = error_of([&] {
        const std::vector<Tensor> results = reference::evaluate(lower(c.text).graph, c.inputs);
        if (c.error.empty()) expect_same(results, c.expected);
      });
      if (c.error.empty()) {
        EXPECT_EQ(message, "no error");
      } else {
        EXPECT_TRUE(message.starts_with("model:") &&
                    message.find(c.error, message.find(' ')) != std::string::npos)
            << message;
      }
    }
  }
}

/// Calls with PyTorch's own results, which tests/pytorch/record_calls.py writes.
std::vector<std::string> recorded_calls(
    const std::filesystem::path& path = std::filesystem::path(__FILE__).parent_path() /
                                        "recorded_calls.txt") {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

/// The error, if the call is refused.
std::string check_recorded(const std::string& line) {
  // PyTorch's results carry some roundings of f32, in sums whose terms are larger than the result.
  constexpr double kTolerance = 0x1p-14;
  SCOPED_TRACE(line);
  const Case c(line, false);
  return error_of(
      [&] { expect_same(reference::evaluate(lower(c.text).graph, c.inputs), c.expected, kTolerance); });
}

TEST(Aten, RecordedCallsGivePyTorchsResults) {
  for (const std::string& line : recorded_calls()) EXPECT_EQ(check_recorded(line), "no error") << line;
}

TEST(Aten, FurtherCallsAreRightOrRefused) {
  const char* const file = std::getenv("TIDEMILL_RECORDED_CALLS");
  if (file == nullptr) GTEST_SKIP() << "tests/pytorch/test_opinfo.py runs this, with PyTorch";
  const std::vector<std::string> lines = recorded_calls(file);
  std::size_t refused = 0;
  for (const std::string& line : lines) {
    const std::string message = check_recorded(line);
    if (message == "no error") continue;
    ++refused;
    fmt::print("refused: {}\n", message);
  }
  fmt::print("{} of {} calls were refused\n", refused, lines.size());
  EXPECT_LT(refused, lines.size() / 10);
}

TEST(Aten, EveryNameHasACaseThatRuns) {
  RuleTable table;
  torch::add_rules(table);
  std::vector<std::string> lines = recorded_calls();
  lines.insert(lines.end(), std::begin(kAtenCases), std::end(kAtenCases));
  std::set<const RuleTable::Entry*> run;
  for (const std::string& line : lines) {
    const Case c(line, true);
    if (!c.error.empty()) continue;
    const mlir::Module module = mlir::parse(find_program("model", c.text, nullptr));
    for (const mlir::Operation& op : module.operations.at(0).regions.at(0).operations)
      run.insert(table.find(op).entry);
  }
  for (const std::string_view name : table.names()) {
    const bool is_op =
        name.starts_with("aten.") || name.starts_with("prims.") || name.starts_with("quantized_");
    EXPECT_TRUE(!is_op || run.contains(&table.named(name))) << name << " has no case";
  }
}

// Every operand of every case is swapped for values of the wrong kind, and for extreme ones.
TEST(Aten, WrongOperandsAreErrors) {
  for (const std::string_view line : kAtenCases) {
    const std::size_t arrow = line.rfind(" ->");
    int depth = 0;
    for (std::size_t start = line.find(' ') + 1, end = start; end <= arrow; ++end) {
      depth += (line[end] == '[' || line[end] == '(') - (line[end] == ']' || line[end] == ')');
      if (end != arrow && (line[end] != ',' || depth > 0)) continue;
      for (const std::string_view wrong :
           {"N", "true", "0", "-1", "nan", "9223372036854775807", "-9223372036854775808", "[]", "[0]",
            "[-9223372036854775808]", "[9223372036854775807]", "f32[]", "f32[0]", "i64[1]", "i1[2,0]",
            "f16[1,1,1]", "cf64[1]", "[f32[], N]"}) {
        const std::string changed = std::string(line).replace(start, end - start, wrong);
        EXPECT_NO_THROW(error_in(Case(changed, false).text)) << changed;
      }
      start = end + 2;
    }
  }
}

struct Geometry {
  std::int64_t stride, padding, dilation, kernel, input;
};

std::int64_t output_size(const Geometry& g, bool transposed) {
  const std::int64_t reach = (g.kernel - 1) * g.dilation + 1;
  return transposed ? (g.input - 1) * g.stride + reach - 2 * g.padding
                    : (g.input + 2 * g.padding - reach) / g.stride + 1;
}

/// A batch of 2, and 2 groups, each from 2 channels to 3. Elements are small integers, so sums are exact.
void check_convolution(const Geometry& rows, const Geometry& columns, bool transposed) {
  const std::int64_t height = output_size(rows, transposed);
  const std::int64_t width = output_size(columns, transposed);
  const Case c(fmt::format("convolution f32[2,4,{},{}], f32[{},{},{}], f32[6], [{},{}], [{},{}], [{},{}], "
                           "{}, [0,0], 2 -> f32[2,6,{},{}]{{0}}",
                           rows.input, columns.input, transposed ? "4,3" : "6,2", rows.kernel, columns.kernel,
                           rows.stride, columns.stride, rows.padding, columns.padding, rows.dilation,
                           columns.dilation, transposed, height, width),
               false);
  // Whether output position `out` takes input position `in` through kernel position `k`.
  const auto meets = [&](const Geometry& g, std::int64_t out, std::int64_t in, std::int64_t k) {
    return (transposed ? in : out) * g.stride + k * g.dilation - g.padding == (transposed ? out : in);
  };
  const std::int64_t pixels = rows.input * columns.input;
  const std::int64_t taps = rows.kernel * columns.kernel;
  for (std::int64_t i = 0; i < c.expected[0].size(); ++i) {
    const std::int64_t channel = i / (height * width) % 6;
    double sum = c.inputs[2].get(channel);
    for (std::int64_t j = 0; j < 2 * pixels * taps; ++j) {
      const std::int64_t tap = j % taps;
      const std::int64_t pixel = j / taps % pixels;
      const std::int64_t source = channel / 3 * 2 + j / (taps * pixels);
      if (meets(rows, i / width % height, pixel / columns.input, tap / columns.kernel) &&
          meets(columns, i % width, pixel % columns.input, tap % columns.kernel)) {
        const std::int64_t filter = transposed ? source * 3 + channel % 3 : channel * 2 + source % 2;
        sum += c.inputs[0].get((i / (6 * height * width) * 4 + source) * pixels + pixel) *
               c.inputs[1].get(filter * taps + tap);
      }
    }
    c.expected[0].set(i, sum);
  }
  SCOPED_TRACE(c.text);
  expect_same(reference::evaluate(lower(c.text).graph, c.inputs), c.expected);
}

TEST(Aten, ConvolutionsFollowTheirDefinition) {
  constexpr Geometry kGeometries[] = {
      {1, 0, 1, 1, 1}, {2, 1, 1, 3, 4}, {3, 0, 1, 2, 5}, {1, 2, 2, 3, 3}, {2, 1, 3, 2, 4}};
  for (const Geometry& rows : kGeometries) {
    for (const Geometry& columns : kGeometries) {
      for (const bool transposed : {false, true}) check_convolution(rows, columns, transposed);
    }
  }
}

}  // namespace
}  // namespace tidemill::frontend
