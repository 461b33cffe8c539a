// Each case becomes a program of one op, as text. test_ops.py covers every op with packages.

#include <fmt/ranges.h>

#include "program_text.h"

namespace tidemill::frontend {
namespace {

/// `op key=value, ... -> results`, or `... -> result types ! part of the error`. A tensor, written as
/// read_tensor() reads it, is an input. Numbers, lists and strings are constants.
constexpr std::string_view kCases[] = {
    // NOLINTBEGIN(bugprone-suspicious-missing-comma): long cases span lines.
    "abs x=f32[1]{-2} -> f32[1]{2}",
    "sign x=i32[3]{-2 0 2} -> i32[3]{-1 0 1}",
    "square x=f16[1]{-3} -> f16[1]{9}",
    "floor x=f32[1]{-1.5} -> f32[1]{-2}",
    "ceil x=f32[1]{-1.5} -> f32[1]{-1}",
    "round x=f32[2]{0.5 1.5} -> f32[2]{0 2}",
    "sqrt x=f16[1]{9} -> f16[1]{3}",
    "exp x=f32[1]{1} -> f32[1]{2.718282}",
    "sin x=f32[1]{1} -> f32[1]{0.841471}",
    "cos x=f32[1]{1} -> f32[1]{0.5403023}",
    "tanh x=f32[1]{1} -> f32[1]{0.7615942}",
    "erf x=f32[1]{1} -> f32[1]{0.8427008}",
    "rsqrt x=f32[1]{3}, epsilon=1.0 -> f32[1]{0.5}",
    "rsqrt x=f32[1]{0} -> f32[1]{1e6}",
    "log x=f32[1]{1}, epsilon=1.0 -> f32[1]{0.6931472}",
    "inverse x=f32[1]{0} -> f32[1]{1e4}",
    "clip x=f16[2]{-60000 inf}, alpha=-inf, beta=100.0 -> f16[2]{-60000 100}",
    "threshold x=f32[2], alpha=0.5 -> f32[2]{0.5 1}",
    "cast x=f32[2]{2049 1e5}, dtype=\"fp16\" -> f16[2]{2048 inf}",
    "cast x=f32[1], dtype=\"int4\" -> f32[1] ! int4",
    "add x=f32[2,1], y=f32[2] -> f32[2,2]{0 1 1 2}",
    "add x=f32[2], y=f32[2], z=1 -> f32[2] ! the argument `z` is not supported",
    "add x=f32[2] -> f32[2] ! the argument `y` is missing",
    "add x=f32[2], y=1 -> f32[2] ! element types differ",
    "add x=f16[2], y=f16[2] -> f32[2] ! the value is f16[2], but is declared fp32[2]",
    "sub x=i32[2], y=3 -> i32[2]{-3 -2}",
    "mul x=f16[1]{683}, y=f16[1]{3} -> f16[1]{2048}",
    "real_div x=f32[2]{1 0}, y=0.0 -> f32[2]{inf nan}",
    "floor_div x=i32[2]{-7 7}, y=2 -> i32[2]{-4 3}",
    "mod x=i32[2]{-7 7}, y=3 -> i32[2]{2 1}",
    "pow x=f32[1]{-3}, y=2.0 -> f32[1]{9}",
    "minimum x=f32[2], y=0.5 -> f32[2]{0 0.5}",
    "maximum x=f32[2], y=0.5 -> f32[2]{0.5 1}",
    "equal x=i32[3], y=1 -> i1[3]{0 1 0}",
    "not_equal x=i32[3], y=1 -> i1[3]{1 0 1}",
    "less x=i32[3], y=1 -> i1[3]{1 0 0}",
    "less_equal x=i32[3], y=1 -> i1[3]{1 1 0}",
    "greater x=i32[3], y=1 -> i1[3]{0 0 1}",
    "greater_equal x=i32[3], y=1 -> i1[3]{0 1 1}",
    "logical_not x=i1[2] -> i1[2]{1 0}",
    "logical_and x=i1[2,1], y=i1[2] -> i1[2,2]{0 0 0 1}",
    "logical_or x=i1[2,1], y=i1[2] -> i1[2,2]{0 1 1 1}",
    "logical_xor x=i1[2,1], y=i1[2] -> i1[2,2]{0 1 1 0}",
    "select cond=i1[2], a=f16[2]{8 9}, b=f16[]{5} -> f16[2]{5 9}",
    "relu x=f32[2]{-1 1} -> f32[2]{0 1}",
    "relu6 x=f32[2]{-1 7} -> f32[2]{0 6}",
    "leaky_relu x=f32[2]{-100 1} -> f32[2]{-1 1}",
    "sigmoid x=f32[1]{1} -> f32[1]{0.7310586}",
    "silu x=f32[1]{2} -> f32[1]{1.761594}",
    "gelu x=f32[1]{1} -> f32[1]{0.8413447}",
    "gelu x=f32[1]{1}, mode=\"TANH_APPROXIMATION\" -> f32[1]{0.841192}",
    "gelu x=f32[1]{1}, mode=\"SIGMOID_APPROXIMATION\" -> f32[1]{0.8457958}",

    "reduce_sum x=i32[2,2] -> i32[]{6}",
    "reduce_prod x=f32[2,2], axes=[0] -> f32[2]{0 3}",
    "reduce_min x=f32[2,2], axes=[-1], keep_dims=true -> f32[2,1]{0 2}",
    "reduce_max x=f32[2,2], axes=[-1] -> f32[2]{1 3}",
    "reduce_mean x=f16[1,2,2]{60000}, axes=[1,2], keep_dims=true -> f16[1,1,1]{60000}",
    "reduce_log_sum_exp x=f32[2] -> f32[]{1.313262}",
    "reduce_l1_norm x=f32[2]{3 -4} -> f32[]{7}",
    "reduce_l2_norm x=f32[2]{3 -4} -> f32[]{5}",
    "reduce_sum_square x=f32[2]{3 -4} -> f32[]{25}",
    "softmax x=f32[2,1], axis=0 -> f32[2,1]{0.2689414 0.7310586}",
    "layer_norm x=f32[2,2], axes=[0], gamma=f32[2]{2 3}, beta=f32[2], epsilon=0.0 -> f32[2,2]{-2 -2 4 4}",
    "instance_norm x=f32[1,2,2], gamma=f32[2]{2 3}, epsilon=0.0 -> f32[1,2,2]{-2 2 -3 3}",
    "batch_norm x=f32[1,2,1], mean=f32[2]{2}, variance=f32[2]{3 15}, epsilon=1.0 -> f32[1,2,1]{-1 -0.25}",

    "matmul x=f32[2,2], y=f32[2,2] -> f32[2,2]{2 3 6 11}",
    "matmul x=f32[1,2,2], y=f32[2,2], transpose_x=true, transpose_y=true -> f32[1,2,2]{2 6 3 11}",
    "linear x=f16[1,1]{683}, weight=f16[1,1]{3}, bias=f16[1]{-2048} -> f16[1,1]{1}",
    "conv x=f32[1,1,3]{1 2 3}, weight=f32[1,1,2]{1 10}, pad_type=\"valid\", pad=[5,5] -> f32[1,1,2]{21 32}",
    "conv x=f32[1,1,3]{1 2 3}, weight=f32[1,1,2]{1 10}, pad_type=\"same\" -> f32[1,1,3]{21 32 3}",
    "conv x=f32[1,1,3]{1 2 3}, weight=f32[1,1,2]{1 10}, pad_type=\"same_lower\", strides=[2] -> "
    "f32[1,1,2]{10 32}",
    "conv x=f32[1,1,2]{1 2}, weight=f32[1,1,2]{1 10}, pad_type=\"custom\", pad=[2,0], dilations=[2] -> "
    "f32[1,1,2]{10 20}",
    "conv x=f32[1,2,1]{1 2}, weight=f32[2,1,1]{3 4}, bias=f32[2], groups=2 -> f32[1,2,1]{3 9}",
    "conv x=f32[1,1,1], weight=f32[1,1,1], pad_type=\"causal\" -> f32[1,1,1] ! causal",
    "conv_transpose x=f32[1,1,2]{1 2}, weight=f32[1,1,3]{1 10 100}, strides=[2] -> f32[1,1,5]{1 10 102 20 "
    "200}",
    "conv_transpose x=f32[1,1,2]{1 2}, weight=f32[1,1,3]{1 10 100}, strides=[2], pad_type=\"same\" -> "
    "f32[1,1,4]{1 10 102 20}",
    "conv_transpose x=f32[1,1,1]{1}, weight=f32[1,1,2]{1 10}, pad_type=\"custom\", pad=[1,0], "
    "output_shape=[1,1,2] -> f32[1,1,2]{10 0}",
    "scaled_dot_product_attention query=f32[1,1,1]{1}, key=f32[1,3,1], value=f32[1,3,1], attn_mask=i1[3]{1 1 "
    "0} -> f32[1,1,1]{0.7310586}",

    "identity x=f32[2] -> f32[2]",
    "shape x=f32[2,0,3] -> i32[3]{2 0 3}",
    "fill shape=[2] -> f32[2]{0}",
    "fill shape=i32[1]{2} -> f32[2]{0}",
    "fill_like ref_tensor=i32[2], value=f16[]{3} -> f16[2]{3}",
    "reshape x=f32[2,3], shape=[0,-1,0] -> f32[1,2,3]",
    "expand_dims x=f32[2], axes=[-1,0] -> f32[1,2,1]",
    "squeeze x=f32[1,2,1] -> f32[2]",
    "squeeze x=f32[1,2,1], axes=[1,2] -> f32[1,2]",
    "transpose x=f32[2,2], perm=[-1,0] -> f32[2,2]{0 2 1 3}",
    "reverse x=f32[2,2] -> f32[2,2]{3 2 1 0}",
    "tile x=f32[2], reps=[2] -> f32[4]{0 1 0 1}",
    "pad x=f32[1,2], pad=[1,2], constant_val=9.0 -> f32[1,5]{9 0 1 9 9}",
    "pad x=f32[2], pad=[1,0], mode=\"reflect\" -> f32[3]{1 0 1}",
    "slice_by_index x=f32[6], begin=[1], end=[0], end_mask=[true], stride=[2] -> f32[3]{1 3 5}",
    "slice_by_index x=f32[6], begin=[3], end=[-2], begin_mask=[true] -> f32[4]",
    "slice_by_index x=f32[6], begin=[-2], end=[0], stride=[-3] -> f32[2]{4 1}",
    "slice_by_index x=f32[3], begin=[9], end=[-9], stride=[-1] -> f32[3]{2 1 0}",
    "slice_by_index x=f32[2,3], begin=[-1,1], end=[0,9], squeeze_mask=[true,false] -> f32[2]{4 5}",
    "slice_by_size x=f32[2,3], begin=[1,-2], size=[1,-1] -> f32[1,2]{4 5}",
    "split x=f32[4], axis=0, num_splits=2 -> f32[2], f32[2]{2 3}",
    "split x=f32[3], axis=-1, split_sizes=[2,1] -> f32[2], f32[1]{2}",
    "split x=f32[3], axis=0, num_splits=2 -> f32[1], f32[1] ! add up",
    "concat values=(f32[2], f32[1]{9}), axis=0 -> f32[3]{0 1 9}",
    "concat values=(f32[2], f32[2]{9}), axis=-1, interleave=true -> f32[4]{0 9 1 9}",
    "stack values=(f32[2], f32[2]{9}), axis=-1 -> f32[2,2]{0 9 1 9}",
    "gather x=f32[3,2], indices=i32[1,2]{2 0}, validate_indices=false -> f32[1,2,2]{4 5 0 1}",
    "gather x=f32[2,3], indices=i32[2,1]{2 0}, axis=1, batch_dims=1 -> f32[2,1]{2 3}",
    "gather x=f32[3], indices=i32[1]{-1} -> f32[1] ! -1",
    "gather_along_axis x=f32[2,2], indices=i32[1,2]{1 0} -> f32[1,2]{2 1}",
    "avg_pool x=f32[1,1,3], kernel_sizes=[2], strides=[1], pad_type=\"same\", ceil_mode=false -> "
    "f32[1,1,3]{0.5 1.5 1}",
    "local_response_norm x=f32[1,1,1]{2}, size=1, alpha=0.25, beta=1.0 -> f32[1,1,1]{1}",
    "conv_quantized x=f32[1,1,1], weight=f32[1,1,1], quantization_type=\"lut\" -> f32[1,1,1] ! `lut` is not "
    "known",
    "range_1d start=5, end=0, step=-2 -> i32[3]{5 3 1}",
    "one_hot indices=i32[2], one_hot_vector_size=2, axis=0 -> i32[2,2]{1 0 0 1}",
    "band_part x=f32[2,2], lower=0, upper=0 -> f32[2,2]{0 0 0 3}",
    "flatten2d x=f32[2], axis=1 -> f32[2,1]",
    "reshape_like x=f32[2], ref_tensors=(f32[2,1]), begins=(0), ends=(2), end_masks=(false) -> f32[2,1]",
    "sliding_windows x=f32[3], axis=0, size=2, stride=1 -> f32[2,2]{0 1 1 2}",
    "slice_update x=f32[3], update=f32[1]{9}, begin=i32[1]{-2}, end=[2] -> f32[3]{0 9 2}",
    "slice_update x=f32[3], update=f32[2], begin=i32[1]{2}, end=[4] -> f32[3] ! differ in size",
    "gather_nd x=f32[2,2], indices=i32[2,1], batch_dims=1 -> f32[2]{0 3}",
    "scatter_nd data=i32[1]{12}, indices=i32[2,1]{0}, updates=i32[2]{2 3}, mode=\"div\" -> i32[1]{2}",
    "scatter data=f32[2], indices=i32[1]{2}, updates=f32[1] -> f32[2] ! out of range",
    "reverse_sequence x=f32[1,2], lengths=i32[1]{2}, seq_axis=1, batch_axis=0 -> f32[1,2]{1 0}",
    "topk x=f32[3], k=-1, axis=0 -> f32[3]{2 1 0}, i32[3]{2 1 0}",
    "cumsum x=f16[3], axis=0, exclusive=true -> f16[3]{0 0 1}",
    "non_maximum_suppression boxes=f32[1,4,2]{1}, scores=f32[1,1,2], iou_threshold=0.5, max_boxes=2 -> "
    "f32[1,4,2]{1 0 1 0 1 0 1 0}, f32[1,1,2]{1 0}, i32[1,2]{1 -1}",
    "space_to_batch x=f32[1,1,1,2], block_shape=[1,2], paddings=[0,0,0,0] -> f32[2,1,1,1]",
    "batch_to_space x=f32[2,1,1,1], block_shape=[1,2], crops=[0,0,0,0] -> f32[1,1,1,2]",
    "pixel_shuffle x=f32[1,4,1,1], upscale_factor=2 -> f32[1,1,2,2]",
    "resize x=f32[1,2], shape=[0,4], resized_dims=2, sampling_mode=\"OFFSET_CORNERS\" -> f32[1,4]{0.125 "
    "0.375 0.625 0.875}",
    "upsample_bilinear x=f32[1,1,2], scale_factor_width=1.5 -> f32[1,1,3]{0 0.5 1}",
    "crop x=f32[1,2,2], crop_height=[1,0], crop_width=[0,1] -> f32[1,1,1]{2}",
    "crop_resize x=f32[1,1,2,2], boxes=f32[1,4]{1}, box_indices=[0], target_width=1 -> f32[1,1,1,1]{3}",
    "crop_resize x=f32[1,1,2,2], roi=f32[1,1,4,1,1]{1} -> f32[1,1,1,1,1]{3}",
    "affine x=f32[1,1,2,2], transform_matrix=f32[1,6]{0}, output_height=1, output_width=1, "
    "sampling_mode=\"bilinear\", padding_mode=\"constant\", coordinates_mode=\"normalized_minus_one_to_one\" "
    "-> f32[1,1,1,1]{1.5}",
    "rnn x=f32[5,1,1], initial_h=f32[1,1], weight_ih=f32[1,1]{1}, weight_hh=f32[1,1]{1}, "
    "activation=\"linear\" -> f32[1,1,1]{10}, f32[1,1]{10}",
    "gru x=f32[1,1,1], initial_h=f32[1,1]{2}, weight_ih=f32[3,1], weight_hh=f32[3,1]{0}, bias=f32[3]{0} -> "
    "f32[1,1,1]{1}, f32[1,1]{1}",
    "lstm x=f32[1,1,1], initial_h=f32[1,1], initial_c=f32[1,1], weight_ih=f32[4,1], weight_hh=f32[4,1], "
    "peephole=f32[3] -> f32[1,1,1], f32[1,1], f32[1,1]",
    "quantize input=f32[2]{3 999}, scale=f32[2]{2}, axis=0, output_dtype=\"int8\" -> i8[2]{2 127}",
    "constexpr_blockwise_shift_scale data=i8[4], scale=f16[2]{1 2}, offset=i8[2] -> f16[4]{0 1 2 4}",
    "constexpr_lut_to_dense indices=i8[2]{1 0}, lut=f16[1,2,2], vector_axis=0 -> f16[4]{2 3 0 1}",
    "constexpr_sparse_to_dense nonzero_data=f16[2]{7 8}, mask=i8[3]{1 0 1} -> f16[3]{7 0 8}",
    "random_bernoulli shape=[2], prob=1.0, seed=3 -> f32[2]{1}",
    // NOLINTEND(bugprone-suspicious-missing-comma)
};

class Case {
 public:
  explicit Case(std::string_view line) : scanner_(line) {
    const std::string_view op = scanner_.word();
    std::vector<std::string> arguments;
    scanner_.list_until("->", [&] {
      const std::string_view key = scanner_.word();
      scanner_.expect("=");
      arguments.push_back(fmt::format("{} = {}", key, value()));
    });
    std::vector<std::string> names;
    std::vector<std::string> outputs;
    do {
      names.push_back(fmt::format("y{}", names.size()));
      outputs.push_back(type_of(expected.emplace_back(read_tensor(scanner_))) + " " + names.back());
    } while (scanner_.accept(","));
    if (scanner_.accept("!")) error = scanner_.rest();
    text = fmt::format("program(1.3) {{ func main<ios18>({}) {{\n{} = {}({});\n}} -> ({}); }}",
                       fmt::join(parameters_, ", "), fmt::join(outputs, ", "), op, fmt::join(arguments, ", "),
                       fmt::join(names, ", "));
  }

