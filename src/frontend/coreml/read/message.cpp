#include "frontend/coreml/read/message.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

/// As in protobuf's own parser.
constexpr int kMaxDepth = 100;

[[noreturn]] void refuse_damaged() { fail("the protobuf data is damaged or cut short"); }

}  // namespace

Message::Message(std::string_view bytes, int depth) : depth_(depth) {
  if (depth > kMaxDepth) fail("the protobuf data is nested more than {} deep", kMaxDepth);
  try {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      Field& field = fields_.emplace_back(Field{.number = static_cast<int>(reader.tag())});
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        field.varint = reader.get_int64();
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        field.bytes = {view.data(), view.size()};
      } else {
        const char* const start = reader.data().data();
        reader.skip();
        field.bytes = {start, reader.data().data()};
      }
    }
  } catch (const protozero::exception&) {
    refuse_damaged();
  }
}

const Message::Field* Message::find(int field) const {
  const auto found = std::ranges::find(fields_.rbegin(), fields_.rend(), field, &Field::number);
  return found == fields_.rend() ? nullptr : &*found;
}

bool Message::has(int field) const { return find(field) != nullptr; }

int Message::last_field() const {
  return fields_.empty() ? 0 : std::ranges::max(fields_, {}, &Field::number).number;
}

std::int64_t Message::integer(int field) const { return has(field) ? find(field)->varint.value_or(0) : 0; }

std::string_view Message::bytes(int field) const { return has(field) ? find(field)->bytes : ""; }

std::vector<std::string> Message::texts(int field) const {
  std::vector<std::string> all;
  for (const Field& each : fields_) {
    if (each.number == field) all.emplace_back(each.bytes);
  }
  return all;
}

std::vector<Message> Message::messages(int field) const {
  std::vector<Message> all;
  for (const Field& each : fields_) {
    if (each.number == field) all.emplace_back(each.bytes, depth_ + 1);
  }
  return all;
}

std::vector<std::int64_t> Message::integers(int field) const {
  std::vector<std::int64_t> all;
  try {
    for (const auto& [number, varint, packed] : fields_) {
      if (number != field) continue;
      if (varint) all.push_back(*varint);
      const char* const end = packed.data() + packed.size();
      for (const char* next = packed.data(); next != end;)
        all.push_back(static_cast<std::int64_t>(protozero::decode_varint(&next, end)));
    }
  } catch (const protozero::exception&) {
    refuse_damaged();
  }
  return all;
}

std::string Message::fixed(int field) const {
  std::string all;
  for (const Field& each : fields_) {
    if (each.number == field) all += each.bytes;
  }
  return all;
}

}  // namespace tidemill::frontend::coreml
