find_package(GTest REQUIRED)

add_subdirectory(fuzz)

# The time goes into compiling the tests, and what they run is optimised elsewhere.
add_compile_options(-O0)
tidemill_precompile(test_headers HEADERS <fstream> <random> <thread> <gmock/gmock.h> LIBRARIES GTest::gmock)

# One test program for each folder.
function(tidemill_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE .)
  target_link_libraries(${name}_test PRIVATE ${ARGN} fmt::fmt GTest::gmock GTest::gtest_main)
  tidemill_compile_quickly(${name}_test test_headers)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

tidemill_test(support tidemill_support)
tidemill_test(tensor tidemill_tensor)
tidemill_test(ir tidemill_reference)
tidemill_test(reference tidemill_reference)
tidemill_test(mlir tidemill_frontend tidemill_reference)
tidemill_test(operands tidemill_frontend fuzz_graphs)
tidemill_test(coreml tidemill_frontend tidemill_reference)
tidemill_test(passes tidemill_passes tidemill_ops tidemill_reference)
tidemill_test(kernels tidemill_runtime tidemill_ops tidemill_reference)
tidemill_test(api tidemill::tidemill)
target_compile_definitions(api_test PRIVATE PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs")
tidemill_test(random tidemill_api tidemill_reference)
add_subdirectory(cuda)

add_test(NAME example COMMAND classify_digits ${PROJECT_SOURCE_DIR}/examples/digits)
set_property(TEST example PROPERTY PASS_REGULAR_EXPRESSION "are 6 5 5 7 9 9 8 4 6 8 6 0 6 8 3 2\n")
