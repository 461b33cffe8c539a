// Reads handwritten digits through the C++ interface. Its argument is the folder that this file is in.

#include <algorithm>
#include <exception>
#include <filesystem>
#include <iostream>
#include <span>

#include "tidemill/tidemill.h"

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : "examples/digits";

  tidemill::Weights weights;
  weights.add_file(folder / "weights.safetensors");
  tidemill::Function classify = tidemill::Model(folder / "model.mlir").function();
  classify.bind(weights);

  const auto images = tidemill::read_tensors(folder / "images.safetensors");
  const tidemill::Tensor probabilities = classify(classify.arrange_inputs(images)).front();

  std::cout << "the digits are";
  for (std::int64_t image = 0; image < probabilities.shape()[0]; ++image) {
    const std::span row(probabilities.data<float>() + (image * 10), 10);
    std::cout << ' ' << std::ranges::max_element(row) - row.begin();
  }
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
