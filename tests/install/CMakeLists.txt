# A separate project, as a user would write it. test_install.py builds it against an installed tidemill.

cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

find_package(tidemill 0.1 REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
set(CMAKE_C_STANDARD 99)

add_executable(classify ../../examples/digits/classify.cpp)
target_link_libraries(classify PRIVATE tidemill::tidemill)

add_executable(c_interface c_interface.c)
target_link_libraries(c_interface PRIVATE tidemill::tidemill)

# Loads the library as another language would, into a process that has no maths or C++ library of its own.
add_executable(late_loader late_loader.c)
target_include_directories(late_loader PRIVATE $<TARGET_PROPERTY:tidemill::tidemill,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(late_loader PRIVATE ${CMAKE_DL_LIBS})