  std::string text;
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
  std::string error;

 private:
  static std::string type_of(const Tensor& tensor) {
    const DType dtype = tensor.dtype();
    const std::string element = dtype == DType::Bool
                                    ? "bool"
                                    : fmt::format("{}{}", is_float(dtype) ? "fp" : "int", 8 * size_of(dtype));
    return fmt::format("tensor<{}, [{}]>", element, fmt::join(tensor.shape(), ", "));
  }

  std::string value() {
    if (dtype_named(scanner_.peek_word())) {
      std::string name = fmt::format("x{}", inputs.size());
      parameters_.push_back(type_of(inputs.emplace_back(read_tensor(scanner_))) + " " + name);
      return name;
    }
    if (scanner_.accept("(")) {
      std::vector<std::string> items;
      scanner_.list_until(")", [&] { items.push_back(value()); });
      return fmt::format("({})", fmt::join(items, ", "));
    }
    if (scanner_.peek() == '"') return fmt::format("string(\"{}\")", scanner_.quoted());
    if (scanner_.peek() == '[') {
      const std::string_view items = scanner_.bracketed();
      return fmt::format("tensor<{}, [?]>([{}])", items.ends_with('e') ? "bool" : "int32", items);
    }
    if (!scanner_.peek_word().empty()) return fmt::format("bool({})", scanner_.word());
    const std::string_view number = scanner_.number();
    return fmt::format("{}({})", number.find_first_of(".n") == std::string_view::npos ? "int32" : "fp32",
                       number);
  }

