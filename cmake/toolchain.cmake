# Finds LLVM and, unless another compiler was chosen, builds with that version's Clang.

find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-19)
if(NOT LLVM_CONFIG)
  message(FATAL_ERROR "Building tidemill needs LLVM 19 to 22. `scripts/setup-system python` installs it, with "
                      "the other libraries, on Debian and Ubuntu. Elsewhere, pass -DLLVM_CONFIG=PATH.")
endif()

function(llvm_config variable)
  execute_process(COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${LLVM_CONFIG} --link-static ${ARGN}
                  OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${variable} ${output} PARENT_SCOPE)
endfunction()

# scikit-build-core sets CXX to whatever compiled Python.
if(NOT CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX}))
  llvm_config(llvm_version --version)
  string(REGEX MATCH "^[0-9]+" llvm_version ${llvm_version})
  find_program(CMAKE_CXX_COMPILER NAMES clang++-${llvm_version} clang++ REQUIRED)
endif()
