find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# With the build tree's python/ on PYTHONPATH, the package works as it does when installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tidemill)
file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tidemill tidemill/*.py
     tidemill/py.typed)
foreach(file ${package_files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tidemill/${file} ${package}/${file} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE tidemill::tidemill dlpack::dlpack fmt::fmt)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                      INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")

nanobind_add_stub(tidemill_python MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package} DEPENDS _core)

if(SKBUILD)
  install(TARGETS _core DESTINATION . COMPONENT python)
  install(FILES ${package}/_core.pyi DESTINATION . COMPONENT python)
endif()
