#pragma once

/* The C interface, for other languages: see docs/c.md. Any version of DLPack's header from 0.6 on will do.
   A function that fails returns NULL or false, and tidemill_last_error() says why. */

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tidemill/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-redundant-void-arg) */

typedef struct tidemill_weights tidemill_weights;
typedef struct tidemill_model tidemill_model;
typedef struct tidemill_function tidemill_function;

enum {
  TIDEMILL_PRECISION_DEFAULT,
  TIDEMILL_PRECISION_WIDE,
  TIDEMILL_PRECISION_EXACT,
  TIDEMILL_PRECISION_FAST
};

/* All zeros, or NULL in its place, gives the defaults. */
typedef struct tidemill_options {
  int32_t precision;
  /* 0 means every processor that the process may use. */
  int32_t threads;
  bool no_cache;
  /* Refuses a program that needs a repair. */
  bool strict;
  /* Makes up the weights that were not given. */
  bool random;
} tidemill_options;

/* An input or a result. */
typedef struct tidemill_parameter {
  const char* name;
  DLDataType dtype;
  int32_t ndim;
  /* -1 for a size that varies. */
  const int64_t* shape;
  /* Whether a call updates this input in place. */
  bool overwritten;
} tidemill_parameter;

TIDEMILL_API const char* tidemill_version(void);
/* The message of this thread's last failure, a line for each problem. It lasts until the next failure. */
TIDEMILL_API const char* tidemill_last_error(void);

/* A NULL scope serves every scope. */
TIDEMILL_API tidemill_weights* tidemill_weights_create(void);
TIDEMILL_API bool tidemill_weights_add_file(tidemill_weights* weights, const char* path, const char* scope);
/* Takes the tensor over, even on failure. Its deleter, if any, is called once nothing needs it. */
TIDEMILL_API bool tidemill_weights_add(tidemill_weights* weights, const char* key, DLManagedTensor* tensor,
                                       const char* scope);
TIDEMILL_API void tidemill_weights_destroy(tidemill_weights* weights);

TIDEMILL_API tidemill_model* tidemill_model_load(const char* path, const tidemill_options* options);
/* In source order, and NULL after the last. */
TIDEMILL_API const char* tidemill_model_function_name(const tidemill_model* model, size_t index);
TIDEMILL_API void tidemill_model_destroy(tidemill_model* model);

/* Compiles a function, which may outlive the model and the weights. `name` may be NULL if there is only one,
   and `weights` if there are none or the model holds its own. */
TIDEMILL_API tidemill_function* tidemill_function_create(const tidemill_model* model, const char* name,
                                                         const tidemill_weights* weights);
/* These three last as long as the function. The first two give NULL after the last. */
TIDEMILL_API const tidemill_parameter* tidemill_function_input(const tidemill_function* function,
                                                               size_t index);
TIDEMILL_API const tidemill_parameter* tidemill_function_result(const tidemill_function* function,
                                                                size_t index);
/* Lines to show the user, on repairs and on the weights. Usually empty. */
TIDEMILL_API const char* tidemill_function_remarks(const tidemill_function* function);
/* Borrows the inputs, which may have any strides, and updates overwritten ones in place. The caller frees
   each result with its deleter. On failure, `results` is left as it was. Concurrent calls take turns. */
TIDEMILL_API bool tidemill_function_call(const tidemill_function* function, const DLTensor* inputs,
                                         size_t input_count, DLManagedTensor** results, size_t result_count);
TIDEMILL_API void tidemill_function_destroy(tidemill_function* function);

/* NOLINTEND(modernize-use-using, readability-redundant-void-arg) */

#ifdef __cplusplus
}
#endif
