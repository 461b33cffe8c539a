#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tidemill::runtime::cuda {

/// Looks in TIDEMILL_CUDA_PATH, then where the toolkit and NVIDIA's Python packages put their files.
std::optional<std::filesystem::path> find_cuda_file(const std::string& name);

/// The first of the libraries that loads, or null. It is never unloaded.
void* open_cuda_library(const std::vector<std::string>& names);

/// One of NVIDIA's libraries, whose functions return 0 or else the code of an error.
class SharedLibrary {
 public:
  /// `describer` names the function that gives a code's text.
  SharedLibrary(void* handle, const char* describer) : handle_(handle), describer_(describer) {}

  /// Throws an Error if there is none.
  void* find(const char* name) const;
  [[noreturn]] void report(const char* function, int code) const;

 private:
  void* handle_;
  const char* describer_;
};

template <class... Arguments>
class Entry {
 public:
  Entry(const SharedLibrary& library, const char* name)
      : library_(library),
        name_(name),
        function_(reinterpret_cast<int (*)(Arguments...)>(library.find(name))) {}

  int attempt(Arguments... arguments) const { return function_(arguments...); }
  /// Throws an Error if it fails.
  void operator()(Arguments... arguments) const {
    if (const int code = attempt(arguments...)) library_.report(name_, code);
  }

 private:
  SharedLibrary library_;
  const char* name_;
  int (*function_)(Arguments...);
};

}  // namespace tidemill::runtime::cuda
