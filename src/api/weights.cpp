#include <algorithm>

#include "api/weight_store.h"
#include "support/error.h"
#include "tensor/coreml_blob.h"
#include "tensor/dtype.h"

namespace tidemill {
namespace {

/// MLIR's tensor types have no sign, so a program declares an unsigned weight as it does a signed one.
bool has_same_bits(DType stored, DType declared) {
  return stored == declared ||
         (is_integer(stored) && is_signed_integer(declared) && size_of(stored) == size_of(declared));
}

std::string spell(const StoredTensor& stored) {
  switch (stored.form) {
    case StoredTensor::Form::Bytes: return fmt::format("{} bytes", stored.tensor.bytes());
    case StoredTensor::Form::Blocks:
      return fmt::format("{} blocks ({})", stored.block_type, stored.tensor.type_string());
    default: return stored.tensor.type_string();
  }
}

}  // namespace

Tensor Weights::Store::Entry::as(const WeightInfo& weight) const {
  const Tensor& tensor = stored.tensor;
  const bool has_shape = tensor.shape() == weight.shape;
  if (has_shape && is_float(tensor.dtype()) && is_float(weight.dtype)) return tensor;
  const bool is_untyped = stored.form == StoredTensor::Form::Bytes;
  const std::size_t bytes = bytes_of(weight.dtype, weight.shape);
  if (is_untyped ? tensor.bytes() == bytes : has_shape && has_same_bits(tensor.dtype(), weight.dtype))
    return {weight.dtype, weight.shape, tensor.storage()};
  fail("it is {} in {}, but the program takes {}{}", spell(stored), origin, weight.type_string(),
       is_untyped ? fmt::format(", which is {} bytes", bytes) : "");
}

const Weights::Store::Entry* Weights::Store::find(const std::string& scope, const std::string& key) const {
  const auto [first, last] = entries.equal_range(key);
  for (const std::string& wanted : {scope, std::string()}) {
    const auto found =
        std::find_if(first, last, [&](const auto& item) { return item.second.scope == wanted; });
    if (found != last) return &found->second;
  }
  return nullptr;
}

Weights::Weights() : store_(std::make_unique<Store>()) {}
Weights::Weights(Weights&&) noexcept = default;
Weights& Weights::operator=(Weights&&) noexcept = default;
Weights::~Weights() = default;

void Weights::add_file(const std::filesystem::path& path, const std::string& scope) {
  store_->files.push_back(path);
  for (const std::filesystem::path& part : weight_files(path)) {
    if (part != path) store_->files.push_back(part);
    const MappedFile file(part);
    if (coreml_blob::recognize(file)) {
      if (store_->blobs) fail("{}: only one Core ML weight file can be given", part.string());
      store_->blobs = file;
      continue;
    }
    for (const StoredTensor& stored : read_stored_tensors(file)) {
      if (stored.name.empty())
        fail("{}: its tensors have no names: weights come in safetensors, irpa or GGUF files", part.string());
      store_->entries.insert({stored.name, {scope, stored, part.string()}});
    }
  }
}

void Weights::add(const std::string& key, Tensor tensor, const std::string& scope) {
  store_->entries.insert({key, {scope, {key, std::move(tensor)}, "the given weights"}});
}

bool Weights::empty() const { return store_->entries.empty() && !store_->blobs; }

const std::vector<std::filesystem::path>& Weights::files() const { return store_->files; }

}  // namespace tidemill
