#include "frontend/coreml/weight_files.h"

#include "support/error.h"

namespace tidemill::frontend::coreml {

namespace fs = std::filesystem;

bool lies_inside(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_normal().lexically_relative((folder / ".").lexically_normal());
  return !relative.empty() && *relative.begin() != ".." && path.native().find('\0') == std::string::npos;
}

fs::path weight_file(const Model& model, const Function& function, std::string_view name) {
  constexpr std::string_view kFolder = "@model_path/";
  const fs::path relative =
      fs::path(name.substr(name.starts_with(kFolder) ? kFolder.size() : 0)).lexically_normal();
  fs::path file = function.folder / relative;
  std::error_code ignored;
  const fs::path target = fs::canonical(file, ignored);
  // A download cache may link each file of a model to one store, the program's among them.
  const bool stays = target.empty() || lies_inside(target, fs::canonical(model.root / ".", ignored)) ||
                     target.parent_path() == fs::canonical(model.file, ignored).parent_path();
  if (relative.is_absolute() || !lies_inside(file, model.root) || !stays)
    fail("the weight file `{}` lies outside the model's folder", name);
  return file;
}

}  // namespace tidemill::frontend::coreml