  Scanner scanner_;
  std::vector<std::string> parameters_;
};

TEST(MilOps, Cases) {
  for (const std::string_view line : kCases) {
    SCOPED_TRACE(line);
    const Case c(line);
    const std::string message = error_of([&] {
      const std::vector<Tensor> results = reference::evaluate(lower(c.text).graph, c.inputs);
      if (c.error.empty()) expect_same(results, c.expected);
    });
    if (c.error.empty()) {
      EXPECT_EQ(message, "no error");
    } else {
      EXPECT_TRUE(message.starts_with("model:2: ") && message.find(c.error) != std::string::npos) << message;
    }
  }
}

TEST(MilOps, NegativeIndicesCountFromTheEndBeforeIos17) {
  const Case c("gather x=f32[3], indices=i32[1]{-1} -> f32[1]{2}");
  expect_same(reference::evaluate(lower(replaced(c.text, "ios18", "ios16")).graph, c.inputs), c.expected);
}

// Every argument of every case is swapped for values of the wrong kind, and for extreme ones.
TEST(MilOps, WrongArgumentsAreErrors) {
  for (const std::string_view line : kCases) {
    for (std::size_t start = 0; (start = line.find('=', start) + 1) != 0;) {
      const std::size_t next = line.find('=', start);
      const std::size_t end = next < line.find(" ->") ? line.rfind(',', next) : line.find(" ->");
      for (const std::string_view wrong :
           {"true", "0", "-1", "-inf", "2147483647", "\"x\"", "()", "[]", "[0]", "[-2147483648]", "[0,-1]",
            "f32[]", "f32[0]", "i32[1]", "i1[2,0]", "f16[1,1,1]", "f32[1,0,0]"}) {
        const std::string changed = std::string(line).replace(start, end - start, wrong);
        EXPECT_NO_THROW(error_in(Case(changed).text)) << changed;
      }
    }
  }
}

}  // namespace
}  // namespace tidemill::frontend
