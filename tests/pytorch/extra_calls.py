"""Calls for record_calls.py that PyTorch's op samples lack."""

from functools import partial

import torch
import torch.ao.quantization.fx._decomposed
from torch import nn
from torch.nn.utils import rnn

aten, prims, decomposed = torch.ops.aten, torch.ops.prims, torch.ops.quantized_decomposed


def numbers(*shape):
    return torch.randn(shape).round(decimals=1)


def run_recurrent_layers():
    x, lengths = numbers(6, 3, 2), torch.tensor([5, 3, 3])
    kinds = [(nn.LSTM, nn.LSTMCell, {}), (nn.GRU, nn.GRUCell, {}), (nn.RNN, nn.RNNCell, {})]
    for layer_kind, cell_kind, options in [*kinds, (nn.RNN, nn.RNNCell, {"nonlinearity": "relu"})]:
        cell_kind(2, 2, **options)(x[0])
        for depth in (1, 2):
            layer = layer_kind(2, 2, depth, bidirectional=True, **options)
            layer(x)
            packed, _ = layer(rnn.pack_padded_sequence(x, lengths))
            rnn.pad_packed_sequence(packed, batch_first=depth == 1, padding_value=9, total_length=4 + depth)
    rnn.pack_padded_sequence(x.transpose(0, 1), lengths, batch_first=True)


def ctc_losses():
    """Yields functions of log-probabilities [6, 3, 4]. The last transcript is too long for its time."""
    labels, durations, lengths = torch.tensor([[1, 1, 2], [3, 2, 1], [2, 2, 2]]), [6, 4, 3], [3, 0, 3]
    for reduction, zero_infinity in enumerate([False, True, True]):
        for form in (list, torch.tensor):
            for given in (labels, labels[::2].flatten()):
                yield partial(
                    torch.ctc_loss,
                    targets=given,
                    input_lengths=form(durations),
                    target_lengths=form(lengths),
                    blank=0,
                    reduction=reduction,
                    zero_infinity=zero_infinity,
                )
    yield lambda x: torch.ctc_loss(x[:, 0], torch.tensor([0, 2]), [5], [2], 3)


def run_ctc_losses(watcher):
    x = numbers(6, 3, 4).log_softmax(-1)
    for loss in ctc_losses():
        with watcher, torch.inference_mode():
            loss(x)
        differentiate(watcher, loss, x)
    with watcher:
        operands = x, torch.tensor([[1, 1], [3, 2], [2, 1]]), torch.tensor([6, 4, 5]), torch.tensor([2, 1, 2])
        aten._ctc_loss_backward.Tensor(numbers(3), *operands, *aten._ctc_loss.Tensor(*operands), 0)


def differentiate(watcher, function, *inputs):
    variables = [x.clone().requires_grad_() for x in inputs]
    result = function(*variables)
    seed = numbers(*result.shape)
    with watcher:
        torch.autograd.grad(result, variables, seed)


def run_backward_passes(watcher):
    attend = nn.functional.scaled_dot_product_attention
    mask = numbers(2, 3).masked_fill(torch.tensor([[False, True, False], [False, False, False]]), -torch.inf)
    for options in ({"is_causal": True, "scale": 0.5}, {"attn_mask": mask}, {"enable_gqa": True}):
        heads = 1 if "enable_gqa" in options else 2
        differentiate(watcher, partial(attend, **options), numbers(1, 2, 2, 2), *numbers(2, 1, heads, 3, 2))
    differentiate(watcher, lambda v, g: torch._weight_norm(v, g, 0), numbers(2, 3), numbers(2, 1))
    bags = partial(
        nn.functional.embedding_bag, torch.tensor([2, 0, 2, 1, 1]), offsets=torch.tensor([0, 2, 2])
    )
    differentiate(
        watcher,
        lambda w, s: bags(w, mode="sum", per_sample_weights=s, padding_idx=0),
        numbers(3, 2),
        numbers(5),
    )


