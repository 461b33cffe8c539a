// Agreement with NumPy's own files is tested in tests/cli.

#include <algorithm>
#include <array>

#include "helpers.h"
#include "tensor/bytes.h"
#include "tensor/coreml_blob.h"
#include "tensor/dtype.h"
#include "tidemill/tensor_file.h"

namespace tidemill::test {
namespace {

using testing::ElementsAre;

std::string safetensors_of(const std::string& header, std::size_t data_bytes) {
  return std::string(field_bytes(std::uint64_t{header.size()})) + header + std::string(data_bytes, '\0');
}

std::string npy_of(const std::string& header, char version = 1) {
  return std::string("\x93NUMPY") + version + '\0' +
         std::string(field_bytes(static_cast<std::uint16_t>(header.size()))) + header;
}

std::vector<NamedTensor> one_of_each_type() {
  std::vector<NamedTensor> tensors{{"empty", Tensor(DType::F32, {2, 0})},
                                   {"\"scalar\"\n", tensor_of(DType::I8, {}, {-5})}};
  for (int i = 0; i <= static_cast<int>(DType::C128); ++i) {
    const auto dtype = static_cast<DType>(i);
    tensors.push_back({std::string(name_of(dtype)), tensor_of(dtype, {1, 3}, {1, 0, 6})});
  }
  return tensors;
}

void expect_same(const Tensor& a, const Tensor& b) {
  EXPECT_EQ(a.type_string(), b.type_string());
  EXPECT_EQ(element_bytes(a), element_bytes(b));
}

class TensorFile : public testing::Test {
 protected:
  auto reading(const std::string& contents) const {
    return [path = scratch.write("file", contents)] { read_tensors(path); };
  }

  const Scratch scratch;
};

TEST_F(TensorFile, SafetensorsKeepsEveryTypeAligned) {
  const std::vector<NamedTensor> written = one_of_each_type();
  write_tensors(scratch.path("file"), written);
  const std::vector<NamedTensor> read = read_tensors(scratch.path("file"));
  ASSERT_EQ(read.size(), written.size());
  for (const auto& [name, tensor] : written) {
    const auto found = std::ranges::find(read, name, &NamedTensor::name);
    ASSERT_NE(found, read.end());
    expect_same(found->tensor, tensor);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(found->tensor.data()) % size_of(tensor.dtype()), 0);
  }
}

TEST_F(TensorFile, NpyKeepsEveryTypeThatItCanName) {
  std::vector<NamedTensor> written = one_of_each_type();
  std::erase_if(written, [](const NamedTensor& x) { return is_fp8(x.tensor.dtype()); });
  write_tensors(scratch.path("file"), written, FileFormat::Npy);
  const std::vector<NamedTensor> read = read_tensors(scratch.path("file"));
  ASSERT_EQ(read.size(), written.size());
  for (std::size_t i = 0; i < read.size(); ++i) expect_same(read[i].tensor, written[i].tensor);
}

TEST_F(TensorFile, RawBytesAreReadFromAnOffset) {
  write_tensors(scratch.path("file"), {{{"", tensor_of(DType::I16, {3}, {1, 2, 3})}}}, FileFormat::Raw);
  EXPECT_THAT(values_of(read_raw_tensor(scratch.path("file"), DType::I16, {2}, 2)), ElementsAre(2, 3));
  EXPECT_THAT([&] { read_raw_tensor(scratch.path("file"), DType::I16, {3}, 2); }, FailsWith("truncated"));
}

TEST_F(TensorFile, EveryTruncationIsNoticed) {
  for (const FileFormat format : {FileFormat::Safetensors, FileFormat::Npy}) {
    write_tensors(scratch.path("whole"), {{{"x", Tensor(DType::F32, {3})}}}, format);
    const std::string whole = scratch.read("whole");
    for (std::size_t size = 0; size < whole.size(); ++size) {
      EXPECT_THAT(reading(whole.substr(0, size)), FailsWith("file: ", "truncated")) << size;
    }
  }
}

TEST_F(TensorFile, AnyDamagedByteGivesTensorsOrAnError) {
  for (const FileFormat format : {FileFormat::Safetensors, FileFormat::Npy}) {
    write_tensors(scratch.path("whole"), {{{"x", Tensor(DType::F32, {3, 2})}}}, format);
    const std::string whole = scratch.read("whole");
    for (std::size_t at = 0; at < whole.size(); ++at) {
      for (const char byte : {'\xFF', '9', '-', '"', ' '}) {
        try {
          for (const auto& entry :
               read_tensors(scratch.write("file", std::string(whole).replace(at, 1, 1, byte)))) {
            EXPECT_LE(entry.tensor.clone().bytes(), whole.size());
          }
        } catch (const Error& error) {
          EXPECT_THAT(error.what(), testing::HasSubstr("file: "));
        }
      }
    }
  }
}

TEST_F(TensorFile, LyingSafetensorsHeadersAreRefused) {
  const auto entry = [&](const std::string& fields) {
    return reading(safetensors_of("{\"w\":" + fields + "}", 8));
  };
  EXPECT_THAT(entry("{"), FailsWith("not valid JSON"));
  EXPECT_THAT(entry("3"), FailsWith("tensor w", "no dtype"));
  EXPECT_THAT(entry(R"({"dtype":"F4","shape":[2],"data_offsets":[0,8]})"), FailsWith("tensor w", "F4"));
  EXPECT_THAT(entry(R"({"dtype":"F32","shape":[3],"data_offsets":[0,8]})"), FailsWith("12 bytes", "span 8"));
  EXPECT_THAT(entry(R"({"dtype":"F32","shape":[-2],"data_offsets":[0,8]})"), FailsWith("shape"));
  EXPECT_THAT(entry(R"({"dtype":"F32","shape":[2],"data_offsets":[8,0]})"), FailsWith("span -8"));
  EXPECT_THAT(entry(R"({"dtype":"F32","shape":[2],"data_offsets":[8]})"), FailsWith("not a pair"));
  EXPECT_THAT(entry(R"({"dtype":"F32","shape":[2],"data_offsets":[4,12]})"),
              FailsWith("truncated", "tensor w"));
  EXPECT_THAT(entry(R"({"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]})"),
              FailsWith("too large"));
  EXPECT_THAT(
      entry(
          R"({"dtype":"F32","shape":[2],"data_offsets":[0,8]},"v":{"dtype":"I8","shape":[],"data_offsets":[7,8]})"),
      FailsWith("w and v overlap"));
  EXPECT_THAT(entry(std::string(100000, '[') + std::string(100000, ']')), FailsWith("no dtype"));
}

