#include "fuzz/mutations.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

namespace tidemill::fuzz {
namespace {

using Random = std::minstd_rand;
using Pieces = std::vector<std::string_view>;

const auto& any_of(const auto& items, Random& random) { return items[random() % std::size(items)]; }

std::int64_t awkward_integer(Random& random) {
  if (random() % 3 != 0) return static_cast<std::int64_t>(random() % 12) - 3;
  constexpr std::array kBits{6, 8, 16, 24, 31, 32, 40, 62, 63};
  const std::uint64_t size = (std::uint64_t{1} << any_of(kBits, random)) - (random() % 2);
  return static_cast<std::int64_t>(random() % 4 == 0 ? -size : size);
}

/// `piece` is a part of `whole`.
std::string replaced(std::string_view whole, std::string_view piece, std::string_view other) {
  return std::string(whole).replace(piece.data() - whole.data(), piece.size(), other);
}

std::string replaced_everywhere(std::string_view whole, const Pieces& pieces, std::string_view piece,
                                std::string_view other) {
  std::string result;
  const char* done = whole.data();
  for (const std::string_view each : pieces) {
    if (each != piece || each.data() < done) continue;
    result.append(done, each.begin()).append(other);
    done = each.end();
  }
  return result.append(done, whole.end());
}

enum class Piece : std::uint8_t { Number, Value, DottedName, Word, Group, Item, Line, Count };

bool is_in_word(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '%' || c == '-';
}

Pieces words_of(std::string_view text, Piece wanted) {
  Pieces pieces;
  for (const char* next = text.begin(); (next = std::find_if(next, text.end(), is_in_word)) != text.end();) {
    const bool is_number = *next == '-' || std::isdigit(static_cast<unsigned char>(*next)) != 0;
    // The sizes of `2x3xf32` are numbers too.
    const auto continues = [&](char c) { return is_in_word(c) && (!is_number || c != 'x'); };
    const std::string_view word(next, std::find_if_not(next, text.end(), continues));
    next = word.end() + (word.end() != text.end() && *word.end() == 'x' ? 1 : 0);
    const Piece kind = is_number                                  ? Piece::Number
                       : word[0] == '%'                           ? Piece::Value
                       : word.find('.') != std::string_view::npos ? Piece::DottedName
                                                                  : Piece::Word;
    if (kind == wanted && word != "-") pieces.push_back(word);
  }
  return pieces;
}

/// What brackets enclose, with them, or else the items that commas separate there.
Pieces bracketed(std::string_view text, Piece wanted) {
  Pieces pieces;
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool opens = c == '(' || c == '[' || c == '<' || c == '{';
    const bool closes = c == ')' || c == ']' || c == '}' || (c == '>' && i > 0 && text[i - 1] != '-');
    const bool separates = c == ',' && wanted == Piece::Item && !starts.empty();
    if ((closes || separates) && !starts.empty()) {
      const std::string_view group = text.substr(starts.back(), i + 1 - starts.back());
      pieces.push_back(wanted == Piece::Group ? group : group.substr(1, group.size() - 2));
      starts.pop_back();
    }
    if (opens || separates) starts.push_back(i);
  }
  return pieces;
}

Pieces pieces_of(std::string_view text, Piece kind) {
  if (kind == Piece::Group || kind == Piece::Item) return bracketed(text, kind);
  if (kind != Piece::Line) return words_of(text, kind);
  Pieces lines;
  for (; !text.empty(); text.remove_prefix(lines.back().size()))
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
  return lines;
}

std::string awkward_number(Random& random) {
  constexpr std::array kOthers{
      "?", "?", "0.0", "-0.5", "1.0e308", "1.0e-320", "0x7FF8000000000000", "0x7FF0000000000000"};
  return random() % 5 == 0 ? any_of(kOthers, random) : std::to_string(awkward_integer(random));
}

std::string mutated_text(std::string_view text, std::string_view donor, Random& random) {
  const auto kind = random() % 4 == 0 ? Piece::Number : Piece(random() % static_cast<int>(Piece::Count));
  const Pieces pieces = pieces_of(text, kind);
  const Pieces offered = pieces_of(donor, kind);
  if (pieces.empty() || offered.empty()) return std::string(text);
  const std::string_view piece = any_of(pieces, random);
  std::string other(any_of(offered, random));
  if (kind == Piece::Number) other = awkward_number(random);
  if (kind == Piece::Line && random() % 2 == 0) other = random() % 2 == 0 ? "" : other.append(piece);
  if (kind == Piece::Item && random() % 2 == 0) {
    const bool has_next = piece.end() != text.end() && *piece.end() == ',';
    if (has_next && random() % 2 == 0) return replaced(text, {piece.data(), piece.size() + 1}, "");
    other = random() % 4 == 0 ? "" : std::string(piece).append(",").append(piece);
  }
  return random() % 3 == 0 ? replaced_everywhere(text, pieces, piece, other) : replaced(text, piece, other);
}

/// Changes a text that follows its length.
template <class Length>
std::string mutated_header(std::string_view file, std::size_t offset, std::string_view donor,
                           Random& random) {
  Length length = 0;
  const std::size_t start = offset + sizeof length;
  if (file.size() < start) return std::string(file);
  std::memcpy(&length, file.data() + offset, sizeof length);
  const std::string_view header = file.substr(start, length);
  const std::string changed = mutated_text(header, donor, random);
  length = static_cast<Length>(changed.size());
  std::string result = replaced(file, header, changed);
  std::memcpy(result.data() + offset, &length, sizeof length);
  return result;
}

std::string mutated_field(std::string_view file, Random& random) {
  std::string result(file);
  const std::int64_t value = awkward_integer(random);
  const std::size_t size = random() % 2 == 0 ? 4 : 8;
  if (file.size() >= size) std::memcpy(result.data() + (random() % (file.size() - size + 1)), &value, size);
  return result;
}

/// A protobuf field, however deep.
struct Field {
  /// With its tag and its length.
  std::string_view whole;
  std::string_view payload;
  std::uint32_t number;
  bool is_varint;
  int parent;
  /// The numbers of the last few fields on the way to it, which stand for its type.
  std::uint32_t path;
};

void add_fields(std::string_view message, int parent, int depth, std::vector<Field>& fields) {
  const std::size_t first = fields.size();
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
      Field field{.number = reader.tag(),
                  .is_varint = reader.wire_type() == protozero::pbf_wire_type::varint,
                  .parent = parent};
      field.path = ((parent < 0 ? 0 : fields[parent].path << 8) ^ field.number) & 0xFFFFFF;
      if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        field.payload = {view.data(), view.size()};
      } else {
        reader.skip();
      }
      field.whole = {start, reader.data().data()};
      fields.push_back(field);
      if (depth < 40) add_fields(field.payload, static_cast<int>(fields.size()) - 1, depth + 1, fields);
    }
  } catch (const protozero::exception&) {
    fields.resize(first);
  }
}

