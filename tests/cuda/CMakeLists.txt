# The tests here join the kernel tests, so that one program checks a GPU. pytest runs it on the stand-in.
file(GLOB gpu_tests CONFIGURE_DEPENDS *.cpp)
target_sources(kernels_test PRIVATE ${gpu_tests})

# One library, under the names of the three that it stands in for.
file(GLOB sources CONFIGURE_DEPENDS stand_in/*.cpp)
add_library(cuda_stand_in MODULE ${sources})
target_compile_options(cuda_stand_in PRIVATE -O2)
target_link_libraries(cuda_stand_in PRIVATE tidemill_tensor)
target_link_options(cuda_stand_in PRIVATE LINKER:--as-needed)
tidemill_compile_quickly(cuda_stand_in tidemill_headers)
foreach(name libcuda.so.1 libcublasLt.so.13 libcudnn.so.9)
  file(CREATE_LINK libcuda_stand_in.so ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
