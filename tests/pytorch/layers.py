"""Samples of what OpInfo lacks: gradients, recurrent layers, quantisation and the ops behind fused kernels.

They are exported with no decomposition, so that each op reaches the program under its own name.
"""

import torch
import torch.ao.quantization.fx._decomposed
from torch import rand, randn, tensor
from torch.nn import functional

aten = torch.ops.aten
decomposed = torch.ops.quantized_decomposed
ALL = [True] * 3


def activation_gradients(g, x):
    return (
        aten.threshold_backward(g, x, 0.1),
        aten.leaky_relu_backward(g, x, 0.2, False),
        aten.hardtanh_backward(g, x, -0.5, 0.5),
        [aten.elu_backward(g, 1.5, 2, 0.5, is_result, x) for is_result in (False, True)],
        [aten.gelu_backward(g, x, approximate=form) for form in ("none", "tanh")],
        aten.tanh_backward(g, x),
        aten.sigmoid_backward(g, x),
        aten.silu_backward(g, x),
        aten.mish_backward(g, x),
        aten.softplus_backward(g, x, 2, 1),
        aten.log_sigmoid_backward(g, x, torch.exp(-x.abs())),
        aten.hardsigmoid_backward(g, 4 * x),
        aten.hardswish_backward(g, 4 * x),
        aten.hardshrink_backward(g, x, 0.5),
        aten.glu_backward(g[:, :2], x, 1),
        aten._log_softmax_backward_data(g, x, 0, torch.float32),
        aten.log_sigmoid_forward(x)[0],
        aten._prelu_kernel(x, g),
        aten.slice_backward(g, [3, 9], 1, 1, 9, 2),
        aten.select_backward(g, [3, 2, 4], 1, -1),
    )


def loss_gradients(x, y, classes, weights):
    total = aten.nll_loss_forward(x, classes, weights, 1, 2)[1]
    return (
        aten.mse_loss_backward(x[0, 0], x, y, 1),
        aten.huber_loss_backward(y, x, y, 0, 0.3),
        aten.smooth_l1_loss_backward(x[0, 0], x, y, 2, 0.3),
        aten.binary_cross_entropy(x, y, weights),
        aten.binary_cross_entropy_backward(x[0, 0], x, y, weights, 1),
        aten.soft_margin_loss(x, y),
        aten.kl_div(x, y, 2),
        aten.nll_loss_backward(x[0, 0], x, classes, weights, 1, 2, total),
        [aten.embedding_dense_backward(x, classes, 5, 2, scales) for scales in (False, True)],
    )


def norm_gradients(g, x, gain, bias):
    layer = aten.native_layer_norm(x, [4], gain, bias, 1e-5)
    group = aten.native_group_norm(x, gain, bias, 2, 4, 4, 2, 1e-5)
    batch = aten._native_batch_norm_legit(x, gain, bias, True, 0.1, 1e-5)
    return (
        layer,
        group,
        batch,
        aten._native_batch_norm_legit_no_training(x, gain, bias, bias, gain, 0.1, 1e-5)[0],
        aten._native_batch_norm_legit_functional(x, gain, bias, bias, gain, True, 0.1, 1e-5),
        aten._weight_norm_interface(x, gain[:2, None, None], 0),
        aten.native_layer_norm_backward(g, x, [4], *layer[1:], gain, bias, ALL),
        aten.native_group_norm_backward(g, x, *group[1:], gain, 2, 4, 4, 2, ALL),
        [
            aten.native_batch_norm_backward(g, x, gain, bias, gain, *batch[1:], t, 1e-5, ALL)
            for t in (True, False)
        ],
    )


def convolution_gradients(x, weight):
    results = []
    for transposed in (False, True):
        geometry = ([2, 3], [1, 0], [1, 2], transposed, [1, 0] if transposed else [0, 0], 2)
        y = aten.convolution(x, weight, None, *geometry)
        results.append((y, aten.convolution_backward(y, x, weight, [4], *geometry, ALL)))
    columns = aten.im2col(x, [2, 3], [2, 1], [1, 0], [1, 2])
    return results, columns, aten.col2im(columns, [6, 7], [2, 3], [2, 1], [1, 0], [1, 2])