std::string with_length(std::uint32_t number, std::string_view payload) {
  std::string field;
  protozero::pbf_writer(field).add_bytes(number, payload.data(), payload.size());
  return field;
}

std::string other_field(const Field& field, std::string_view donor, Random& random) {
  std::string other;
  const auto choice = random() % 8;
  if (choice == 0) return other;
  if (choice == 1) return other.append(field.whole).append(field.whole);
  if (field.is_varint && choice < 7) {
    protozero::pbf_writer(other).add_int64(field.number, awkward_integer(random));
    return other;
  }
  if (choice < 4 && field.payload.size() < 24) {
    // As packed integers, or as the bytes of some.
    if (choice == 2) return with_length(field.number, mutated_field(field.payload, random));
    for (auto count = 1 + (random() % 4); count > 0; --count)
      protozero::add_varint_to_buffer(&other, static_cast<std::uint64_t>(awkward_integer(random)));
    return with_length(field.number, other);
  }
  std::vector<Field> offered;
  add_fields(donor, -1, 0, offered);
  std::erase_if(offered, [&](const Field& each) { return each.path != field.path; });
  if (!offered.empty()) other = any_of(offered, random).whole;
  return choice == 7 ? other.append(field.whole) : other;
}

std::string mutated_message(std::string_view message, std::string_view donor, Random& random) {
  std::vector<Field> fields;
  add_fields(message, -1, 0, fields);
  if (fields.empty()) return std::string(message);
  const Field* field = &any_of(fields, random);
  std::string other = other_field(*field, donor, random);
  for (; field->parent >= 0; field = &fields[field->parent])
    other = with_length(fields[field->parent].number,
                        replaced(fields[field->parent].payload, field->whole, other));
  return replaced(message, field->whole, other);
}

}  // namespace

std::string mutated(Syntax syntax, std::string_view contents, std::string_view donor, Random& random) {
  switch (syntax) {
    case Syntax::Text: return mutated_text(contents, donor, random);
    case Syntax::Protobuf: return mutated_message(contents, donor, random);
    case Syntax::Safetensors: return mutated_header<std::uint64_t>(contents, 0, donor, random);
    case Syntax::Npy: return mutated_header<std::uint16_t>(contents, 8, donor, random);
    case Syntax::Binary: break;
  }
  return mutated_field(contents, random);
}

}  // namespace tidemill::fuzz
