#include "runtime/cuda/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <sstream>

#include "support/error.h"

namespace tidemill::runtime::cuda {
namespace {

namespace fs = std::filesystem;

/// Relative ones are left out, since they would run code from the working folder.
std::vector<fs::path> folders_in(const char* variable) {
  const char* text = std::getenv(variable);
  std::istringstream list(text ? text : "");
  std::vector<fs::path> folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (folder.starts_with('/')) folders.emplace_back(folder);
  }
  return folders;
}

std::vector<fs::path> usual_folders() {
  std::vector<fs::path> folders;
  // In a wheel, this library lies a little below site-packages.
  if (Dl_info self; dladdr(reinterpret_cast<void*>(&usual_folders), &self) != 0) {
    for (fs::path above = self.dli_fname; above.is_absolute() && above.has_relative_path();
         above = above.parent_path()) {
      if (above.filename() != "site-packages" && above.filename() != "dist-packages") continue;
      for (const char* folder :
           {"nvidia/cu13/lib", "nvidia/cublas/lib", "nvidia/cudnn/lib", "nvidia/cu13/nvvm/libdevice",
            "nvidia/cuda_nvcc/nvvm/libdevice", "triton/backends/nvidia/lib"})
        folders.push_back(above / folder);
    }
  }
  std::vector<fs::path> toolkits;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"})
    std::ranges::move(folders_in(variable), std::back_inserter(toolkits));
  toolkits.insert(toolkits.end(), {"/usr/local/cuda", "/usr/lib/cuda"});
  for (const fs::path& toolkit : toolkits) {
    for (const char* folder : {"lib64", "lib", "nvvm/libdevice"}) folders.push_back(toolkit / folder);
  }
  return folders;
}

std::optional<fs::path> find_in(const std::vector<fs::path>& folders, const std::string& name) {
  for (const fs::path& folder : folders) {
    if (std::error_code ignored; fs::exists(folder / name, ignored)) return folder / name;
  }
  return std::nullopt;
}

}  // namespace

std::optional<fs::path> find_cuda_file(const std::string& name) {
  const std::optional<fs::path> chosen = find_in(folders_in("TIDEMILL_CUDA_PATH"), name);
  return chosen ? chosen : find_in(usual_folders(), name);
}

void* open_cuda_library(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    // The bare name finds a copy that PyTorch has already loaded.
    for (const std::optional<fs::path>& path :
         {find_in(folders_in("TIDEMILL_CUDA_PATH"), name), std::optional<fs::path>(name),
          find_in(usual_folders(), name)}) {
      if (void* handle = path ? dlopen(path->c_str(), RTLD_LAZY | RTLD_LOCAL) : nullptr) return handle;
    }
  }
  return nullptr;
}

void* SharedLibrary::find(const char* name) const {
  void* address = dlsym(handle_, name);
  if (!address) fail("CUDA: the installed version is too old to have {}", name);
  return address;
}

void SharedLibrary::report(const char* function, int code) const {
  const char* text = nullptr;
  if (std::string_view(describer_) == "cuGetErrorString") {
    reinterpret_cast<int (*)(int, const char**)>(find(describer_))(code, &text);
  } else {
    text = reinterpret_cast<const char* (*)(int)>(find(describer_))(code);
  }
  fail("CUDA: {} failed: {} (code {})", function, text ? text : "unknown error", code);
}

}  // namespace tidemill::runtime::cuda
