#pragma once

#include <string_view>

namespace tidemill::frontend {

/// One case to a line: `op operands -> results`, or `op operands -> result types ! part of the error`.
/// Tensors are written as read_tensor() reads them, and N is None. An operand may be another call, as in
/// `(op operands -> "type")`. A result after `=` is a Python number, and one after `~` may have any elements.
/// `_` is one that goes unread.
constexpr std::string_view kAtenCases[] = {
    // NOLINTBEGIN(bugprone-suspicious-missing-comma): long cases span lines.
    // Creation and conversion
    "scalar_tensor -inf, 6, 0, \"cpu\", N -> f32[]{-inf}",
    "zeros [2], N, N, N, N -> f32[2]{0}",
    "zeros [2], N, 1, N, N -> f32[2] ! strided",
    "zeros [2], 12, N, N, N -> f32[2] ! dtype code 12",
    "zeros [-2], N, N, N, N -> f32[2] ! negative",
    "empty.memory_format [1,2], 4, 0, \"cpu\", false, N -> i64[1,2]{0}",
    "empty_strided [2], [1], 5, 0, \"cpu\", false -> f16[2]{0}",
    "ones [1,2], 11, N, N, N -> i1[1,2]{1}",
    "zeros_like i32[2], N, N, N, N, N -> i32[2]{0}",
    "ones_like i32[2], 7, N, N, N, N -> f64[2]{1}",
    "new_zeros f16[1], [2], N, N, N, N -> f16[2]{0}",
    "new_ones f16[1], [2], N, N, N, N -> f16[2]{1}",
    "full [2], 9007199254740993, N, N, N, N -> i64[2]{9007199254740993}",
    "full_like f32[2], 2.5, N, N, N, N, N -> f32[2]{2.5}",
    "fill.Scalar i64[2], 2.9 -> i64[2]{2}",
    "fill.Tensor f32[2], f64[]{3} -> f32[2]{3}",
    "arange 3, N, N, N, N -> i64[3]",
    "arange 0, N, N, N, N -> i64[0]",
    "arange.start 2, 4, 6, N, N, N -> f32[2]{2 3}",
    "arange.start_step 5, 0, -2, N, N, N, N -> i64[3]{5 3 1}",
    "arange.start_step 0, 1, 0.4, N, N, N, N -> f32[3]{0 0.4 0.8}",
    "arange.start_step 0, 1, 0, N, N, N, N -> i64[3] ! step is 0",
    "arange.start 3, 1, N, N, N, N -> i64[0] ! away from the end",
    "to.dtype f32[3]{-1.9 0 2.9}, 3, false, false, N -> i32[3]{-1 0 2}",
    "_to_copy f32[2]{0 0.1}, 11, N, N, N, false, N -> i1[2]{0 1}",
    "type_as i64[2], f16[1] -> f16[2]",
    "prims.convert_element_type f32[4]{17 19 247 248}, 26 -> f8E4M3FNUZ[4]{16 20 240 nan}",
    "copy f32[2,2], i64[2]{7 8}, false -> f32[2,2]{7 8 7 8}",

    // Views
    "detach f32[2] -> f32[2]",
    "clone f32[2], 0 -> f32[2]",
    "view f32[2,3], [3,-1] -> f32[3,2]",
    "view f32[0,3], [3,0] -> f32[3,0]",
    "view f32[2,3], [4,-1] -> f32[4,1] ! cannot reshape [2,3]",
    "view f32[2,3], [-1,-1] -> f32[6,1] ! not a shape",
    "_unsafe_view f32[1], [] -> f32[]",
    "flatten.using_ints f32[2,1,3], 1, -1 -> f32[2,3]",
    "unflatten.int f32[2,4], 1, [-1,2] -> f32[2,2,2]",
    "unsqueeze f32[2], -1 -> f32[2,1]",
    "unsqueeze f32[2], 2 -> f32[2,1] ! axis 2 is out of range",
    "squeeze f32[1,2,1] -> f32[2]",
    "squeeze.dim f32[2,1], 0 -> f32[2,1]",
    "squeeze.dim f32[], -1 -> f32[]",
    "squeeze.dims f32[1,2,1], [0,1] -> f32[2,1]",
    "permute f32[1,2,3], [2,0,1] -> f32[3,1,2]{0 3 1 4 2 5}",
    "permute f32[2,2], [0,0] -> f32[2,2] ! repeated",
    "transpose.int f32[2,3], -1, 0 -> f32[3,2]{0 3 1 4 2 5}",
    "transpose.int f32[], 0, -1 -> f32[]",
    "t f32[2,2] -> f32[2,2]{0 2 1 3}",
    "flip f32[2,2], [-1] -> f32[2,2]{1 0 3 2}",
    "expand f32[2,1], [1,-1,2], false -> f32[1,2,2]{0 0 1 1}",
    "expand_as f32[2], i1[2,2] -> f32[2,2]{0 1 0 1}",
    "broadcast_to f32[2], [3] -> f32[3] ! cannot broadcast [2] to [3]",
    "repeat f32[2], [2,2] -> f32[2,4]{0 1 0 1 0 1 0 1}",
    "slice.Tensor f32[7], 0, 1, 9223372036854775807, 2 -> f32[3]{1 3 5}",
    "slice.Tensor f32[5], 0, -9, -3, 1 -> f32[2]",
    "slice.Tensor f32[5], 0, 4, 2, 1 -> f32[0]",
    "slice.Tensor f32[2,2], -1, N, 1, 1 -> f32[2,1]{0 2}",
    "select.int f32[2,3], 1, -1 -> f32[2]{2 5}",
    "select.int f32[2,3], 1, 3 -> f32[2] ! past the end",
    "select.int f32[2,3], 1, -4 -> f32[2] ! before the start",
    "slice_scatter f32[5], f32[2]{8 9}, 0, 1, N, 2 -> f32[5]{0 8 2 9 4}",
    "select_scatter f32[2,2], f32[2]{8 9}, 1, -1 -> f32[2,2]{0 8 2 9}",
    "cat [f32[2,1], f32[0], i64[2,2]], -1 -> f32[2,3]{0 0 1 1 2 3}",
    "cat [f32[2,1], f32[3,1]], 1 -> f32[2,2] ! shapes differ",
    "stack [f16[2], f32[2]{8 9}], -1 -> f32[2,2]{0 8 1 9}",
    "split.Tensor f32[5], 2, 0 -> [f32[2], f32[2]{2 3}, f32[1]{4}]",
    "split_with_sizes f32[3], [1,2], 0 -> [f32[1], f32[2]{1 2}]",
    "split_with_sizes f32[3], [1,1], 0 -> [f32[1], f32[1]] ! add up",

    // Indexing
    "embedding f32[3,2], i64[1,2]{2 0}, -1, false, false -> f32[1,2,2]{4 5 0 1}",
    "embedding f32[3,2], i64[1]{-1}, -1, false, false -> f32[1,2] ! -1",
    "gather f32[2,3], 1, i64[1,2]{2 1}, false -> f32[1,2]{2 1}",
    "gather f32[2,3], 1, i64[2,1]{0 3}, false -> f32[2,1] ! 3",
    "index_select f32[2,3], -1, i32[2]{2 2} -> f32[2,2]{2 2 5 5}",
    "index_select f32[2,3], 0, i64[]{1} -> f32[1,3]{3 4 5}",
    "index.Tensor f32[2,3], [N, i64[2]{-1 0}] -> f32[2,2]{2 0 5 3}",
    "index.Tensor f32[2,3], [i64[2,1]{1 0}, i64[2]{0 2}] -> f32[2,2]{3 5 0 2}",
    "index.Tensor f32[1,2,2,2], [N, i64[3]{0 1 1}, N, i64[]{1}] -> f32[3,1,2]{1 3 5 7 5 7}",
    "index.Tensor f32[2], [i1[2]{0 1}] -> f32[1]{1}",
    "index_put f32[3,2], [i64[3]{2 0 2}], f32[3,1]{7 8 9}, false -> f32[3,2]{8 8 2 3 9 9}",
    "index_put f32[3], [i64[3]{-1 0 2}], f32[3]{10 20 30}, true -> f32[3]{20 1 42}",
    "index_put f32[3], [i64[1]{3}], f32[], false -> f32[3] ! 3",
    "scatter.src f32[2,2], 0, i64[1,2]{1 0}, f32[2,2]{6 7 8 9} -> f32[2,2]{0 7 6 3}",
    "scatter_add f32[2], 0, i64[3]{1 1 0}, f32[3]{10 20 30} -> f32[2]{30 31}",
    "triu f32[2,3]{nan 1 2 3 4 5}, 1 -> f32[2,3]{0 1 2 0 0 5}",
    "tril i1[1,2,2]{1}, -1 -> i1[1,2,2]{0 0 1 0}",

    // Promotion and rounding
    "add.Tensor i32[2], i64[]{1}, 1 -> i32[2]{1 2}",
    "add.Tensor ui8[1]{200}, i8[1]{100}, 1 -> i16[1]{300}",
    "add.Tensor i32[2], f64[]{0.5}, 1 -> f64[2]{0.5 1.5}",
    "add.Tensor f16[1]{1}, bf16[1]{2}, 1 -> f32[1]{3}",
    "add.Tensor i1[3]{0 1 1}, i1[3]{0 0 1}, 1 -> i1[3]{0 1 1}",
    "add.Scalar i64[2], 0.5, 1 -> f32[2]{0.5 1.5}",
    "add.Scalar ui8[1]{255}, 2, 1 -> ui8[1]{1}",
    "add.Tensor f32[2], f32[3], 1 -> f32[3] ! do not broadcast: [2] and [3]",
    "add.Tensor f32[2], f32[2], 1 -> f16[2] ! the value is f32[2], but is declared",
    "add.Tensor f32[2], f32[2], 1 -> f32[3] ! the value is f32[2], but is declared",
    "add.Tensor f32[2], f32[2] -> f32[2] ! expected 3 operands, not 2",
    "add.Tensor i64[2], i64[2], 0.5 -> i64[2] ! integer alpha",
    // In f16, 100000 is infinite, and 3 * 683 = 2049 is 2048.
    "mul.Scalar f16[1]{0.5}, 100000.0 -> f16[1]{49984}",
    "div.Tensor f16[1]{50000}, f32[]{100000} -> f16[1]{0.499755859375}",
    "add.Tensor f16[1]{-2048}, f16[1]{683}, 3 -> f16[1]{1}",
    "mul.Tensor f8E4M3FNUZ[2]{3 240}, bf16[2]{1.125 2} -> f8E4M3FNUZ[2]{3.5 nan}",
    "mul.Tensor f16[1]{3}, f32[1]{1} -> f32[1]{3}",
    "eq.Scalar f16[2]{0.1 0.2}, 0.1 -> i1[2]{1 0}",

    // Arithmetic
    "neg f32[2]{1 -inf} -> f32[2]{-1 inf}",
    "abs i32[2]{-3 3} -> i32[2]{3}",
    "sign f32[4]{-3 0 2 nan} -> f32[4]{-1 0 1 0}",
    "square i64[1]{-3} -> i64[1]{9}",
    "floor f32[2]{-1.5 1.5} -> f32[2]{-2 1}",
    "ceil f32[2]{-1.5 1.5} -> f32[2]{-1 2}",
    "trunc f32[2]{-1.5 1.5} -> f32[2]{-1 1}",
    "round f32[3]{0.5 1.5 -2.5} -> f32[3]{0 2 -2}",
    "round i64[2] -> i64[2]",
    "reciprocal i64[2]{0 4} -> f32[2]{inf 0.25}",
    "sqrt f32[2]{9 -1} -> f32[2]{3 nan}",
    "rsqrt bf16[2]{4 0} -> bf16[2]{0.5 inf}",
    "exp f32[2]{1 -inf} -> f32[2]{2.718282 0}",
    "log f64[2]{2 0} -> f64[2]{0.6931472 -inf}",
    "sin f32[1]{1} -> f32[1]{0.841471}",
    "cos f32[1]{1} -> f32[1]{0.5403023}",
    "tanh f32[1]{1} -> f32[1]{0.7615942}",
    "erf f32[1]{1} -> f32[1]{0.8427008}",
    "sub.Tensor f32[2,1], f32[2], 2.0 -> f32[2,2]{0 -2 1 -1}",
    "rsub.Scalar f32[2], 1, 3 -> f32[2]{1 -2}",
    "mul.Tensor i1[3]{0 1 1}, i1[3]{1 0 1} -> i1[3]{0 0 1}",
    "div.Scalar i64[2]{1 3}, 2 -> f32[2]{0.5 1.5}",
    "div.Tensor_mode i64[2]{-7 7}, i64[]{2}, \"trunc\" -> i64[2]{-3 3}",
    "div.Tensor_mode f32[2]{-7 7}, f32[]{2}, \"floor\" -> f32[2]{-4 3}",
    "div.Tensor_mode i64[1]{1}, i64[]{2}, N -> f32[1]{0.5}",
    "gcd f32[1]{nan}, f32[1]{2} -> f32[1] ! it takes integers",
    "floor_divide i64[4]{-7 7 -7 -6}, i64[4]{2 -2 -2 2} -> i64[4]{-4 -4 3 -3}",
    "floor_divide f32[4]{1 1 -1 0}, f32[4]{0.1 0 inf 0} -> f32[4]{9 inf -1 nan}",
    "floor_divide i64[1]{1}, i64[1]{0} -> i64[1] ! zero",
    "remainder.Scalar i64[3]{-7 7 -6}, 3 -> i64[3]{2 1 0}",
    "remainder.Tensor f32[2]{5.5 -5.5}, f32[]{-2} -> f32[2]{-0.5 -1.5}",
    "fmod.Tensor i64[2]{-7 7}, i64[2]{3 -3} -> i64[2]{-1 1}",
    "pow.Tensor_Tensor f32[2]{4 -2}, f32[2]{1.5 3} -> f32[2]{8 -8}",
    "pow.Tensor_Scalar f32[2]{-3 nan}, 2 -> f32[2]{9 nan}",
    "pow.Tensor_Scalar f32[1]{4}, -0.5 -> f32[1]{0.5}",
    "pow.Tensor_Scalar f32[1]{4}, -2 -> f32[1]{0.0625}",
    "pow.Tensor_Scalar i64[2]{-2 3}, 5 -> i64[2]{-32 243}",
    "pow.Tensor_Scalar i64[2]{2 -1}, -1 -> i64[2]{0 -1}",
    "pow.Scalar 10, f64[2]{2 -1} -> f64[2]{100 0.1}",
    "minimum f32[2]{1 nan}, f32[]{0} -> f32[2]{0 nan}",
    "maximum i1[2]{0 1}, i1[]{0} -> i1[2]{0 1}",
    "clamp f32[4]{-9 0.5 9 nan}, -1, 1 -> f32[4]{-1 0.5 1 nan}",
    "clamp i64[2]{0 9}, N, 2.5 -> f32[2]{0 2.5}",
    "clamp f32[1]{0}, 2, 1 -> f32[1]{1}",
    "clamp f32[1], N, N -> f32[1] ! bound",

    // Comparisons and logic
    "eq.Tensor f32[2]{1 nan}, f32[2]{1 nan} -> i1[2]{1 0}",
    "ne.Tensor i64[3], i32[]{1} -> i1[3]{1 0 1}",
    "lt.Tensor i64[3], f32[]{1.5} -> i1[3]{1 1 0}",
    "le.Tensor f32[3], f32[]{1} -> i1[3]{1 1 0}",
    "gt.Tensor f32[3], f32[]{1} -> i1[3]{0 0 1}",
    "ge.Tensor f32[3]{nan 1 0}, f32[]{1} -> i1[3]{0 1 0}",
    "isnan f32[2]{inf nan} -> i1[2]{0 1}",
    "where.self i1[2,1]{1 0}, f16[2], f32[]{9} -> f16[2,2]{0 1 9 9}",
    "masked_fill.Scalar f16[2], i1[2]{1 0}, -inf -> f16[2]{-inf 1}",
    "bitwise_not i1[2] -> i1[2]{1 0}",
    "bitwise_not i32[2] -> i32[2]{-1 -2}",
    "bitwise_and.Tensor i32[1]{6}, i32[1]{3} -> i32[1]{2}",
    "bitwise_or.Tensor i32[1]{6}, i32[1]{3} -> i32[1]{7}",
    "bitwise_xor.Tensor i32[1]{6}, i32[1]{3} -> i32[1]{5}",
    "logical_not f32[2]{0 0.5} -> i1[2]{1 0}",
    "logical_and i32[2]{2 0}, f32[]{1} -> i1[2]{1 0}",
    "logical_or i1[2,1], i1[2] -> i1[2,2]{0 1 1 1}",
    "logical_xor i32[2]{2 0}, i32[]{1} -> i1[2]{0 1}",

    // Activations
    "relu f32[3]{-1 2 nan} -> f32[3]{0 2 nan}",
    "leaky_relu f32[2]{-2 2}, 0.25 -> f32[2]{-0.5 2}",
    "sigmoid f32[3]{1 -inf inf} -> f32[3]{0.7310586 0 1}",
    "silu f32[2]{-1 -200} -> f32[2]{-0.2689414 0}",
    "gelu f32[2]{1 -1}, \"none\" -> f32[2]{0.8413447 -0.1586553}",
    "gelu f32[1]{1}, \"tanh\" -> f32[1]{0.841192}",
    "gelu f32[1]{1} -> f32[1]{0.8413447}",
    "gelu f32[1], \"cubic\" -> f32[1] ! cubic",
    "gelu_backward f32[2]{2}, f32[2], \"none\" -> f32[2]{1 2.166631}",
    "gelu_backward f32[2]{2}, f32[2], \"tanh\" -> f32[2]{1 2.165928}",
    "dropout f32[2], 0.5, false -> f32[2]",
    "dropout f32[2], 1.0, true -> f32[2]{0}",

    // Reductions
    "sum i1[3]{1}, N -> i64[]{3}",
    "sum f32[0], N -> f32[]{0}",
    "sum.dim_IntList f32[2,2,2], [0,-1], true, N -> f32[1,2,1]{10 18}",
    "sum.dim_IntList f32[2,2], [], false, 7 -> f64[]{6}",
    "sum.dim_IntList f16[3]{2048 1 1}, N, false, N -> f16[]{2050}",
    "sum.dim_IntList f32[]{3}, [0], true, N -> f32[]{3}",
    "prod i32[2]{3 4}, N -> i64[]{12}",
    "prod.dim_int f32[2,2], 0, false, N -> f32[2]{0 3}",
    "mean f16[2]{60000}, N -> f16[]{60000}",
    "mean i64[2], N -> f32[] ! cannot average",
    "mean.dim f32[2,3], [-1], true, N -> f32[2,1]{1 4}",
    "mean.dim f32[0], [0], false, N -> f32[]{nan}",
    "max f32[2]{nan 1} -> f32[]{nan}",
    "min i32[2]{4 -4} -> i32[]{-4}",
    "amax f32[2,2], [0], false -> f32[2]{2 3}",
    "amin f32[0,2], [0], false -> f32[2] ! empty",
    "any f32[2]{0 0.5} -> i1[]{1}",
    "all i1[0] -> i1[]{1}",
    "any.dim i1[2,2]{0 0 1 0}, 1, false -> i1[2]{0 1}",
    "all.dim i64[2,2], 0, true -> i1[1,2]{0 1}",
    "var.correction f32[3], N, N, false -> f32[]{1}",
    "var.dim f32[2], [0], false, false -> f32[]{0.25}",
    "std.correction f32[2]{0 4}, [0], 1.5, false -> f32[]{4}",
    "var_mean.correction f32[2,2]{0 2 1000 1004}, [1], 0, true -> f32[2,1]{1 4}, f32[2,1]{1 1002}",
    "logsumexp f32[2,2]{100 100 -inf -inf}, [1], false -> f32[2]{100.6931 -inf}",
    "_softmax f32[2,2]{1000 0 1001 -inf}, 0, false -> f32[2,2]{0.2689414 1 0.7310586 0}",
    "_softmax f16[2]{1}, -1, true -> f32[2]{0.5}",
    "softmax.int i64[], 0, 6 -> f32[]{1}",
    "_log_softmax f32[2], 0, false -> f32[2]{-1.313262 -0.3132617}",

    // Norms
    "layer_norm f32[1,2]{0 4}, [2], N, N, 5.0, false -> f32[1,2]{-0.6666667 0.6666667}",
    "layer_norm f32[1,2], [3], N, N, 0.0, false -> f32[1,2] ! sizes differ",
    "native_layer_norm f32[1,2]{0 4}, [2], f32[2]{2 3}, f32[2]{1}, 0.0 -> f32[1,2]{-1 4}, f32[1,1]{2}, "
    "f32[1,1]{0.5}",
    "rms_norm f32[2]{1 7}, [2], f32[2]{5 10}, N -> f32[2]{1 14}",
    "group_norm f32[1,4,1]{0 2 4 8}, 2, f32[4], f32[4]{1}, 0.0, false -> f32[1,4,1]{1 2 -1 4}",
    "batch_norm f32[1,2,2], f32[2]{2}, N, f32[2]{1}, f32[2]{3 15}, false, 0.1, 1.0, false -> f32[1,2,2]{-1 0 "
    "0.5 1}",

    // Products
    "mm f32[2,3], f32[3,2] -> f32[2,2]{10 13 28 40}",
    "mm i64[2,3], i64[3,2] -> i64[2,2]{10 13 28 40}",
    "mm f32[2,0], f32[0,1] -> f32[2,1]{0}",
    "mm f8E4M3FNUZ[1,2]{240}, bf16[2,1]{2} -> bf16[1,1]{960}",
    "mm f32[4,128], f32[64,32] -> f32[4,32] ! torch.aten.mm: inner sizes differ: [4,128] and [64,32]",
    "mm f16[1,1], f32[1,1] -> f32[1,1] ! element types differ",
    "bmm f32[2,1,2], f32[2,2,1] -> f32[2,1,1]{1 13}",
    "bmm f32[2,1,2], f32[1,2,1] -> f32[2,1,1] ! batch sizes differ",
    "dot f32[3], f32[3] -> f32[]{5}",
    "matmul f32[2,1,2], f32[2,2] -> f32[2,1,2]{2 3 6 11}",
    "matmul f32[2], f32[2,2,1] -> f32[2,1]{1 3}",
    "matmul f32[2,2], f32[2] -> f32[2]{1 3}",
    "addmm f32[2]{1 2}, f32[1,2], f32[2,2], 10, 2 -> f32[1,2]{14 26}",
    "baddbmm f32[]{nan}, f32[1,1,2], f32[1,2,1], 0, 1 -> f32[1,1,1]{1}",
    "linear f32[2,1,2], f32[2,2], N -> f32[2,1,2]{1 3 3 13}",
    "linear f16[1]{683}, f16[1,1]{3}, f16[1]{-2048} -> f16[1]{1}",
    "conv1d f32[1,4], f32[1,1,2]{1 10}, f32[1]{100}, [2], [1], [1], 1 -> f32[1,3]{100 121 103}",
    "conv2d f32[1,1,2,2], f32[1,1,3,3], N, [1], [0], [1], 1 -> f32[1,1,1,1] ! larger than the padded input",
    "convolution f32[1,1,2]{1 2}, f32[1,1,3]{1 10 100}, N, [2], [0], [1], true, [1], 1 -> f32[1,1,6]{1 10 "
    "102 20 200 0}",

    // Attention: with equal scores, a query averages the values that it sees.
    "scaled_dot_product_attention f32[2,1]{0}, f32[3,1], f32[3,1], N, 0.0, true, N -> f32[2,1]{0 0.5}",
    "scaled_dot_product_attention f32[2,1]{0}, f32[2,1], f32[2,1], i1[2,2]{0 1 0 0}, 0.0, false -> "
    "f32[2,1]{1 0}",
    "scaled_dot_product_attention f32[1,4]{0.5}, f32[2,4]{0 0 0 0 1 1 1 1}, f32[2,1], N, 0.0, false, N -> "
    "f32[1,1]{0.7310586}",
    "scaled_dot_product_attention f32[4,1,1], f32[2,1,1], f32[2,1,1], N, 0.0, false, N, true -> f32[4,1,1]{0 "
    "0 1 1}",
    "scaled_dot_product_attention f32[1,1], f32[1,1], f32[1,1], N, 1.0, false -> f32[1,1]{0}",
    "_scaled_dot_product_flash_attention_for_cpu f32[1,1,1,1]{1}, f32[1,1,2,1], f32[1,1,2,1], 0.0, false, "
    "f32[1,2]{0 -2}, 3.0 -> f32[1,1,1,1]{0.7310586}, f32[1,1,1]{1.313262}",

    // Losses
    "nll_loss_forward f32[3,2], i64[3]{1 -100 0}, N, 1, -100 -> f32[]{-2.5}, f32[]{2}",
    "nll_loss_forward f32[2,2], i64[2]{1 0}, f32[2]{2 3}, 0, -100 -> f32[2]{-3 -4}, f32[]{0}",
    "nll_loss_forward f32[3], i64[]{2}, f32[3]{4}, 2, -100 -> f32[]{-8}, f32[]{4}",
    "nll_loss_forward f32[1,2], i64[1]{2}, N, 1, -100 -> f32[], f32[] ! 2",
    "nll_loss_backward f32[]{6}, f32[3,2], i64[3]{1 -100 0}, N, 1, -100, f32[]{2} -> f32[3,2]{0 -3 0 0 -3 0}",
    "nll_loss_backward f32[2]{1 2}, f32[2,2], i64[2]{1 0}, f32[2]{2 3}, 0, -100, f32[] -> f32[2,2]{0 -3 -4 "
    "0}",
    "nll_loss_backward f32[], f32[1,2], i64[1]{2}, N, 2, -100, f32[] -> f32[1,2] ! 2",

    // Complex numbers
    "view_as_complex f32[2,2] -> cf64[2]",
    "view_as_real cf64[2] -> f32[2,2]",
    "real cf64[2] -> f32[2]{0 2}",
    "imag cf64[2] -> f32[2]{1 3}",
    "polar f32[1]{2}, f32[1]{1} -> cf64[1]{1.080605 1.682942}",
    "mul.Tensor cf64[2]{1 2 0 1}, cf64[1]{3 4} -> cf64[2]{-5 10 -4 3}",
    "mul.Tensor f32[1]{2}, cf64[1]{3 4} -> cf64[1]{6 8}",
    "add.Scalar cf64[1]{1 2}, 3, 2 -> cf64[1]{7 2}",
    "sub.Tensor cf64[1]{1 2}, cf64[1]{3 5}, 1 -> cf64[1]{-2 -3}",
    "slice.Tensor cf64[3], 0, 1, 2, 1 -> cf64[1]{2 3}",
    "index_select cf64[2], 0, i64[1]{1} -> cf64[1]{2 3}",
    "cat [cf64[1]{1 2}, f32[1]{3}, i64[1]{4}], 0 -> cf64[3]{1 2 3 0 4 0}",
    "erf cf64[1] -> cf64[1] ! complex",

    // What no export on a CPU shows: GPU kernels' ops, and the FX importer's numbers as tensors
    "_scaled_dot_product_efficient_attention f32[1,1,1,1], f32[1,1,2,1]{0}, f32[1,1,2,1]{2 4}, N, true, 0.0, "
    "false, N -> f32[1,1,1,1]{3}, f32[1,1,2]{0.6931472 0}, i64[]{0}, i64[]{0}",
    "_scaled_dot_product_flash_attention f32[1,1,2,1], f32[1,1,2,1]{0}, f32[1,1,2,1]{2 4}, 0.0, true, false, "
    "N -> f32[1,1,2,1]{2 3}, f32[1,1,2]{0 0.6931472}",
    "_scaled_dot_product_cudnn_attention f32[1,1,1,1], f32[1,1,2,1]{0}, f32[1,1,2,1]{2 4}, f32[2]{-inf 1}, "
    "true, 0.0, false, false, N -> f32[1,1,1,1]{4}, f32[1,1,1,1]{1}",
    "_scaled_mm f8E4M3FN[1,2]{1 2}, f8E4M3FN[2,1]{3 4}, f32[]{2}, f32[]{0.25}, N, N, 6, false -> "
    "f32[1,1]{5.5}",
    "_weight_int8pack_mm f16[1,2]{1 2}, i8[1,2]{3 -4}, f16[1]{0.5} -> f16[1,1]{-2.5}",
    "subtract.Tensor bf16[]{3}, f32[]{1}, 1 -> bf16[]{2}",
    "subtract.Tensor bf16[]{3}, f32[]{1}, 1 -> f32[]{2}",

    // What tests/pytorch/record_calls.py cannot record: ops for GPUs, retired ones, and those on lists or
    // quantised types
    "_scaled_dot_product_flash_attention_backward f32[1,1,2,1]{-1.5 0.4}, f32[1,1,2,1]{0.7 0.3}, "
    "f32[1,1,2,1]{0.1 0.6}, f32[1,1,2,1]{-0.5 -0.2}, f32[1,1,2,1]{-0.5 -0.3443776}, f32[1,1,2]{0.035 "
    "0.7463501}, N, N, 2, 2, 0.0, true, i64[], i64[], 0.5 -> f32[1,1,2,1]{0 0.007489463}, "
    "f32[1,1,2,1]{-0.004493678 0.004493678}, f32[1,1,2,1]{-1.307496 0.2074965}",
    "_scaled_dot_product_efficient_attention_backward f32[1,1,2,1]{-1.5 0.4}, f32[1,1,2,1]{0.7 0.3}, "
    "f32[1,1,2,1]{0.1 0.6}, f32[1,1,2,1]{-0.5 -0.2}, f32[1,1,2,2]{-1 -0.6 -0.9 -0.1}, f32[1,1,2,1]{-0.5 "
    "-0.2882645}, f32[1,1,3]{-0.965 0.3384446 0}, i64[], i64[], 0.0, [true, true, true, true], true, 0.5 -> "
    "f32[1,1,2,1]{0 0.006229576}, f32[1,1,2,1]{-0.003737745 0.003737745}, f32[1,1,2,1]{-1.382314 0.282314}, "
    "f32[1,1,2,2]{0 -0 -0.0249183 0.0249183}",
    "_scaled_dot_product_cudnn_attention_backward f32[1,1,2,1]{-1.5 0.4}, f32[1,1,2,1]{0.7 0.3}, "
    "f32[1,1,2,1]{0.1 0.6}, f32[1,1,2,1]{-0.5 -0.2}, f32[1,1,2,1]{-0.5 -0.2882645}, f32[1,1,2,1]{-0.965 "
    "0.3384446}, i64[], i64[], f32[1,1,2,2]{-1 -0.6 -0.9 -0.1}, N, N, 2, 2, 0.0, true, 0.5 -> f32[1,1,2,1]{0 "
    "0.006229576}, f32[1,1,2,1]{-0.003737745 0.003737745}, f32[1,1,2,1]{-1.382314 0.282314}",
    "_fused_rms_norm_backward f32[2,2]{-1.6 -0.1 3.6 -1.8}, f32[2,2]{-0.2 -1 0.4 0.3}, [2], "
    "f32[2,1]{0.8111071 0.942809}, f32[2]{-0.4 -0.5}, [true, true] -> f32[2,2]{0.5096101 -0.0069371 "
    "-1.306356 0.8869947}, f32[2]{1.617199 -0.4280062}",
    "cudnn_batch_norm f32[2,1]{1 3}, f32[1]{2}, f32[1]{1}, N, N, true, 0.1, 0.0 -> f32[2,1]{-1 3}, "
    "f32[1]{2}, f32[1]{1}, ui8[0]",
    "convolution_overrideable f32[1,1,3], f32[1,1,2]{1 10}, N, [1], [0], [1], false, [0], 1 -> f32[1,1,2]{10 "
    "21}",
    "mm.dtype f16[1,2]{2048 1}, f16[2,1]{1}, 6 -> f32[1,1]{2049}",
    "bmm.dtype f16[1,1,2]{2048 1}, f16[1,2,1]{1}, 6 -> f32[1,1,1]{2049}",
    "cuda f32[2] -> f32[2]",
    "cholesky f32[2,2]{4 2 2 10}, true -> f32[2,2]{2 1 0 3}",
    "index_put_impl f32[3], [i64[2]{2 2}], f32[2]{5 6}, true, false -> f32[3]{0 1 13}",
    "bernoulli.float f32[3], 1.0, N -> f32[3]{1}",
    "normal f32[2], 3.0, 0.0, N -> f32[2]{3}",
    "tensor [[1, 2], [3, 4]], N, N, false -> i64[2,2]{1 2 3 4}",
    "is_contiguous.memory_format f32[1,2,2,2], 2 -> =i1[]{0}",
    "sym_is_contiguous f32[2], 0 -> =i1[]{1}",
    "sym_constrain_range_for_size 3, 0, 3 ->",
    "_assert_tensor_metadata f32[2], N, N, 6, N, N ->",
    "__is__ N, N -> =i1[]{1}",
    "__isnot__ f32[1], N -> =i1[]{1}",
    "__getitem__.t [4, 5, 6], -1 -> =i64[]{6}",
    "add.t [4], [5] -> [=i64[]{4}, =i64[]{5}]",
    "append.t [4], 5 -> [=i64[]{4}, =i64[]{5}]",
    "_set_item.t [4, 5], 0, 6 -> [=i64[]{6}, =i64[]{5}]",
    "len.t [4, 5] -> =i64[]{2}",
    "_assert_scalar true, \"it holds\" ->",
    "list.t [4] -> [=i64[]{4}]",
    "slice.t [4, 5, 6], N, N, 2 -> [=i64[]{4}, =i64[]{6}]",
    "eq.device (device.with_index \"cpu\", 0 -> \"!torch.Device\"), \"cpu\" -> =i1[]{1}",
    "eq.str (format \"plain\" -> \"!torch.str\"), \"plain\" -> =i1[]{1}",
    "int_repr (quantize_per_tensor f32[3]{-1 0.3 99}, 0.25, 2, 12 -> \"!torch.vtensor\") -> i8[3]{-2 3 127}",
    "int_repr (quantize_per_tensor.tensor_qparams f32[2]{-1 0.3}, f32[]{0.25}, i64[]{2}, 13 -> "
    "\"!torch.vtensor\") -> ui8[2]{0 3}",
    "int_repr (quantize_per_channel f32[1,2]{1}, f64[2]{0.5 0.25}, i64[2]{0 1}, 1, 12 -> \"!torch.vtensor\") "
    "-> i8[1,2]{2 5}",
    "dequantize.self (_make_per_tensor_quantized_tensor i8[2]{-2 3}, 0.25, 2 -> \"!torch.vtensor\") -> "
    "f32[2]{-1 0.25}",
    "dequantize.tensor (_make_per_channel_quantized_tensor i8[2]{2 5}, f64[2]{0.5 0.25}, i64[2]{0 1}, 0 -> "
    "\"!torch.vtensor\") -> f32[2]{1}",

    // Forms with `out=`
    "mul.out f32[2]{2 3}, f32[2]{4 5}, f64[0] -> f64[2]{8 15}",
    "clamp.Tensor_out f32[2]{-1 9}, f32[]{0}, f32[]{5}, f32[2] -> f32[2]{0 5}",
    "sort.values f32[2]{3 1}, 0, false, f32[2], i64[2] -> f32[2]{1 3}, i64[2]{1 0}",
    "max.out f32[2]{3 1}, f32[2]{2}, f32[2] -> f32[2]{3 2}",
    // NOLINTEND(bugprone-suspicious-missing-comma)
};

}  // namespace tidemill::frontend
