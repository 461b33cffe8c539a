/* Opens a library privately, and prints what a program from f64[1] to f64[1] makes of 2. It takes their
 * paths. */

#include <dlfcn.h>
#include <stdio.h>
#include <tidemill/c.h>

#define FIND(name) (__extension__(__typeof__(name)*) dlsym(library, #name))

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (!library) return 2;
  const tidemill_model* model = FIND(tidemill_model_load)(argv[2], NULL);
  const tidemill_function* function = model ? FIND(tidemill_function_create)(model, NULL, NULL) : NULL;
  const DLTensor x = {(double[]){2}, {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, (int64_t[]){1}, NULL, 0};
  DLManagedTensor* y = NULL;
  if (!function || !FIND(tidemill_function_call)(function, &x, 1, &y, 1)) {
    puts(FIND(tidemill_last_error)());
    return 1;
  }
  printf("%.6f\n", *(const double*)y->dl_tensor.data);
  return 0;
}
