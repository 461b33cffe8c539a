// Integer and predicate instructions, as the PTX ISA defines them.

#include <bit>

#include "ptx.h"

namespace tidemill::stand_in {
namespace {

using Word = std::uint64_t;
using Signed = std::int64_t;

/// `compute` takes up to three operands, extended to 64 bits.
template <class Compute>
Operation on_integers(const Statement& s, ValueType type, Compute compute) {
  const std::size_t last = s.operands.size() - 1;
  const int d = s[0], a = s[1], b = s[std::min<std::size_t>(2, last)], c = s[std::min<std::size_t>(3, last)];
  if (type.is_pair) {
    return [=](Warp& w) {
      w.set(d, [&](int i) {
        const auto half = [&](int shift) {
          return type.cut(
              compute(type.extend(w.registers[a][i] >> shift), type.extend(w.registers[b][i] >> shift), 0));
        };
        return half(0) | half(16) << 16;
      });
    };
  }
  return [=](Warp& w) {
    const Lanes &x = w.registers[a], &y = w.registers[b], &z = w.registers[c];
    w.set(d, [&, type](int i) -> Word { return compute(type.extend(x[i]), type.extend(y[i]), z[i]); });
  };
}

/// For those whose low bits depend on no higher ones. Registers may hold anything above their width.
template <class Compute>
Operation on_bits(const Statement& s, Compute compute) {
  return [=, d = s[0], a = s[1], b = s[s.operands.size() - 1]](Warp& w) {
    const Lanes &x = w.registers[a], &y = w.registers[b];
    w.set(d, [&](int i) -> Word { return compute(x[i], y[i]); });
  };
}

Word high_product(ValueType type, Word a, Word b) {
  const __int128 product = type.kind == 's'
                               ? static_cast<__int128>(static_cast<Signed>(a)) * static_cast<Signed>(b)
                               : static_cast<__int128>(static_cast<unsigned __int128>(a) * b);
  return product >> type.bits;
}

/// The chains of additions in NVIDIA's maths library.
Operation with_carry(const Statement& s, ValueType type) {
  const bool reads = s.words[0].ends_with('c');
  const bool subtracts = s.words[0].starts_with("sub");
  return [=, writes = s.has("cc"), high = s.has("hi")](Warp& w) {
    w.set(s[0], [&](int i) {
      const auto operand = [&](int n) { return type.cut(w.registers[s[n]][i]); };
      __int128 a = operand(1);
      if (s.operands.size() == 4)
        a = type.cut(high ? high_product(type, operand(1), operand(2)) : operand(1) * operand(2));
      const __int128 b = static_cast<__int128>(operand(static_cast<int>(s.operands.size()) - 1)) +
                         (reads ? w.registers[kCarry][i] : 0);
      const __int128 sum = subtracts ? a - b : a + b;
      if (writes) w.registers[kCarry][i] = (sum >> type.bits) & 1;
      return static_cast<Word>(sum);
    });
  };
}

Operation comparison(const Statement& s, ValueType type) {
  const std::string& test = s.words[1];
  const bool if_less = test == "lt" || test == "le" || test == "ne" || test == "lo" || test == "ls";
  const bool if_equal = test == "eq" || test == "le" || test == "ge" || test == "ls" || test == "hs";
  const bool if_greater = test == "gt" || test == "ge" || test == "ne" || test == "hi" || test == "hs";
  const Word flip = type.kind == 's' ? Word{1} << 63 : 0;
  return on_integers(s, type, [=](Word a, Word b, Word) {
    return a == b ? if_equal : (a ^ flip) < (b ^ flip) ? if_less : if_greater;
  });
}

Word pick_bytes(Word a, Word b, Word selector) {
  Word result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const Word byte = (a | b << 32) >> (selector & 7) * 8 & 0xFF;
    result |= ((selector & 8) == 0 ? byte : (byte >> 7) * 0xFF) << 8 * i;
  }
  return result;
}

Operation bit_field_operation(const Statement& s, ValueType type) {
  const std::string& name = s.words[0];
  const bool is_signed = type.kind == 's';
  if (name == "shl")
    return on_bits(s, [](Word a, Word b) { return static_cast<std::uint32_t>(b) > 63 ? 0 : a << (b & 63); });
  if (name == "shr") {
    return on_bits(s, [=](Word a, Word b) -> Word {
      const std::uint32_t amount = b;
      if (is_signed) return static_cast<Signed>(type.extend(a)) >> std::min(amount, 63U);
      return amount > 63 ? 0 : type.cut(a) >> amount;
    });
  }
  if (name == "shf" && s.has("wrap")) {
    return on_integers(s, type, [left = s.has("l")](Word a, Word b, Word c) {
      return left ? (a | b << 32) << (c & 31) >> 32 : (a | b << 32) >> (c & 31);
    });
  }
  if (name == "prmt" && s.words.size() == 2) return on_integers(s, type, pick_bytes);
  if (name == "popc") return on_integers(s, type, [](Word a, Word, Word) { return std::popcount(a); });
  if (name == "clz")
    return on_integers(s, type, [=](Word a, Word, Word) { return std::countl_zero(a) - (64 - type.bits); });
  if (name == "bfe") {
    return on_integers(s, type, [=](Word a, Word start, Word length) {
      const Word shifted = is_signed ? static_cast<Signed>(a) >> (start & 63) : a >> (start & 63);
      return ValueType{type.kind, static_cast<int>(length & 0xFF)}.extend(shifted);
    });
  }
  if (name != "bfi") return nullptr;
  return [=](Warp& w) {
    w.set(s[0], [&](int i) {
      const auto operand = [&](int n) { return w.registers[s[n]][i]; };
      const Word field = ValueType{'b', static_cast<int>(operand(4) & 0xFF)}.cut(UINT64_MAX)
                         << (operand(3) & 63);
      return (operand(2) & ~field) | (operand(1) << (operand(3) & 63) & field);
    });
  };
}

}  // namespace

