"""What the ops mean that coremltools cannot evaluate, in NumPy."""

import numpy as np


def windows(x, kernel, pad, strides, fill):
    padded = np.pad(x, [(0, 0), (0, 0), pad[:2], pad[2:]], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, kernel, (2, 3))[
        :, :, :: strides[0], :: strides[1]
    ]


def conv(x, weight, pad, strides):
    groups = x.shape[1] // weight.shape[1]
    patches = np.split(windows(x, weight.shape[2:], pad, strides, 0), groups, 1)
    return np.concatenate(
        [
            np.einsum("nchwij,ocij->nohw", *pair)
            for pair in zip(patches, np.split(weight, groups), strict=True)
        ],
        1,
    )


def response_norm(x, size):
    around = [x[:, max(c - size // 2, 0) : c + (size + 1) // 2] for c in range(x.shape[1])]
    return x / (1 + 0.5 / size * np.stack([(part**2).sum(1) for part in around], 1)) ** 0.75


SPACINGS = {
    "STRICT_ALIGN_CORNERS": lambda old, new: np.linspace(0, old - 1, new),
    "ALIGN_CORNERS": lambda old, new: np.linspace(0, old - 1, new) if new > 1 else [(old - 1) / 2],
    "DEFAULT": lambda old, new: np.arange(new) * old / new,
    "OFFSET_CORNERS": lambda old, new: (np.arange(new) + 0.5) * (old - 1) / new,
    "UNALIGN_CORNERS": lambda old, new: (np.arange(new) + 0.5) * old / new - 0.5,
}


def resize(x, sizes, mode):
    def line(values, size):
        return np.interp(SPACINGS[mode](len(values), size), np.arange(len(values)), values)

    return np.apply_along_axis(line, 3, np.apply_along_axis(line, 2, x, sizes[0]), sizes[1])


def sample(x, pixels, sampling, padding, fill):
    """`pixels` is [batch, height, width, 2], each a column and then a row."""
    margin = 64
    mode = {"border": "edge", "reflection": "reflect"}.get(padding, padding)
    padded = np.pad(
        x,
        [(0, 0), (0, 0), (margin,) * 2, (margin,) * 2],
        mode,
        **{"constant_values": fill} if mode == "constant" else {},
    )
    pixels = (np.round(pixels) if sampling == "nearest" else pixels).astype(np.float64) + margin
    total = 0
    for corner in np.ndindex(2, 2):
        place = np.floor(pixels).astype(int) + corner
        values = padded[np.arange(len(x))[:, None, None], :, place[..., 1], place[..., 0]]
        total += values * (1 - abs(pixels - place)).prod(-1, keepdims=True)
    return total.transpose(0, 3, 1, 2)


def overlap(a, b):
    sides = np.minimum(a[:2] + a[2:] / 2, b[:2] + b[2:] / 2) - np.maximum(
        a[:2] - a[2:] / 2, b[:2] - b[2:] / 2
    )
    shared = sides.clip(0).prod()
    return shared / (a[2:].prod() + b[2:].prod() - shared)


def suppress(boxes, scores, floor, iou_threshold, max_boxes, per_class_suppression):
    indices = np.full((len(boxes), max_boxes), -1)
    for row, box, score in zip(indices, boxes, scores, strict=True):
        kept = []
        for i in np.argsort(-score.max(1)):
            rivals = [j for j in kept if not per_class_suppression or score[j].argmax() == score[i].argmax()]
            if not kept or (
                score[i].max() >= floor and all(overlap(box[i], box[j]) <= iou_threshold for j in rivals)
            ):
                kept.append(i)
        row[: len(kept)] = kept[:max_boxes]
    taken = [
        np.take_along_axis(x, indices[..., None], 1) * (indices[..., None] >= 0) for x in (boxes, scores)
    ]
    return [*taken, indices, (indices >= 0).sum(1)]


ACTIVATIONS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "hard_sigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "tanh": np.tanh,
    "relu": lambda x: x.clip(0),
    "linear": lambda x: x,
}


def step(name, x, h, c, weight_ih, weight_hh, bias, **options):
    gate = ACTIVATIONS[options.get("recurrent_activation", "sigmoid")]
    activation = ACTIVATIONS[options.get("activation", "tanh")]
    from_x, from_h = x @ weight_ih.T + options.get("input_bias", 0), h @ weight_hh.T + bias
    if name == "rnn":
        return activation(from_x + from_h), c
    if name == "gru":
        reset, _, update = np.split(gate(from_x + from_h), 3, 1)
        from_h = (
            np.tile(reset, 3) * from_h if options.get("reset_after") else (reset * h) @ weight_hh.T + bias
        )
        return (1 - update) * activation(np.split(from_x + from_h, 3, 1)[1]) + update * h, c
    i, f, o, z = np.split(from_x + from_h, 4, 1)
    peep_i, peep_f, peep_o = np.split(options.get("peephole", np.zeros(3)), 3)
    c = gate(f + peep_f * c) * c + gate(i + peep_i * c) * ACTIVATIONS[options.get("cell_activation", "tanh")](
        z
    )
    c = c.clip(-options.get("clip", np.inf), options.get("clip", np.inf))
    return gate(o + peep_o * c) * activation(c), c


def recur(name, x, initial_h, initial_c=None, direction="forward", output_sequence=False, **arguments):
    if direction == "bidirectional":
        h, c = np.split(initial_h, 2, 1), np.split(initial_c, 2, 1)
        back = {key.removesuffix("_back"): value for key, value in arguments.items() if key.endswith("_back")}
        ahead = recur(name, x, h[0], c[0], "forward", output_sequence, **arguments)
        behind = recur(name, x, h[1], c[1], "reverse", output_sequence, **back)
        behind[0] = behind[0][::-1]
        return [np.concatenate(pair, -1) for pair in zip(ahead, behind, strict=True)]
    h, c, outputs = initial_h, initial_c, []
    for row in x[::-1] if direction == "reverse" else x:
        h, c = step(name, row, h, c, **arguments)
        outputs.append(h)
    return [np.stack(outputs if output_sequence else outputs[-1:]), h, *([] if c is None else [c])]
