#include <sys/resource.h>

#include <cstdio>
#include <exception>
#include <new>

#include "options.h"
#include "terminal.h"

namespace tidemill::cli {
namespace {

Status dispatch(int argc, const char* const* argv) {
  try {
    const std::variant<Options, Status> parsed = parse_options(argc, argv);
    const auto* options = std::get_if<Options>(&parsed);
    const Status status = options != nullptr ? options->command(*options) : std::get<Status>(parsed);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw Error("cannot write to standard output");
    return status;
  } catch (const UsageError& error) {
    write_line(stderr, error.what());
    return Status::WrongUsage;
  } catch (const std::bad_alloc&) {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    write_line(stderr, fmt::format("out of memory, after taking {} MB", usage.ru_maxrss * 1024 / 1'000'000));
  } catch (const std::exception& error) {
    write_line(stderr, error.what());
  }
  return Status::Problem;
}

}  // namespace
}  // namespace tidemill::cli

int main(int argc, char** argv) { return static_cast<int>(tidemill::cli::dispatch(argc, argv)); }
