# Most of a small file's compile time goes into other libraries' headers, so those are parsed once.

set(common_headers
    <algorithm> <array> <bit> <cmath> <cstdint> <deque> <filesystem> <functional> <limits> <map> <memory> <mutex>
    <numeric> <optional> <ranges> <set> <span> <string> <string_view> <unordered_map> <utility> <variant> <vector>
    <fmt/format.h> <fmt/ranges.h>)

# For ccache, which is defeated by time stamps and by the absolute path that CMake would add.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
endif()

# Makes a target for others to take their precompiled headers from.
function(tidemill_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 the "" "" "HEADERS;LIBRARIES")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE fmt::fmt ${the_LIBRARIES})
  target_precompile_headers(${name} PRIVATE ${common_headers} ${the_HEADERS})
  # The result holds its own path. With pch_external_checksum, ccache reads this instead, and serves all checkouts.
  file(CONFIGURE OUTPUT CMakeFiles/${name}.dir/cmake_pch.hxx.pch.sum CONTENT "${common_headers};${the_HEADERS}")
endfunction()

# Uses those headers. With CMAKE_UNITY_BUILD, each folder also becomes one translation unit, which suits clean
# builds and clang-tidy. So the names that are local to a file must be unique within its folder.
function(tidemill_compile_quickly target headers)
  target_precompile_headers(${target} REUSE_FROM ${headers})
  set_property(TARGET ${target} PROPERTY UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
    cmake_path(GET relative PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()