def pooling_gradients(x):
    window = ([3, 2], [2, 2], [1, 0], True)
    means = aten.avg_pool2d(x, *window, False)
    adapted = aten._adaptive_avg_pool2d(x, [4, 3])
    peaks, places = aten.adaptive_max_pool2d(x, [2, 3])
    return (
        aten.avg_pool2d_backward(means, x, *window, False, None),
        aten._adaptive_avg_pool2d_backward(adapted, x),
        aten.adaptive_max_pool2d_backward(peaks, x, places),
    )


def images(x, matrices):
    grid = aten.affine_grid_generator(matrices, [1, 2, 3, 4], False)
    return (
        aten.affine_grid_generator(matrices, [1, 2, 3, 4], True),
        [
            aten.grid_sampler_2d(x, grid, mode, border, mode == border)
            for mode in range(3)
            for border in range(3)
        ],
        aten.upsample_bilinear2d(x, [7, 3], True),
        aten.upsample_bilinear2d.vec(x, None, False, [1.7, 2.0]),
        aten.upsample_nearest2d(x, [8, 10], 1.7, 2.0),
        aten._upsample_bicubic2d_aa(x, [2, 7], False),
        aten.reflection_pad2d(x, [1, 2, 0, 3]),
        aten.replication_pad2d(x, [1, 2, -1, 3]),
        aten.pixel_unshuffle(aten.pixel_shuffle(x.repeat(1, 2, 1, 1), 2), 2),
        aten.channel_shuffle(x.repeat(1, 3, 1, 1), 2),
    )


def transforms(x):
    spectrum = aten._fft_r2c(x, [1], 1, True)
    window = torch.hann_window(16)
    frames = torch.stft(x, 16, 4, window=window, return_complex=True)
    return (
        spectrum[:, :20],
        aten._fft_c2r(spectrum, [1], 2, 1200)[:, :20],
        aten._fft_c2c(spectrum, [0, 1], 0, False)[:, :20],
        torch.istft(frames, 16, 4, window=window)[:, :20],
        [
            make(6, periodic=False)
            for make in (torch.hamming_window, torch.blackman_window, torch.bartlett_window)
        ],
        torch.fft.fftfreq(5, 0.5),
        torch.fft.rfftfreq(6),
    )


def complex_numbers(x, y):
    a, b = torch.complex(x, y), torch.polar(y, x)
    return (
        a / b,
        a @ b.mH,
        a.abs(),
        a.angle(),
        a.exp(),
        a.log(),
        a.sqrt(),
        -(a**3),
        a.sum(0),
        a.mean(),
        a == b,
    )


def quantization(x, scales, zeros):
    whole = decomposed.quantize_per_tensor(x, 0.02, 3, -100, 100, torch.int8)
    rows = decomposed.quantize_per_channel(x, scales, zeros, 0, 0, 255, torch.uint8)
    return (
        whole,
        rows,
        decomposed.dequantize_per_tensor(whole, 0.02, 3, -100, 100, torch.int8),
        decomposed.dequantize_per_channel(rows, scales, zeros, 0, 0, 255, torch.uint8),
        torch.fake_quantize_per_tensor_affine(x, 0.1, 2, -8, 7),
        torch.fake_quantize_per_channel_affine(x, scales, zeros.int(), 0, 0, 15),
        torch._int_mm(whole, whole.T),
        x.view(torch.int16),
        whole.view(torch.int32),
    )


