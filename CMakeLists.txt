cmake_minimum_required(VERSION 3.22)
include(cmake/toolchain.cmake)
project(tidemill VERSION 0.1.0 LANGUAGES CXX)

option(TIDEMILL_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TIDEMILL_PYTHON "Build the Python module, for a Python_EXECUTABLE that has nanobind" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Contraction would make host arithmetic differ between processors. Programs take -fPIC too, so that they can
# share the library's precompiled headers.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fPIC)
add_link_options($<$<CXX_COMPILER_ID:Clang>:-fuse-ld=lld>)

include(GNUInstallDirs)
include(cmake/sanitizers.cmake)
include(cmake/dependencies.cmake)
include(cmake/compile_time.cmake)
tidemill_precompile(tidemill_headers)

# What users link. It hides src/, so the command line and the Python module use only the public interface too.
add_library(tidemill_shared SHARED)
add_library(tidemill::tidemill ALIAS tidemill_shared)
set_target_properties(tidemill_shared PROPERTIES OUTPUT_NAME tidemill EXPORT_NAME tidemill
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(tidemill_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tidemill_shared INTERFACE cxx_std_20)
target_link_options(tidemill_shared PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                    $<$<NOT:$<BOOL:${TIDEMILL_SANITIZE}>>:LINKER:--no-undefined> LINKER:--as-needed)

# A layer is a folder of src/. It may include only the layers that it links.
function(tidemill_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  add_library(tidemill_${name} STATIC ${sources})
  target_include_directories(tidemill_${name} PUBLIC include src)
  target_link_libraries(tidemill_${name} PUBLIC ${ARGN})
  tidemill_compile_quickly(tidemill_${name} tidemill_headers)
  target_sources(tidemill_shared PRIVATE $<TARGET_OBJECTS:tidemill_${name}>)
  target_link_libraries(tidemill_shared PRIVATE tidemill_${name})
endfunction()

tidemill_layer(support fmt::fmt TBB::tbb Threads::Threads)
tidemill_layer(tensor tidemill_support nlohmann_json::nlohmann_json PkgConfig::sndfile PkgConfig::stb)
tidemill_layer(ir tidemill_tensor)
tidemill_layer(reference tidemill_ir)
tidemill_layer(ops tidemill_ir)
tidemill_layer(frontend tidemill_ops)
tidemill_layer(passes tidemill_ir)
tidemill_layer(schedule tidemill_ir)
tidemill_layer(codegen tidemill_schedule tidemill_llvm)
tidemill_layer(runtime tidemill_codegen tidemill_passes)
tidemill_layer(api tidemill_frontend tidemill_reference tidemill_runtime dlpack::dlpack)
set_property(SOURCE src/api/version.cpp PROPERTY COMPILE_DEFINITIONS TIDEMILL_VERSION="${PROJECT_VERSION}")

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(tidemill ${cli_sources})
target_link_libraries(tidemill PRIVATE tidemill::tidemill CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
tidemill_compile_quickly(tidemill tidemill_headers)

include(cmake/install.cmake)

if(TIDEMILL_PYTHON)
  add_subdirectory(python)
endif()

if(TIDEMILL_TESTS)
  add_executable(classify_digits examples/digits/classify.cpp)
  target_link_libraries(classify_digits PRIVATE tidemill::tidemill)

  add_executable(call_overhead bench/call_overhead.cpp)
  target_link_libraries(call_overhead PRIVATE tidemill::tidemill)

  add_executable(machine_limits bench/limits.cpp)
  target_link_libraries(machine_limits PRIVATE tidemill_runtime)

  enable_testing()
  add_subdirectory(tests)
endif()
