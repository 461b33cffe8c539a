// Calls every Torch op with operands drawn at random. Its errors steer the draws towards a call that it
// accepts.

#include <fmt/ranges.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <charconv>

#include "frontend/torch/rules.h"
#include "fuzz/small_graphs.h"
#include "program_text.h"

namespace tidemill::frontend {
namespace {

class RandomCall {
 public:
  RandomCall(std::string_view op, Arity arity, unsigned seed) : op_(op), random_(seed) {
    const int most = std::min(arity.max, arity.min + 6);
    for (int count = below(2) == 0 ? most : arity.min + below(most - arity.min + 1); count > 0; --count)
      operands_.push_back(operands_.empty() ? tensor() : anything());
  }

  std::string text() const {
    std::vector<std::string> arguments;
    std::string body;
    std::vector<std::string> names;
    for (const Operand& operand : operands_) {
      arguments.insert(arguments.end(), operand.arguments.begin(), operand.arguments.end());
      body += operand.lines;
      names.push_back(operand.name);
    }
    return fmt::format("func.func @main({}) -> !torch.any {{\n{}{}return %r : !torch.any\n}}\n",
                       fmt::join(arguments, ", "), body, line("%r", op_, names));
  }

  void respond_to(std::string_view error) {
    if (operands_.empty()) return;
    constexpr std::string_view kBlame = "operand ";
    std::size_t blamed = below(operands_.size());
    if (const std::size_t at = error.find(kBlame); at != std::string_view::npos)
      std::from_chars(error.begin() + at + kBlame.size(), error.end(), blamed);
    operands_[blamed % operands_.size()] =
        error.find("expected a tensor") != std::string_view::npos ? tensor() : anything();
  }

 private:
  struct Operand {
    std::string name;
    std::string lines;
    std::vector<std::string> arguments;
  };

  static std::string line(std::string_view result, std::string_view op,
                          const std::vector<std::string>& names) {
    return fmt::format("{} = \"torch.{}\"({}) : ({}) -> !torch.any\n", result, op, fmt::join(names, ", "),
                       fmt::join(std::vector<std::string_view>(names.size(), "!torch.any"), ", "));
  }

  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  const char* one_of(std::initializer_list<const char*> choices) {
    return choices.begin()[below(choices.size())];
  }
  std::string fresh_name() { return fmt::format("%{}", names_++); }

  Operand tensor() {
    const std::string name = fresh_name();
    const char* shape = one_of({"", "2", "2", "0", "?", "2,2", "2,2", "2,3", "?,2", "2,0", "1,2,2", "2,2,2",
                                "2,2,?", "1,2,4,4", "2,2,2,2", "?,2,?,?", "1,2,2,2,2"});
    const char* type =
        below(2) == 0 ? "f32"
                      : one_of({"si64", "si64", "si64", "i1", "f16", "f64", "ui8", "si32", "complex<f32>"});
    return {name, "", {fmt::format("{}: !torch.vtensor<[{}],{}>", name, shape, type)}};
  }

  Operand constant(std::string_view kind, std::string_view value) {
    const std::string name = fresh_name();
    return {name, fmt::format("{} = torch.constant.{} {}\n", name, kind, value)};
  }

  Operand integer() {
    return constant("int", below(12) > 0
                               ? one_of({"0", "0", "1", "1", "1", "2", "2", "3", "4", "6", "-1", "-2"})
                               : one_of({"9223372036854775807", "-9223372036854775808", "4294967296",
                                         "2147483648", "1000"}));
  }

  Operand list(Operand (RandomCall::*item)()) {
    Operand joined{fresh_name()};
    std::vector<std::string> names;
    for (int count = below(2) == 0 ? 2 : below(5); count > 0; --count) {
      const Operand each = (this->*item)();
      joined.lines += each.lines;
      joined.arguments.insert(joined.arguments.end(), each.arguments.begin(), each.arguments.end());
      names.push_back(each.name);
    }
    joined.lines += line(joined.name, "prim.ListConstruct", names);
    return joined;
  }

  Operand anything() {
    switch (below(12)) {
      case 0: return constant("bool", one_of({"true", "false"}));
      case 1:
        return constant("float",
                        one_of({"0.0", "0.5", "1.0", "2.0", "-1.5", "1.0e300", "0x7FF8000000000000"}));
      case 2:
        return constant("str", one_of({"\"none\"", "\"sum\"", "\"mean\"", "\"floor\"", "\"constant\"",
                                       "\"reflect\"", "\"same\"", "\"valid\"", "\"ortho\"", "\"linear\"",
                                       "\"ij\"", "\"ij,jk->ik\"", "\"reduced\"", "\"L\""}));
      case 3: return list(&RandomCall::tensor);
      case 4:
      case 5: return list(&RandomCall::integer);
      case 6:
      case 7: return constant("none", "");
      case 8:
      case 9: return integer();
      default: return tensor();
    }
  }

  std::string_view op_;
  std::minstd_rand random_;
  std::vector<Operand> operands_;
  int names_ = 0;
};

/// What a child process leaves for its parent.
struct Notes {
  std::array<char, 1 << 14> last_program;
  bool any_accepted;
};

void draw_until_accepted(RandomCall call, Notes& notes) {
  for (int attempt = 0; attempt < 200; ++attempt) {
    const std::string text = call.text();
    notes.last_program[text.copy(notes.last_program.data(), notes.last_program.size() - 1)] = '\0';
    try {
      const Lowered lowered = read_mlir(find_program("model", text, nullptr))->lower("main");
      error_of([&] { fuzz::evaluate_if_small(lowered.graph); });
      notes.any_accepted = true;
      return keep_as_seed(text);
    } catch (const Error& error) {
      call.respond_to(error.what());
    }
  }
}

/// In a process of its own, with little memory and time, so that one run lists every op that has a fault.
bool survives(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    [&]() noexcept {  // NOLINT(bugprone-exception-escape): an exception is a finding.
      const rlimit no_room{1, 1};
      const rlimit seconds{20, 20};
      setrlimit(RLIMIT_RSS, &no_room);
      setrlimit(RLIMIT_CPU, &seconds);
      work();
    }();
    _exit(0);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(AnyOperands, GiveAResultOrAnError) {
  RuleTable table;
  torch::add_rules(table);
  lower("func.func @main() { return }");  // The tables that it builds then serve every child.
  const char* setting = std::getenv("TIDEMILL_OPERAND_ROUNDS");
  const int rounds = setting ? std::stoi(setting) : 3;
  Notes& notes = *static_cast<Notes*>(
      mmap(nullptr, sizeof(Notes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::size_t accepted = 0;
  for (const std::string_view op : table.names()) {
    notes.any_accepted = false;
    EXPECT_TRUE(survives([&] {
      for (int round = 0; round < rounds; ++round)
        draw_until_accepted({op, table.named(op).arity,
                             static_cast<unsigned>(std::hash<std::string_view>()(op) * (round + 1))},
                            notes);
    })) << notes.last_program.data();
    accepted += notes.any_accepted;
  }
  EXPECT_GT(accepted, table.names().size() * 8 / 10);
  munmap(&notes, sizeof notes);
}

}  // namespace
}  // namespace tidemill::frontend