def recurrent_layers(x, h, *weights):
    def parameters(gates, count):
        first, rest = weights[0][: gates * 2], weights[1][: gates * 2]
        return [first, rest, first[:, 0], rest[:, 1]] * count

    cell = parameters(4, 1)
    return (
        aten.lstm(x, [h, -h], parameters(4, 2), True, 2, 0.0, False, False, False),
        aten.gru(x.transpose(0, 1), h, parameters(3, 2), True, 1, 0.0, False, True, True),
        aten.rnn_tanh(x, h[:1], parameters(1, 1)[:2], False, 1, 0.0, False, False, False),
        aten.rnn_relu(x, h, parameters(1, 2), True, 2, 0.0, False, False, False),
        aten.lstm_cell(x[0], [h[0], h[1]], *cell),
        aten.gru_cell(x[0], h[0], *parameters(3, 1)),
        aten.rnn_tanh_cell(x[0], h[0], *parameters(1, 1)),
    )


def attention(q, k, mask):
    return (
        aten._scaled_dot_product_attention_math(q, k, -k, mask, enable_gqa=True),
        functional.scaled_dot_product_attention(q, k, -k, is_causal=True, enable_gqa=True),
    )


def bags(table, indices, starts):
    return [aten._embedding_bag(table, indices, starts, False, mode)[0] for mode in range(3)], (
        aten._cdist_forward(table, table[:2], 3.0, None),
        aten._pdist_forward(table, 1.0),
        aten.index_copy(table, 0, starts[2:], table[:1]),
        table[table[:, 0] > 0],
    )


def image_gradients(x, g, grid):
    shape, size = list(x.shape), list(g.shape[2:])
    return (
        aten.upsample_nearest2d_backward(g, size, shape),
        aten.upsample_nearest2d_backward(g[..., :6, :4], [6, 4], shape),
        aten.upsample_bilinear2d_backward(g, size, shape, True),
        aten.upsample_bicubic2d_backward(g, size, shape, False),
        aten._upsample_bilinear2d_aa_backward(x, shape[2:], list(g.shape), False),
        aten.reflection_pad2d_backward(g, x, [1, 0, 2, 2]),
        aten.replication_pad2d_backward(g, x, [0, 1, 3, 1]),
        [aten.grid_sampler_2d_backward(x, g, grid, mode, 2 - mode, False, ALL[:2]) for mode in range(3)],
    )


def attention_gradients(g, q, k, mask):
    result, sums = aten._scaled_dot_product_flash_attention_for_cpu(q, k, -k, attn_mask=mask)
    backward = aten._scaled_dot_product_flash_attention_for_cpu_backward
    return backward(g, q, k, -k, result, sums, 0.0, False, attn_mask=mask)


LAYERS = {
    image_gradients: lambda: (randn(1, 2, 3, 4), randn(1, 2, 7, 5), randn(1, 3, 4, 2)),
    attention_gradients: lambda: (randn(1, 4, 3, 8), randn(1, 4, 3, 8), randn(1, 4, 5, 8), randn(3, 5)),
    activation_gradients: lambda: (randn(3, 4), randn(3, 4)),
    loss_gradients: lambda: (rand(4, 3), rand(4, 3), tensor([0, 2, 1, 0]), rand(3)),
    norm_gradients: lambda: (randn(2, 4, 4), randn(2, 4, 4), rand(4), randn(4)),
    convolution_gradients: lambda: (randn(1, 4, 6, 7), randn(4, 2, 3, 2)),
    pooling_gradients: lambda: (randn(1, 2, 6, 7),),
    images: lambda: (randn(1, 2, 5, 5), randn(1, 2, 3)),
    transforms: lambda: (randn(2, 1200),),
    complex_numbers: lambda: (randn(2, 3), rand(2, 3)),
    quantization: lambda: (randn(3, 8), rand(3) / 20, tensor([1, 5, 9])),
    recurrent_layers: lambda: (randn(5, 3, 2), randn(2, 3, 2), randn(8, 2), randn(8, 2)),
    attention: lambda: (randn(1, 4, 3, 8), randn(1, 2, 5, 8), randn(3, 5)),
    bags: lambda: (randn(5, 3), tensor([4, 0, 1, 1, 3]), tensor([0, 2, 2])),
}
