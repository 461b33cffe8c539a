#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tidemill::frontend::coreml {

/// The field of a message that only wraps something.
constexpr int kItems = 1;

/// A protobuf message, split into its fields but not copied. An absent field reads as empty or 0, and
/// malformed bytes are an Error.
class Message {
 public:
  explicit Message(std::string_view bytes, int depth = 0);

  bool has(int field) const;
  /// The largest field number.
  int last_field() const;
  std::int64_t integer(int field) const;
  std::string_view bytes(int field) const;
  std::string text(int field) const { return std::string(bytes(field)); }
  Message message(int field) const { return Message(bytes(field), depth_ + 1); }

  std::vector<std::string> texts(int field) const;
  std::vector<Message> messages(int field) const;
  /// Packed or not.
  std::vector<std::int64_t> integers(int field) const;
  /// The bytes of all of a field's floats or doubles, packed or not.
  std::string fixed(int field) const;

 private:
  struct Field {
    int number;
    /// A varint has no bytes.
    std::optional<std::int64_t> varint;
    std::string_view bytes;
  };
  const Field* find(int field) const;

  std::vector<Field> fields_;
  int depth_;
};

}  // namespace tidemill::frontend::coreml
