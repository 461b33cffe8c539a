// Stands in for libFuzzer in an ordinary build. `fuzz_readers SEEDS TRIALS` tries that many changed seeds,
// the same ones each time. The input that it dies of is left in the file `trial`.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "fuzz/entry_points.h"

namespace {

using Bytes = std::vector<std::uint8_t>;

unsigned next_random() {
  static std::mt19937 random;  // NOLINT(bugprone-random-generator-seed)
  return random();
}

std::vector<Bytes> read_seeds(const std::filesystem::path& folder) {
  std::vector<Bytes> seeds;
  for (const auto& path : std::set<std::filesystem::path>(std::filesystem::directory_iterator(folder), {})) {
    std::ifstream file(path, std::ios::binary);
    seeds.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  return seeds;
}

}  // namespace

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t) {
  if (size == 0 || next_random() % 8 == 0) return next_random() % (size + 1);
  data[next_random() % size] = next_random();
  return size;
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): an exception is a finding.
  if (argc != 3) return 2;
  const std::vector<Bytes> seeds = read_seeds(argv[1]);
  for (int trial = std::stoi(argv[2]); trial > 0; --trial) {
    Bytes input = seeds.at(trial % seeds.size());
    for (unsigned changes = 1 + (next_random() % 3); changes > 0; --changes) {
      const Bytes& donor = seeds[next_random() % seeds.size()];
      const std::size_t size = input.size();
      input.resize((2 * size) + 64);
      input.resize(next_random() % 2 == 0
                       ? LLVMFuzzerCustomMutator(input.data(), size, input.size(), next_random())
                       : LLVMFuzzerCustomCrossOver(input.data(), size, donor.data(), donor.size(),
                                                   input.data(), input.size(), next_random()));
    }
    std::filesystem::remove("trial");
    std::ofstream("trial", std::ios::binary)
        .write(reinterpret_cast<const char*>(input.data()), std::ssize(input));
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
}
