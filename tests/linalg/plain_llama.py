"""Llama as its paper has it, in NumPy, to judge the corpus's exports by."""

import numpy as np


def logits(weight, tokens, *, layers, head_size, theta, epsilon, rounded=lambda x: x):
    """For each position of one sequence. `weight` takes a GGUF name, and `rounded` follows every op."""
    count = len(tokens)
    angles = np.arange(count)[:, None, None] * theta ** -(np.arange(0, head_size, 2) / head_size)
    future = np.triu(np.full((count, count), -np.inf), 1)

    def project(x, name):
        matrix = weight(f"{name}.weight").reshape(-1, x.shape[-1])
        return rounded((x.astype(matrix.dtype) @ matrix.T).astype(np.float64))

    def normalize(x, name):
        unit = rounded(x / np.sqrt(np.mean(x * x, -1, keepdims=True) + epsilon))
        return rounded(unit * weight(f"{name}.weight"))

    def rotate(heads):
        return rounded((heads.view(complex) * np.exp(1j * angles)).view(float))

    def attend(x, block):
        q, k, v = (project(x, f"{block}.attn_{part}").reshape(count, -1, head_size) for part in "qkv")
        k, v = (heads.repeat(q.shape[1] // heads.shape[1], 1) for heads in (rotate(k), v))
        scores = np.einsum("qhd,khd->hqk", rotate(q), k) / np.sqrt(head_size) + future
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = np.einsum("hqk,khd->qhd", shares / shares.sum(-1, keepdims=True), v)
        return project(rounded(mixed.reshape(count, -1)), f"{block}.attn_output")

    def feed_forward(x, block):
        gate = project(x, f"{block}.ffn_gate")
        silu = rounded(gate * (1 + np.tanh(gate / 2)) / 2)
        return project(rounded(silu * project(x, f"{block}.ffn_up")), f"{block}.ffn_down")

    width = weight("output_norm.weight").size
    x = weight("token_embd.weight").reshape(-1, width)[tokens].astype(np.float64)
    for block in (f"blk.{i}" for i in range(layers)):
        x = rounded(x + attend(normalize(x, f"{block}.attn_norm"), block))
        x = rounded(x + feed_forward(normalize(x, f"{block}.ffn_norm"), block))
    return project(normalize(x, "output_norm"), "output")


def to_half(x):
    return x.astype(np.float16).astype(x.dtype)


def distance(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