def run_single_ops():
    x, y, image = numbers(2, 3), numbers(3, 2), numbers(1, 2, 3, 3)
    convolution = image, numbers(2, 2, 2, 2), numbers(2), [1, 2], [1, 0], [1, 1], False, [0, 0], 1
    aten._convolution(*convolution, False, False, True, True)
    aten._convolution.deprecated(*convolution, False, False, True)
    aten._int_mm(
        torch.randint(-128, 128, (3, 8), dtype=torch.int8), torch.randint(-128, 128, (8, 2), dtype=torch.int8)
    )
    aten._batch_norm_no_update(x, *numbers(3, 3), numbers(3).abs(), 0.1, 0.5)
    aten._weight_norm(x, numbers(2, 1), 0)
    aten.frobenius_norm.dim(x, [1], True)
    aten.linalg_matrix_rank.default(y @ x, 0.01)
    aten.soft_margin_loss_backward(numbers(), x, y.T.sign(), 1)
    aten.special_multigammaln(x.abs() + 2, 3)
    aten.swapdims(image, 1, 3)
    aten._reshape_alias(x, [3, 2], [2, 1])
    aten._weight_norm_interface(x, numbers(1, 3), 1)
    aten.affine_grid_generator(x[None], [1, 1, 2, 3], False)
    aten.chain_matmul([x, y, x])
    aten.embedding_backward(y, torch.tensor([1, 3, 1]), 4, 3, True, False)
    aten.fft_fftfreq(5, 0.5)
    aten.fft_rfftfreq(6, 2.0)
    aten.ger(x[0], y[0])
    aten.kron(x, y)
    aten.linalg_matmul(x, y)
    aten.norm.ScalarOpt_dtype(x, 3, dtype=torch.float64)
    aten.norm.ScalarOpt_dim_dtype(x, 1, [1], True, dtype=torch.float64)
    torch.istft(
        torch.stft(numbers(8), 4, 2, window=torch.ones(4), return_complex=True), 4, 2, window=torch.ones(4)
    )
    for window in (aten.bartlett_window, aten.blackman_window, aten.hamming_window, aten.hann_window):
        window.default(5)
        window.periodic(6, False)
    aten.hamming_window.periodic_alpha(5, True, 0.6)
    aten.hamming_window.periodic_alpha_beta(5, False, 0.6, 0.3)
    for draw in (aten.rand, aten.randn):
        draw.generator([2, 3], generator=None)
    for draw in (aten.rand_like, aten.randn_like):
        draw.generator(x, generator=None)
    aten.randint.low_generator(2, 9, [3], generator=None)
    aten.randint.generator(9, [3], generator=None)
    aten.randperm.generator(4, generator=None)
    getattr(aten.random, "from")(x, 2, 9)
    aten.random.to(x, 9)
    prims.collapse(image, 1, 2)
    prims.iota(4, start=3, step=-2, dtype=torch.int32, device=x.device, requires_grad=False)
    prims.split_dim(numbers(2, 6), 1, 2)
    prims.sum(image, [1, 3])
    prims.var(image, [2], 1.0)


def run_quantization():
    x, scales, zeros = (
        numbers(2, 3) * 4,
        torch.tensor([0.25, 0.5, 0.125]),
        torch.tensor([1, -2, 0], dtype=torch.int32),
    )
    aten.fake_quantize_per_tensor_affine(x, 0.25, 1, -8, 7)
    aten.fake_quantize_per_tensor_affine.tensor_qparams(x, scales[0], zeros[0], -8, 7)
    aten.fake_quantize_per_channel_affine(x, scales, zeros, 1, -8, 7)
    for parameters in ((0.25, 1), (scales[0], zeros[0])):
        levels = decomposed.quantize_per_tensor(x, *parameters, -8, 7, torch.int8)
        decomposed.dequantize_per_tensor(levels, *parameters, -8, 7, torch.int8)
    levels = decomposed.quantize_per_channel(x, scales, zeros, 1, -8, 7, torch.int8)
    decomposed.dequantize_per_channel(levels, scales, zeros, 1, -8, 7, torch.int8)


def make_extra_calls(watcher):
    run_ctc_losses(watcher)
    run_backward_passes(watcher)
    with watcher, torch.inference_mode():
        run_recurrent_layers()
        run_single_ops()
        run_quantization()
