cmake_minimum_required(VERSION 3.22)
project(tidemill VERSION 0.1.0 LANGUAGES C CXX)

option(TIDEMILL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Contraction would make host arithmetic differ between processors.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/dependencies.cmake)

# A layer is a folder of src/. It may include only the layers that it links.
function(tidemill_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  add_library(tidemill_${name} STATIC ${sources})
  target_include_directories(tidemill_${name} PUBLIC include src)
  target_link_libraries(tidemill_${name} PUBLIC ${ARGN})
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
tidemill_layer(api tidemill_frontend tidemill_runtime)
set_property(SOURCE src/api/version.cpp PROPERTY COMPILE_DEFINITIONS TIDEMILL_VERSION="${PROJECT_VERSION}")

# What users link. It hides src/, so the command line cannot reach past the public interface either.
add_library(tidemill_public INTERFACE)
add_library(tidemill::tidemill ALIAS tidemill_public)
target_include_directories(tidemill_public INTERFACE include)
target_compile_features(tidemill_public INTERFACE cxx_std_20)
target_link_libraries(tidemill_public INTERFACE $<LINK_ONLY:tidemill_api>)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(tidemill ${cli_sources})
target_link_libraries(tidemill PRIVATE tidemill::tidemill CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

add_executable(classify_digits examples/digits/classify.cpp)
target_link_libraries(classify_digits PRIVATE tidemill::tidemill)

if(TIDEMILL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

add_executable(machine_limits bench/limits.cpp)
target_link_libraries(machine_limits PRIVATE tidemill_runtime)
