#include "fuzz/readers.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <ranges>

#include "cli/iree_flags.h"
#include "cli/options.h"
#include "cli/tensor_text.h"
#include "frontend/formats.h"
#include "fuzz/small_graphs.h"
#include "support/error.h"
#include "tensor/coreml_blob.h"
#include "tensor/weight_file.h"
#include "tidemill/audio.h"
#include "tidemill/image.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION ASAN_POISON_MEMORY_REGION
#endif

namespace tidemill::fuzz {
namespace {

namespace fs = std::filesystem;

fs::path saved(std::string_view contents, const fs::path& path = "file") {
  // Truncating a file would make ext4 write it to the disk.
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

/// A mapped file, the rest of whose last page ASan guards.
class GuardedFile : public MappedFile {
 public:
  explicit GuardedFile(std::string_view contents) : MappedFile(saved(contents)) {
    ASAN_POISON_MEMORY_REGION(text().end(), slack());
  }
  GuardedFile(const GuardedFile&) = delete;
  GuardedFile& operator=(const GuardedFile&) = delete;
  ~GuardedFile() { ASAN_UNPOISON_MEMORY_REGION(text().end(), slack()); }

 private:
  std::size_t slack() const { return -size() % getpagesize(); }
};

void touch(const Tensor& tensor) {
  if (tensor.size() == 0) return;
  [[maybe_unused]] const volatile double ends = tensor.get(0) + tensor.get(tensor.size() - 1);
}

void lower_all(const frontend::Program& program) {
  for (const std::string& function : program.functions()) {
    program.op_counts(function);
    evaluate_if_small(program.lower(function).graph);
  }
}

void program_text(std::string_view contents) {
  const frontend::Source source = frontend::find_program("model", contents, nullptr);
  lower_all(*(source.language == frontend::Language::Mil ? read_mil(source, "folder") : read_mlir(source)));
}

void specification(std::string_view contents) {
  if (const auto program = frontend::read_mil_specification("model", contents)) lower_all(*program);
}

/// Each file follows a line `=== NAME`.
void model_folder(std::string_view contents) {
  const fs::path folder = "folder";
  fs::create_directories(folder / "Data");
  for (const char* name :
       {"Manifest.json", "Data/model.mlmodel", "model.mil", "metadata.json", "coremldata.bin"}) {
    const std::string heading = fmt::format("\n=== {}\n", name);
    const std::size_t start = contents.find(heading);
    if (start == std::string_view::npos) {
      fs::remove(folder / name);
    } else {
      const std::string_view rest = contents.substr(start + heading.size());
      saved(rest.substr(0, rest.find("\n=== ")), folder / name);
    }
  }
  lower_all(*frontend::read_program(folder));
}

void tensor_file(std::string_view contents) {
  const GuardedFile file(contents);
  for (const StoredTensor& stored : read_stored_tensors(file)) touch(stored.tensor);
}

void shard_index(std::string_view contents) { weight_files(saved(contents)); }

void blob(std::string_view contents) {
  const GuardedFile file(contents);
  coreml_blob::recognize(file);
  touch(coreml_blob::read(file, 64, DType::F32, {16}));
}

void sound(std::string_view contents) {
  const std::optional<Audio> audio = read_wav(saved(contents));
  if (audio) touch(fit_audio(*audio, {.name = "x", .dtype = DType::I16, .shape = {{"", 2}, {"s0", 1}}}));
}

void picture(std::string_view contents) {
  const Parameter input{.name = "x", .dtype = DType::F16, .colors = Colors::Bgr};
  if (const std::optional<Tensor> image = read_image(saved(contents), input)) touch(*image);
}

/// What follows `--input=`.
void input_value(std::string_view text) {
  const std::size_t equals = std::min(text.find('='), text.size());
  const std::optional<cli::TensorType> type = cli::parse_type(text.substr(0, equals), DType::U16);
  if (!type || bytes_of(type->dtype, type->shape) > 4096) return;
  cli::format_values(cli::parse_values(text.substr(std::min(equals + 1, text.size())), *type), 20);
}

void flag_file(std::string_view contents) {
  // Other folders and standard input are out of bounds.
  for (const std::string_view part : {"/", "=-", "=\"-"}) {
    if (contents.find(part) != std::string_view::npos) return;
  }
  try {
    const auto words = cli::expand_flag_files({"--flagfile=" + saved(contents).string()});
    if (cli::names_a_module(words)) cli::translate_iree_flags(words);
  } catch (const cli::UsageError& error) {
    throw Error(error.what());
  }
}

constexpr Reader kReaders[] = {
    {"mlir", Syntax::Text, program_text},
    {"mil", Syntax::Text, program_text},
    {"mlmodel", Syntax::Protobuf, specification},
    {"folder", Syntax::Text, model_folder},
    {"safetensors", Syntax::Safetensors, tensor_file},
    {"npy", Syntax::Npy, tensor_file},
    {"irpa", Syntax::Binary, tensor_file},
    {"gguf", Syntax::Binary, tensor_file},
    {"shards", Syntax::Text, shard_index},
    {"blob", Syntax::Binary, blob},
    {"wav", Syntax::Binary, sound},
    {"image", Syntax::Binary, picture},
    {"value", Syntax::Text, input_value},
    {"flags", Syntax::Text, flag_file},
};

}  // namespace

const Reader& reader_named(std::string_view name) {
  const auto* const found = std::ranges::find(kReaders, name, &Reader::name);
  if (found == std::end(kReaders))
    fail("the readers are {}", fmt::join(kReaders | std::views::transform(&Reader::name), ", "));
  return *found;
}

}  // namespace tidemill::fuzz
