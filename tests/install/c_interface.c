/* Goes through the whole C interface. Its argument is the path of pair.mlir. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tidemill/c.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define FAILS(call, phrase) EXPECT(!(call) && strstr(tidemill_last_error(), phrase))

static const DLDevice kCpu = {kDLCPU, 0};
static const DLDataType kF32 = {kDLFloat, 32, 1};
static const DLDataType kI64 = {kDLInt, 64, 1};
static int deleted = 0;

static void expect(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: expected %s\nlast error: %s\n", line, text, tidemill_last_error());
  exit(1);
}

static void count_deletion(DLManagedTensor* tensor) {
  (void)tensor;
  ++deleted;
}

static bool holds(const float* values, float first, float second) {
  return values[0] == first && values[1] == second;
}

static void test_weights_and_results(const tidemill_model* model) {
  float transposed[] = {1, 1, 0, 1, 0, 1};
  float bias[] = {10, 20};
  DLManagedTensor w = {{transposed, kCpu, 2, kF32, (int64_t[]){2, 3}, (int64_t[]){1, 2}, 0}, NULL, NULL};
  DLManagedTensor b = {{bias, kCpu, 1, kF32, (int64_t[]){2}, NULL, 0}, NULL, count_deletion};
  tidemill_weights* weights = tidemill_weights_create();
  EXPECT(tidemill_weights_add(weights, "w:qs", &w, "model"));
  FAILS(tidemill_function_create(model, "linear", weights), "pair.mlir:4: weight model::b");
  FAILS(tidemill_weights_add_file(weights, "absent.safetensors", NULL), "absent.safetensors");
  EXPECT(tidemill_weights_add(weights, "b", &b, NULL) && tidemill_weights_add(weights, "spare", &w, NULL));
  tidemill_function* linear = tidemill_function_create(model, "linear", weights);
  tidemill_weights_destroy(weights);
  EXPECT(linear && deleted == 0 && strstr(tidemill_function_remarks(linear), "never read: spare"));

  const tidemill_parameter* input = tidemill_function_input(linear, 0);
  EXPECT(strcmp(input->name, "arg0") == 0 && input->dtype.code == kDLFloat && input->dtype.bits == 32);
  EXPECT(input->ndim == 2 && input->shape[0] == -1 && input->shape[1] == 3 && !input->overwritten);
  EXPECT(!tidemill_function_input(linear, 1) && tidemill_function_result(linear, 0)->shape[1] == 2);

  float x[] = {99, 1, 2, 3};
  const DLTensor argument = {x, kCpu, 2, kF32, (int64_t[]){1, 3}, NULL, sizeof(float)};
  DLManagedTensor* y = NULL;
  EXPECT(tidemill_function_call(linear, &argument, 1, &y, 1));
  tidemill_function_destroy(linear);
  EXPECT(deleted == 1 && y->dl_tensor.ndim == 2 && y->dl_tensor.shape[0] == 1 &&
         y->dl_tensor.strides[0] == 2);
  EXPECT(holds(y->dl_tensor.data, 11, 26));
  y->deleter(y);
}

static void test_updates_and_refusals(const tidemill_model* model) {
  tidemill_function* take = tidemill_function_create(model, "take", NULL);
  EXPECT(take && tidemill_function_input(take, 0)->overwritten);
  float cache[] = {1, 0, 2, 0, 3, 0, 4};
  int64_t indices[] = {3, 0};
  DLTensor inputs[] = {{cache, kCpu, 1, kF32, (int64_t[]){4}, (int64_t[]){2}, 0},
                       {indices, kCpu, 1, kI64, (int64_t[]){2}, NULL, 0}};
  DLManagedTensor* result = NULL;
  EXPECT(tidemill_function_call(take, inputs, 2, &result, 1));
  EXPECT(holds(result->dl_tensor.data, 4, 1) && holds(cache, -1, 0) && holds(cache + 5, 0, -4));
  result->deleter(result);

  result = NULL;
  FAILS(tidemill_function_call(take, inputs, 1, &result, 1), "2 inputs and 1 results");
  FAILS(tidemill_function_call(take, NULL, 2, &result, 1), "`inputs` is NULL");
  indices[0] = 4;
  FAILS(tidemill_function_call(take, inputs, 2, &result, 1), "pair.mlir:16");
  inputs[1].dtype = kF32;
  FAILS(tidemill_function_call(take, inputs, 2, &result, 1), "input arg1 is f32[2]");
  inputs[1].dtype.lanes = 4;
  FAILS(tidemill_function_call(take, inputs, 2, &result, 1), "4 lanes");
  inputs[1].dtype.lanes = 1;
  inputs[0].device.device_type = kDLCUDA;
  FAILS(tidemill_function_call(take, inputs, 2, &result, 1),
        "input arg0: it is not in the processor's memory");
  EXPECT(!result);
  tidemill_function_destroy(take);
}

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  FAILS(tidemill_model_load("absent.mlir", NULL), "absent.mlir");
  FAILS(tidemill_model_load(NULL, NULL), "`path` is NULL");
  FAILS(tidemill_model_load(argv[1], &(tidemill_options){.precision = 9}), "no precision 9");

  tidemill_model* model =
      tidemill_model_load(argv[1], &(tidemill_options){.precision = TIDEMILL_PRECISION_EXACT});
  EXPECT(model && strcmp(tidemill_model_function_name(model, 1), "take") == 0);
  EXPECT(!tidemill_model_function_name(model, 2));
  FAILS(tidemill_function_create(model, NULL, NULL), "linear, take");
  test_weights_and_results(model);
  test_updates_and_refusals(model);
  tidemill_model_destroy(model);
  printf("tidemill %s\n", tidemill_version());
  return 0;
}
