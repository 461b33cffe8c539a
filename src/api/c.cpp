#include "tidemill/c.h"

#include <fmt/ranges.h>

#include "support/error.h"
#include "tidemill/dlpack.h"
#include "tidemill/model.h"
#include "tidemill/version.h"

namespace {

using namespace tidemill;

thread_local std::string last_error;

/// No exception may reach a C caller. A failure gives null or false.
template <class Work>
auto guarded(const Work& work) noexcept -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  } catch (const std::exception& error) {
    last_error = error.what();
  }
  return {};
}

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail("`{}` is NULL", name);
  return pointer;
}

std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

Precision precision_numbered(std::int32_t number) {
  constexpr Precision kInOrder[] = {Precision::Default, Precision::Wide, Precision::Exact, Precision::Fast};
  if (number < 0 || number >= std::ssize(kInOrder)) fail("there is no precision {}", number);
  return kInOrder[number];
}

/// Points into the parameters that it was made from.
class ParameterList {
 public:
  explicit ParameterList(const std::vector<Parameter>& parameters) {
    shapes_.reserve(parameters.size());
    for (const Parameter& parameter : parameters) {
      std::vector<std::int64_t>& shape = shapes_.emplace_back();
      for (const Dimension& size : parameter.shape) shape.push_back(size.formula.empty() ? size.typical : -1);
      entries_.push_back({parameter.name.c_str(), to_dlpack(parameter.dtype),
                          static_cast<std::int32_t>(shape.size()), shape.data(), parameter.overwritten});
    }
  }

  const tidemill_parameter* find(std::size_t index) const {
    return index < entries_.size() ? &entries_[index] : nullptr;
  }

 private:
  std::vector<std::vector<std::int64_t>> shapes_;
  std::vector<tidemill_parameter> entries_;
};

}  // namespace

struct tidemill_weights {
  Weights weights;
};

struct tidemill_model {
  CompileOptions options;
  Missing missing;
  Model model;
  std::vector<std::string> function_names = model.function_names();
};

struct tidemill_function {
  Function function;
  std::string remarks;
  ParameterList inputs{function.signature().inputs};
  ParameterList results{function.signature().results};
};

const char* tidemill_version() {
  static const std::string text(version());
  return text.c_str();
}

const char* tidemill_last_error() { return last_error.c_str(); }

tidemill_weights* tidemill_weights_create() {
  return guarded([] { return new tidemill_weights; });
}

bool tidemill_weights_add_file(tidemill_weights* weights, const char* path, const char* scope) {
  return guarded([&] {
    required(weights, "weights")->weights.add_file(required(path, "path"), text_or_empty(scope));
    return true;
  });
}

bool tidemill_weights_add(tidemill_weights* weights, const char* key, DLManagedTensor* tensor,
                          const char* scope) {
  return guarded([&] {
    const std::shared_ptr<DLManagedTensor> owner(required(tensor, "tensor"), [](DLManagedTensor* self) {
      if (self->deleter != nullptr) self->deleter(self);
    });
    const View view = at_place(fmt::format("weight {}", required(key, "key")),
                               [&] { return from_dlpack(owner->dl_tensor, owner); });
    required(weights, "weights")->weights.add(key, view.to_tensor(), text_or_empty(scope));
    return true;
  });
}

void tidemill_weights_destroy(tidemill_weights* weights) { delete weights; }

tidemill_model* tidemill_model_load(const char* path, const tidemill_options* options) {
  return guarded([&] {
    const tidemill_options given = options == nullptr ? tidemill_options{} : *options;
    return new tidemill_model{{precision_numbered(given.precision), given.threads, !given.no_cache},
                              given.random ? Missing::Random : Missing::Refuse,
                              Model(required(path, "path"), {.strict = given.strict})};
  });
}

const char* tidemill_model_function_name(const tidemill_model* model, size_t index) {
  return guarded([&] {
    const std::vector<std::string>& names = required(model, "model")->function_names;
    return index < names.size() ? names[index].c_str() : nullptr;
  });
}

void tidemill_model_destroy(tidemill_model* model) { delete model; }

tidemill_function* tidemill_function_create(const tidemill_model* model, const char* name,
                                            const tidemill_weights* weights) {
  return guarded([&] {
    const Weights none;
    const Weights& given = weights == nullptr ? none : weights->weights;
    Function function = required(model, "model")->model.function(text_or_empty(name));
    function.bind(given, model->missing);
    function.compile(model->options);
    std::vector<std::string> remarks = function.repairs();
    std::ranges::move(given.review(function.signature().weights), std::back_inserter(remarks));
    return new tidemill_function{std::move(function), fmt::to_string(fmt::join(remarks, "\n"))};
  });
}

const tidemill_parameter* tidemill_function_input(const tidemill_function* function, size_t index) {
  return guarded([&] { return required(function, "function")->inputs.find(index); });
}

const tidemill_parameter* tidemill_function_result(const tidemill_function* function, size_t index) {
  return guarded([&] { return required(function, "function")->results.find(index); });
}

const char* tidemill_function_remarks(const tidemill_function* function) {
  return guarded([&] { return required(function, "function")->remarks.c_str(); });
}

bool tidemill_function_call(const tidemill_function* function, const DLTensor* inputs, size_t input_count,
                            DLManagedTensor** results, size_t result_count) {
  return guarded([&] {
    const Signature& signature = required(function, "function")->function.signature();
    if (input_count != signature.inputs.size() || result_count != signature.results.size()) {
      fail("{} has {} inputs and {} results, not {} and {}", function->function.name(),
           signature.inputs.size(), signature.results.size(), input_count, result_count);
    }
    if (result_count > 0) required(results, "results");
    std::vector<View> views;
    for (std::size_t i = 0; i < input_count; ++i) {
      views.push_back(at_place("input " + signature.inputs[i].name,
                               [&] { return from_dlpack(required(inputs, "inputs")[i]); }));
    }
    std::vector<Tensor> tensors = call(function->function, views);
    // Where each call settles the types, a result may turn out to be a tuple.
    if (tensors.size() != result_count)
      fail("this call has {} results, not {}", tensors.size(), result_count);
    for (Tensor& result : tensors) *results++ = to_dlpack(std::move(result));
    return true;
  });
}

void tidemill_function_destroy(tidemill_function* function) { delete function; }
