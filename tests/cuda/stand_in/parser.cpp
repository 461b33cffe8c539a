// Reads the PTX that LLVM writes. That ptxas accepts it is another test's business.

#include <cstring>
#include <sstream>

#include "ptx.h"

namespace tidemill::stand_in {
namespace {

using Words = std::vector<std::string>;

Words split(const std::string& text, std::string_view separators) {
  Words words;
  for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != std::string::npos;) {
    const std::size_t end = text.find_first_of(separators, at);
    words.push_back(text.substr(at, end - at));
    at = end;
  }
  return words;
}

std::string without_comments(const std::string& ptx) {
  std::istringstream lines(ptx);
  std::string text;
  for (std::string line; std::getline(lines, line);) text += line.substr(0, line.find("//")) + ' ';
  return text;
}

class Parser {
 public:
  explicit Parser(Kernel& kernel) : kernel_(kernel) {}

  void read(const std::string& ptx) {
    const std::string text = without_comments(ptx);
    const std::size_t entry = text.find(".entry");
    const std::size_t body = text.find('{', entry);
    require(body != std::string::npos && text.find(".func") == std::string::npos, "a module is one kernel");
    for (const std::string& statement : split(text.substr(0, entry), ";")) declare(statement);
    for (const std::string& parameter : split(text.substr(entry, text.find(')', entry) - entry), "(,")) {
      const Words words = split(parameter, " \t");
      if (words.empty() || words[0] != ".param") continue;
      require(words[1].ends_with("64"), "every parameter has 64 bits");
      names_[words.back()] = constant(8 * kernel_.parameters++);
    }
    for (const std::string& statement : split(text.substr(body), ";")) read_statement(statement);
    for (const auto& [instruction, label] : branches_) kernel_.code[instruction].target = labels_.at(label);
    kernel_.code.push_back({Instruction::Flow::Return});
  }

 private:
  int constant(std::uint64_t value) {
    const auto [entry, is_new] = kernel_.constants.try_emplace(value, kernel_.registers);
    kernel_.registers += is_new;
    return entry->second;
  }

  int register_for(const std::string& name) {
    if (name.starts_with("0f") || name.starts_with("0d"))
      return constant(std::stoull(name.substr(2), nullptr, 16));
    if (std::isdigit(name[0]) || name[0] == '-') return constant(std::stoull(name, nullptr, 0));
    require(!name.ends_with(".x") || names_.contains(name), "{} is not simulated", name);
    const auto [entry, is_new] = names_.try_emplace(name, kernel_.registers);
    kernel_.registers += is_new;
    return entry->second;
  }

  /// An array of bytes in one of the memories.
  void declare(const std::string& statement) {
    const Words words = split(statement, " \t[]={},");
    const auto type = std::ranges::find(words, ".b8");
    if (type == words.end() || std::ranges::count(words, ".align") == 0) return;
    const std::size_t bytes = std::stoull(type[2]);
    const auto place = [&](std::uint64_t window, std::size_t& used) {
      names_[type[1]] = constant(window + used);
      used += (bytes + 15) / 16 * 16;
    };
    if (type[-3] == ".shared") return place(kSharedWindow, kernel_.shared_bytes);
    if (type[-3] == ".local") return place(kLocalWindow, kernel_.local_bytes);
    const std::uint64_t address = kernel_.variables.emplace_back(allocate(bytes));
    std::byte* contents = contents_at(address, bytes);
    std::memset(contents, 0, bytes);
    for (auto value = type + 3; value != words.end(); ++value)
      *contents++ = static_cast<std::byte>(std::stoi(*value));
    names_[type[1]] = constant(address);
  }

  void read_statement(std::string text) {
    const auto take_word = [&] {
      text.erase(0, text.find_first_not_of(" \t{}"));
      const std::string word = text.substr(0, text.find_first_of(" \t"));
      text.erase(0, word.size());
      return word;
    };
    std::string word = take_word();
    for (; word.ends_with(':'); word = take_word())
      labels_[word.substr(0, word.size() - 1)] = kernel_.code.size();
    if (word.empty()) return;
    if (word[0] == '.') return declare(word + text);
    Instruction instruction{.text = word + text};
    if (word[0] == '@') {
      instruction.guard_is_negated = word[1] == '!';
      instruction.guard = register_for(word.substr(instruction.guard_is_negated ? 2 : 1));
      word = take_word();
    }
    Statement statement{split(word, ".")};
    if (statement.has("bra")) {
      instruction.flow = Instruction::Flow::Branch;
      branches_.emplace_back(kernel_.code.size(), take_word());
    } else if (statement.has("ret") || statement.has("exit")) {
      instruction.flow = Instruction::Flow::Return;
    } else if (statement.has("bar")) {
      instruction.flow = Instruction::Flow::Barrier;
    } else {
      read_operands(text, statement);
      instruction.operation = collective_operation(statement);
      if (instruction.operation) instruction.flow = Instruction::Flow::Collective;
      for (const auto decode : {movement, float_operation, integer_operation}) {
        if (!instruction.operation) instruction.operation = decode(statement);
      }
      require(instruction.operation != nullptr, "`{}` is not simulated", instruction.text);
    }
    kernel_.code.push_back(std::move(instruction));
  }

  void read_operands(const std::string& text, Statement& statement) {
    bool in_braces = false;
    for (const std::string& item : split(text, ",")) {
      if (!in_braces) statement.operands.emplace_back();
      in_braces = (in_braces || item.find('{') != std::string::npos) && item.find('}') == std::string::npos;
      Words names = split(item, " \t{}[]|+");
      if (item.find('+') != std::string::npos) {
        statement.offset = std::stoll(names.back());
        names.pop_back();
      }
      for (const std::string& name : names) statement.operands.back().push_back(register_for(name));
    }
  }

  Kernel& kernel_;
  std::map<std::string, int> names_{{"%tid.x", kThreadNumber}, {"%ctaid.x", kBlockNumber}, {"_", kDiscarded}};
  std::map<std::string, std::size_t> labels_;
  std::vector<std::pair<std::size_t, std::string>> branches_;
};

}  // namespace

std::vector<ValueType> types_of(const Statement& statement) {
  std::vector<ValueType> types;
  for (const std::string& word : statement.words) {
    if (word == "pred") types.push_back({'p', 1});
    if (word.starts_with("bf16")) types.push_back({'g', 16, word.ends_with("x2")});
    if (std::strchr("busf", word[0]) && std::isdigit(word[1]))
      types.push_back({word[0], std::stoi(word.substr(1)), word.ends_with("x2")});
  }
  return types;
}

Kernel::Kernel(const std::string& ptx) { Parser(*this).read(ptx); }
Kernel::~Kernel() { std::ranges::for_each(variables, release); }

}  // namespace tidemill::stand_in