TEST_F(TensorFile, LyingNpyHeadersAreRefused) {
  const auto array = [&](const std::string& descr, const std::string& shape) {
    return reading(npy_of("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}"));
  };
  EXPECT_THAT(array("'|O'", "(0,)"), FailsWith("type O"));
  EXPECT_THAT(array("[('a', '<f4')]", "(0,)"), FailsWith("records"));
  EXPECT_THAT(array("'|V1'", "(0,)"), FailsWith("use safetensors"));
  EXPECT_THAT(array("'<f4'", "(-1,)"), FailsWith("negative"));
  EXPECT_THAT(array("'<f4'", "(2, x)"), FailsWith("shape"));
  EXPECT_THAT(reading(npy_of("{}")), FailsWith("no descr"));
  EXPECT_THAT(reading(npy_of("{}", 4)), FailsWith("version 4"));
  EXPECT_THAT(reading("<html><body>Not found</body></html>"), FailsWith("is an HTML page"));
}

TEST_F(TensorFile, CoreMlBlobsAreCheckedAgainstTheProgram) {
  std::string contents(128, '\0');
  contents.replace(0, 8, field_bytes(std::array<std::uint32_t, 2>{1, 2}));
  contents.replace(64, 24, field_bytes(std::array<std::uint32_t, 6>{0xDEADBEEF, 1, 4, 0, 128, 0}));
  contents += element_bytes(tensor_of(DType::F16, {2}, {1.5, -2}));
  const MappedFile file(scratch.write("weight.bin", contents));
  EXPECT_TRUE(coreml_blob::recognize(file));
  EXPECT_THAT(values_of(coreml_blob::read(file, 64, DType::F16, {1, 2})), ElementsAre(1.5, -2));
  EXPECT_THAT([&] { coreml_blob::read(file, 64, DType::F16, {3}); }, FailsWith("4 bytes of f16", "6 bytes"));
  EXPECT_THAT([&] { coreml_blob::read(file, 64, DType::F32, {1}); }, FailsWith("of f16", "of f32"));
  EXPECT_THAT([&] { coreml_blob::read(file, 0, DType::F16, {2}); }, FailsWith("no blob at offset 0"));
  EXPECT_THAT([&] { coreml_blob::read(file, UINT64_MAX, DType::F16, {2}); }, FailsWith("truncated"));
  const MappedFile cut(scratch.write("cut.bin", contents.substr(0, 131)));
  EXPECT_THAT([&] { coreml_blob::read(cut, 64, DType::F16, {2}); }, FailsWith("cut.bin", "truncated"));
}

}  // namespace
}  // namespace tidemill::test
