// Prints the microseconds that a call from C++ takes, for a program with one small input. See calls.py.

#include <algorithm>
#include <chrono>
#include <iostream>

#include "tidemill/tidemill.h"

int main(int argc, char** argv) {
  constexpr int kRounds = 31;
  constexpr int kCalls = 10'000;
  if (argc != 2) return 2;
  const tidemill::Function function = tidemill::Model(argv[1]).function();
  const std::vector<tidemill::Tensor> inputs = function.arrange_inputs({}, tidemill::Missing::Random);
  std::vector<double> microseconds;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) function(inputs);
    const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    microseconds.push_back(taken.count() / kCalls);
  }
  std::ranges::sort(microseconds);
  std::cout << microseconds[kRounds / 2] << '\n';
}