Operation integer_operation(const Statement& s) {
  const std::vector<ValueType> types = types_of(s);
  if (types.size() != 1 || types[0].is_float() || s.has("sat")) return nullptr;
  const ValueType type = types[0];
  const std::string& name = s.words[0];
  const bool is_signed = type.kind == 's';
  if (s.has("cc") || name == "addc" || name == "subc" || name == "madc") return with_carry(s, type);
  if (name == "setp") return s.words.size() == 3 ? comparison(s, type) : nullptr;
  if (name == "add")
    return type.is_pair ? on_integers(s, type, [](Word a, Word b, Word) { return a + b; })
                        : on_bits(s, std::plus());
  if (name == "min" || name == "max") {
    return on_integers(s, type, [=, least = name == "min"](Word a, Word b, Word) {
      return (is_signed ? static_cast<Signed>(a) < static_cast<Signed>(b) : a < b) == least ? a : b;
    });
  }
  if (type.is_pair) return nullptr;
  if (name == "sub") return on_bits(s, std::minus());
  if (name == "and") return on_bits(s, std::bit_and());
  if (name == "or") return on_bits(s, std::bit_or());
  if (name == "xor") return on_bits(s, std::bit_xor());
  if (name == "not") return on_bits(s, [](Word a, Word) { return ~a; });
  if (name == "neg") return on_bits(s, [](Word a, Word) { return 0 - a; });
  if (name == "abs")
    return on_integers(s, type, [](Word a, Word, Word) { return static_cast<Signed>(a) < 0 ? 0 - a : a; });
  if (name == "mul" || name == "mad") {
    const Word addend = name == "mad" ? UINT64_MAX : 0;
    if (s.has("hi"))
      return on_integers(s, type,
                         [=](Word a, Word b, Word c) { return high_product(type, a, b) + (c & addend); });
    return on_integers(s, type, [=](Word a, Word b, Word c) { return a * b + (c & addend); });
  }
  if (name != "div" && name != "rem") return bit_field_operation(s, type);
  return on_integers(s, type, [=, divides = name == "div"](Word a, Word b, Word) {
    require(b != 0, "an integer is divided by zero");
    const Word quotient = !is_signed        ? a / b
                          : b == UINT64_MAX ? 0 - a
                                            : static_cast<Signed>(a) / static_cast<Signed>(b);
    return divides ? quotient : a - quotient * b;
  });
}

}  // namespace tidemill::stand_in
