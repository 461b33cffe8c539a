"""A case for every MIL op. Its answer is coremltools' own, or else from `formulas` or NumPy."""

import formulas
import numpy as np
from packages import Case, Input, i32, integers, mb, narrow, normal, op, positive

X = normal(2, 3, 5)
IMAGE = normal(2, 4, 5, 6)


def flags(x):
    return mb.greater(x=x, y=0.0)


def elementwise():
    unary = "abs acos asin atan atanh ceil cos cosh erf exp exp2 floor identity inverse log relu relu6 round"
    unary += " rsqrt sigmoid sign sin sinh softplus softsign sqrt square tan tanh"
    for name in unary.split():
        only_small = name in ("acos", "asin", "atanh", "log", "rsqrt", "sqrt", "tan")
        yield op(name, x=positive(7) if only_small else 5 * normal(7))
    yield op("silu", X / (1 + np.exp(-X)), x=X)
    binary = "add sub mul real_div floor_div mod pow maximum minimum"
    binary += " equal not_equal less less_equal greater greater_equal"
    for name in binary.split():
        yield op(name, x=np.float32([[0.5], [2], [7]]), y=Input(np.float32([2, -3, 0.5])))
    for name in ("floor_div", "mod", "maximum"):
        yield op(name, x=i32(-7, 7, 6), y=Input(i32(2, -2, 3)))
    for name in ("logical_and", "logical_or", "logical_xor"):
        yield Case(
            name, lambda x, y, name=name: getattr(mb, name)(x=flags(x), y=flags(y)), [normal(9), normal(9)]
        )
    yield Case("logical_not", lambda x: mb.logical_not(x=flags(x)), [X])
    yield Case("select", lambda x, y: mb.select(cond=flags(x), a=x, b=y), [X, normal(5)])
    for name in ("clamped_relu", "linear_activation", "scaled_tanh", "sigmoid_hard", "clip"):
        yield op(name, x=X, alpha=0.3, beta=0.6)
    for name in ("elu", "leaky_relu", "threshold", "thresholded_relu"):
        yield op(name, x=X, alpha=0.4)
    for mode in ("EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"):
        yield op("gelu", x=X, mode=mode)
    yield op("prelu", x=IMAGE, alpha=normal(4))
    yield op("softplus_parametric", x=IMAGE, alpha=normal(4), beta=normal(4))
    for dtype in ("fp16", "int32", "int8", "bool"):
        yield op("cast", x=9 * X, dtype=dtype)


def reductions():
    names = "l1_norm l2_norm log_sum log_sum_exp max mean min prod sum sum_square"
    for name in names.split():
        yield op(f"reduce_{name}", x=positive(2, 3, 4), axes=[0, -1], keep_dims=len(name) % 2 == 0)
    yield op("reduce_argmax", x=np.float32([[1, 3, 3], [2, 0, 2]]), opset=15)
    yield op("reduce_argmin", x=X, axis=1, keep_dims=True, output_dtype="uint16")
    yield op("softmax", x=X, axis=1)
    yield op("l2_norm", x=IMAGE)
    yield op("layer_norm", x=X, axes=[1, 2], gamma=normal(3, 5), beta=normal(3, 5))
    mean, variance, gamma = normal(3, 1), positive(3, 1), normal(3, 1)
    statistics = {"mean": mean[:, 0], "variance": variance[:, 0], "gamma": gamma[:, 0]}
    yield op("batch_norm", (X - mean) / np.sqrt(variance + 1e-5) * gamma, x=X, **statistics)
    yield op("instance_norm", (X - X.mean(2, keepdims=True)) / np.sqrt(X.var(2, keepdims=True) + 1e-5), x=X)
    for size in (2, 3):
        yield op("local_response_norm", formulas.response_norm(IMAGE, size), x=IMAGE, size=size, alpha=0.5)
    yield op("cumsum", x=X, axis=1)
    yield op("cumsum", x=integers(0, 9, 2, 5), axis=-1, reverse=True)
    yield op("cumsum", i32(0, 1, 3), x=i32(1, 2, 3), exclusive=True)
    yield op("cumsum", np.float32([5, 3, 0]), x=np.float32([np.inf, 2, 3]), exclusive=True, reverse=True)
    yield op("argsort", x=X, axis=1)
    yield op("argsort", x=X, ascending=True)
    yield op("topk", x=X, k=2, opset=15)
    yield op("topk", x=X, k=2, axis=1, ascending=True, output_indices_dtype="uint16")
    yield op("topk", x=X, k=3, return_indices=False, opset=16)


def products():
    yield op("matmul", x=X, y=Input(normal(4, 5)), transpose_y=True)
    yield op("linear", x=X, weight=normal(4, 5), bias=normal(4))
    yield op("linear", x=X, weight=integers(-9, 9, 4, 5), bias=integers(-9, 9, 4))
    yield op("matmul", i32([4]), x=i32([1, 2]), y=np.float32([[0.5], [1.75]]))
    yield Case(
        "einsum", lambda *x: mb.einsum(values=x, equation="nchw,nwhu->nchu"), [IMAGE, normal(1, 6, 5, 3)]
    )
    keys = {"key": Input(normal(2, 4, 5)), "value": Input(normal(2, 4, 6))}
    yield op("scaled_dot_product_attention", query=Input(X), attn_mask=Input(normal(3, 4)), **keys)

    weight, bias = normal(6, 2, 3, 2), normal(6)
    for pad_type, pad in {
        "valid": (0, 0, 0, 0),
        "same": (1, 1, 0, 1),
        "same_lower": (1, 1, 1, 0),
        "custom": (2, 0, 1, 1),
    }.items():
        shared = {"x": IMAGE, "pad_type": pad_type, "strides": [2, 1]} | (
            {"pad": pad} if pad_type == "custom" else {}
        )
        yield op(
            "conv",
            formulas.conv(IMAGE, weight, pad, (2, 1)) + bias[:, None, None],
            weight=weight,
            bias=bias,
            groups=2,
            **shared,
        )
        windows = formulas.windows(IMAGE, (3, 2), pad, (2, 1), np.nan)
        shared["kernel_sizes"] = [3, 2]
        yield op("max_pool", np.nanmax(windows, (-2, -1)), **shared)
        yield op("avg_pool", np.nansum(windows, (-2, -1)) / 6, **shared)
        yield op("avg_pool", np.nanmean(windows, (-2, -1)), exclude_padding_from_average=True, **shared)
        yield op("l2_pool", np.sqrt(np.nansum(windows**2, (-2, -1))), **shared)
    line = np.float32([[[1, 2, 3, 4, 8]]])
    rounded_up = {"x": line, "kernel_sizes": [2], "strides": [2], "pad_type": "valid", "ceil_mode": True}
    yield op("max_pool", np.float32([[[2, 4, 8]]]), **rounded_up)
    yield op("avg_pool", np.float32([[[1.5, 3.5, 8]]]), **rounded_up)
    overlapped = np.float32([[[1, 10, 102, 20, 203, 30, 304, 40, 408, 80, 800]]])
    yield op("conv_transpose", overlapped, x=line, weight=np.float32([[[1, 10, 100]]]), strides=[2])
    codes = integers(0, 16, 6, 4, 2, 2, dtype=np.uint8)
    linear = {"quantization_type": "linear", "nbits": 4, "quant_scale": 0.25, "quant_bias": -2.0}
    yield op(
        "conv_quantized",
        formulas.conv(IMAGE, codes / 4 - 2, (0,) * 4, (1, 1)),
        15,
        x=IMAGE,
        weight=codes,
        **linear,
    )


def rearranging():
    yield op("shape", x=X)
    yield op("fill", np.full((2, 3), 1.5), shape=Input(i32(2, 3)), value=1.5)
    yield op("fill_like", ref_tensor=Input(X), value=3)
    yield op("range_1d", start=7, end=-3, step=-4)
    yield op("range_1d", start=0.5, end=2.0, step=0.25)
    yield Case(
        "range_1d", lambda n: mb.range_1d(start=2, end=mb.squeeze(x=n), step=3), [i32(9)], i32(2, 5, 8)
    )
    yield Case(
        "range_1d",
        lambda n: mb.range_1d(start=1.0, end=0.0, step=mb.squeeze(x=n)),
        [np.float32([-0.5])],
        [np.float32([1, 0.5])],
    )
    yield op(
        "one_hot",
        np.float32([[1, 5, 1], [5, 1, 1]]),
        indices=Input(i32(1, 0, -1)),
        one_hot_vector_size=2,
        axis=0,
        on_value=5.0,
        off_value=1.0,
    )
    yield op("band_part", x=IMAGE, lower=1, upper=2)
    yield op("reshape", x=X, shape=[0, -1, 1], opset=15)
    yield op("reshape", X.reshape(1, 6, 5), x=X, shape=Input(i32(1, 6, 5)))
    yield op(
        "reshape_like",
        X.reshape(5, 6),
        x=X,
        ref_tensors=[IMAGE, IMAGE],
        begins=[2, 3],
        ends=[3, 0],
        end_masks=[False, True],
    )
    yield op("flatten2d", x=IMAGE, axis=-1)
    yield op("expand_dims", x=X, axes=[0, -1])
    yield op("squeeze", x=normal(1, 3, 1))
    yield op("transpose", x=X, perm=[2, 0, 1])
    yield op("reverse", x=X, axes=[0, 2])
    yield op(
        "reverse_sequence",
        i32([2, 1, 3], [6, 5, 4]),
        x=i32([1, 2, 3], [4, 5, 6]),
        lengths=Input(i32(2, 3)),
        seq_axis=1,
    )
    yield op("tile", x=X, reps=[1, 2, 3])
    for mode in ("constant", "reflect", "replicate"):
        yield op("pad", x=X, pad=[1, 2, 3, 0], mode=mode, constant_val=2.0)
    yield op("split", x=X, split_sizes=[2, 3], axis=-1)
    yield Case(
        "concat",
        lambda *x: mb.concat(values=x, axis=1, interleave=True),
        [X, -X],
        np.stack([X, -X], 2).reshape(2, 6, 5),
    )
    yield Case("stack", lambda *x: mb.stack(values=x, axis=-2), [X, -X])
    windows = np.lib.stride_tricks.sliding_window_view(IMAGE, 3, 2)[:, :, ::2].swapaxes(3, 4)
    yield op("sliding_windows", windows, x=IMAGE, axis=2, size=3, stride=2)

    deep = normal(1, 8, 2, 3)
    interleaved = np.zeros((1, 2, 4, 6), np.float32)
    shuffled = interleaved.copy()
    for place, (row, column) in enumerate(np.ndindex(2, 2)):
        interleaved[..., row::2, column::2] = deep[:, 2 * place : 2 * place + 2]
        shuffled[..., row::2, column::2] = deep[:, place::4]
    yield op("depth_to_space", interleaved, x=deep, block_size=2)
    yield op("space_to_depth", deep, x=interleaved, block_size=2)
    yield op("pixel_shuffle", shuffled, x=deep, upscale_factor=2)
    yield op("pixel_unshuffle", deep, x=shuffled, downscale_factor=np.uint32(2))
    padded = np.pad(IMAGE, [(0, 0), (0, 0), (1, 0), (2, 1)])
    batched = np.concatenate([padded[..., row::2, column::3] for row, column in np.ndindex(2, 3)])
    yield op("space_to_batch", batched, x=IMAGE, block_shape=[2, 3], paddings=[[1, 0], [2, 1]])
    yield op("batch_to_space", IMAGE, x=batched, block_shape=[2, 3], crops=[[1, 0], [2, 1]])


def indexing():
    masks = {"begin_mask": [True, False, False], "squeeze_mask": [False, True, False]}
    yield op("slice_by_index", x=X, begin=[1, -1, 4], end=[2, 0, 0], stride=[1, 1, -2], **masks)
    yield op("slice_by_index", X[1:, -2:, 1:-1], x=X, begin=Input(i32(1, -2, 1)), end=Input(i32(9, 3, -1)))
    yield op("slice_by_size", x=X, begin=[0, 1, -3], size=[-1, 2, 2])
    yield op("slice_by_size", X[1:, :2, 2:4], x=X, begin=Input(i32(1, 0, 2)), size=[1, 2, 2])
    updated = X.copy()
    updated[:, 1:3, 0:5:2] = update = normal(2, 2, 3)
    for bound in (lambda x: x, Input):
        yield op(
            "slice_update",
            updated,
            x=X,
            update=Input(update),
            begin=bound(i32(0, 1, 0)),
            end=bound(i32(2, 3, 5)),
            stride=[1, 1, 2],
        )
    yield op("gather", x=X, indices=Input(i32([-1, 0], [2, 2])), axis=2, opset=15)
    yield op(
        "gather", np.stack([X[0, [2]], X[1, [0]]]), x=X, indices=Input(i32([2], [0])), axis=1, batch_dims=1
    )
    yield op("gather_along_axis", x=X, indices=Input(integers(0, 3, 2, 4, 5)), axis=1)
    yield op("gather_nd", X[[1, 0], [-1, 1]], 15, x=X, indices=Input(i32([1, -1], [0, 1])))
    yield op("gather_nd", X[[0, 1], [2, 1], [4, 0]], x=X, indices=Input(i32([2, 4], [1, 0])), batch_dims=1)
    yield op("non_zero", x=integers(0, 2, 3, 4, 2))

    modes = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "div": np.divide,
        "max": np.maximum,
        "min": np.minimum,
        "update": None,
    }
    along = integers(0, 5, 2, 3, 2)
    rows, columns, _ = np.indices(along.shape)
    forms = {
        "scatter": ((slice(None), [2, 0, 2]), {"indices": Input(i32(2, 0, 2)), "axis": 1}),
        "scatter_along_axis": ((rows, columns, along), {"indices": Input(along), "axis": 2}),
        "scatter_nd": (([1, 0, 1], [2, 2, 2]), {"indices": Input(i32([1, 2], [0, 2], [1, 2]))}),
    }
    for name, (places, arguments) in forms.items():
        for mode, combine in modes.items():
            expected, updates = X.copy(), positive(*X[places].shape)
            (combine.at if combine else np.ndarray.__setitem__)(expected, places, updates)
            yield op(name, expected, data=Input(X), updates=Input(updates), mode=mode, **arguments)


def images():
    for mode in formulas.SPACINGS:
        expected = formulas.resize(IMAGE, (1, 9), mode)
        yield op(
            "resize_bilinear",
            expected,
            x=IMAGE,
            target_size_height=1,
            target_size_width=9,
            sampling_mode=mode,
        )
        yield op(
            "resize",
            formulas.resize(IMAGE, (5, 4), mode),
            x=IMAGE,
            shape=Input(i32(7, 5, 4)),
            resized_dims=np.uint32(2),
            sampling_mode=mode,
        )
    scales = {"x": IMAGE, "scale_factor_height": 2.0, "scale_factor_width": 1.4}
    yield op("upsample_bilinear", formulas.resize(IMAGE, (10, 8), "STRICT_ALIGN_CORNERS"), 15, **scales)
    yield op(
        "upsample_bilinear", formulas.resize(IMAGE, (10, 8), "UNALIGN_CORNERS"), align_corners=False, **scales
    )
    yield op(
        "upsample_bilinear",
        formulas.resize(IMAGE, (10, 8), "DEFAULT"),
        align_corners=False,
        half_pixel_centers=False,
        **scales,
    )
    nearest = IMAGE[:, :, np.arange(10) // 2][..., np.arange(8) * 6 // 8]
    yield op("upsample_nearest_neighbor", nearest, **scales)
    nearest = IMAGE[:, :, np.arange(10) // 2][..., [0, 1, 1, 2, 3, 4, 4, 5]]
    yield op("resize_nearest_neighbor", nearest, x=IMAGE, target_size_height=10, target_size_width=8)
    yield op(
        "resize",
        nearest,
        x=IMAGE,
        shape=[10, 8],
        resized_dims=np.uint32(2),
        interpolation_mode="NEAREST_NEIGHBOR",
    )
    yield op("crop", IMAGE[..., 1:, 2:-1], x=IMAGE, crop_height=[1, 0], crop_width=[2, 1])

    size = {"x": IMAGE, "target_height": 2, "target_width": 3, "sampling_mode": "ALIGN_CORNERS"}
    cut = IMAGE[..., 1:4:2, 0:5:2]
    yield op("crop_resize", cut[None], 15, roi=Input(np.float32([1, 0, 3, 4]).reshape(1, 1, 4, 1, 1)), **size)
    yield op(
        "crop_resize",
        cut[None, 1:, :, ::-1],
        16,
        roi=Input(np.float32([0, 3, 0, 1, 4]).reshape(1, 1, 5, 1, 1)),
        **size | {"x": IMAGE[1:]},
    )
    centred = {"box_coordinate_mode": "CENTER_SIZE_WIDTH_FIRST", "spatial_scale": 0.5}
    yield op(
        "crop_resize",
        cut[::-1],
        boxes=Input(np.float32([[4, 4, 8, 4]] * 2)),
        box_indices=Input(i32(1, 0)),
        **centred,
        **size,
    )
    overhanging = np.concatenate([IMAGE[..., ::4, ::5], np.full((2, 4, 2, 1), 9)], -1)
    yield op(
        "crop_resize",
        overhanging,
        boxes=Input(np.float32([[0, 0, 1, 2]] * 2)),
        normalized_coordinates=True,
        pad_value=9.0,
        **size,
    )

    pixels = 6 * normal(2, 3, 4, 2) + 2
    extent = np.float32([6, 5])
    units = [
        ("unnormalized", True, pixels),
        ("normalized_minus_one_to_one", False, (2 * pixels + 1) / extent - 1),
        ("normalized_zero_to_one", True, pixels / (extent - 1)),
    ]
    for i, padding in enumerate(["constant", "border", "reflection", "symmetric"]):
        for sampling, (mode, corners, coordinates) in zip(
            ("bilinear", "nearest"), (units * 2)[i:], strict=False
        ):
            modes = {
                "sampling_mode": sampling,
                "padding_mode": padding,
                "coordinates_mode": mode,
                "align_corners": corners,
            }
            yield op(
                "resample",
                formulas.sample(IMAGE, pixels, sampling, padding, 1.5),
                x=IMAGE,
                coordinates=Input(coordinates),
                padding_value=1.5,
                **modes,
            )
    matrix = normal(2, 6)
    grid = np.stack([*np.meshgrid(np.linspace(-1, 1, 4), np.linspace(-1, 1, 3)), np.ones((3, 4))], -1)
    warped = (np.einsum("hwk,bck->bhwc", grid, matrix.reshape(2, 2, 3)) + 1) / 2 * (extent - 1)
    modes = {
        "sampling_mode": "bilinear",
        "padding_mode": "constant",
        "coordinates_mode": "normalized_minus_one_to_one",
        "align_corners": True,
    }
    yield op(
        "affine",
        formulas.sample(IMAGE, warped, "bilinear", "constant", 0),
        x=IMAGE,
        transform_matrix=Input(matrix),
        output_height=3,
        output_width=4,
        padding_value=0.0,
        **modes,
    )

    boxes, scores = positive(2, 30, 4), positive(2, 30, 3)
    for most, floor, per_class in [(4, 0.0, False), (25, 0.6, True), (2, 1.0, False)]:
        shared = {"iou_threshold": 0.3, "max_boxes": most, "per_class_suppression": per_class}
        expected = formulas.suppress(boxes, scores, floor, **shared)
        yield op(
            "non_maximum_suppression",
            expected,
            15,
            boxes=Input(boxes),
            scores=Input(scores),
            score_threshold=floor,
            **shared,
        )
    kept, their_scores, indices, _ = formulas.suppress(boxes, scores, 0, **shared)
    yield op(
        "non_maximum_suppression",
        [kept.mT, their_scores.mT, indices],
        boxes=Input(boxes.mT),
        scores=Input(scores.mT),
        **shared,
    )


def recurrent():
    def layer(gates, suffix=""):
        shapes = {"weight_ih": (4 * gates, 3), "weight_hh": (4 * gates, 4), "bias": (4 * gates,)}
        return {key + suffix: normal(*shape) / 2 for key, shape in shapes.items()}

    def case(name, steps, states, opset=18, **arguments):
        data = {"x": normal(steps, 2, 3)} | {key: normal(2, size) for key, size in states.items()}
        expected = formulas.recur(name, **data, **arguments)
        return op(name, expected, opset, **{key: Input(x) for key, x in data.items()}, **arguments)

    hidden, both = {"initial_h": 4}, {"initial_h": 4, "initial_c": 4}
    yield case("rnn", 2, hidden, 15, activation="relu", **layer(1))
    yield case("rnn", 7, hidden, direction="reverse", output_sequence=True, **layer(1))
    yield case("gru", 7, hidden, 15, output_sequence=True, **layer(3))
    yield case("gru", 3, hidden, direction="reverse", reset_after=True, input_bias=normal(12), **layer(3))
    yield case("lstm", 1, both, 15, **layer(4))
    yield case(
        "lstm",
        6,
        both,
        peephole=normal(12),
        clip=0.5,
        recurrent_activation="hard_sigmoid",
        cell_activation="linear",
        **layer(4),
    )
    for whole in (False, True):
        yield case(
            "lstm",
            9,
            dict.fromkeys(both, 8),
            direction="bidirectional",
            output_sequence=whole,
            **layer(4),
            **layer(4, "_back"),
        )


def control():
    def choose(x):
        return mb.cond(
            pred=flags(mb.reduce_sum(x=x)), _true_fn=lambda: mb.sqrt(x=x), _false_fn=lambda: mb.abs(x=x)
        )

    yield Case("cond", choose, [np.float32([4, 9])], np.float32([2, 3]))
    yield Case("cond", choose, [np.float32([4, -9])], np.float32([4, 9]))

    def count_to(limit, body, *carried):
        def step(i, *values):
            return mb.add(x=i, y=1), *body(i, *values)

        return mb.while_loop(_cond=lambda i, *_: mb.less(x=i, y=limit), _body=step, loop_vars=(0, *carried))[
            1:
        ]

    def double(limit, x):
        return count_to(limit, lambda _, y: [mb.add(x=y, y=y)], x)

    for trips in (0, 1, 5):
        yield Case("while_loop", lambda x, trips=trips: double(trips, x), [X], X * 2**trips)
        yield Case("while_loop", lambda x, n: double(mb.squeeze(x=n), x), [X, i32(trips)], X * 2**trips)
    yield Case("while_loop", lambda x: count_to(4, double, x), [X], X * 2**6)

    def fill_list(x, n):
        empty = mb.make_list(init_length=1, elem_shape=(3, 5))
        (full,) = count_to(
            mb.squeeze(x=n),
            lambda i, ls: [mb.list_write(ls=ls, index=i, value=mb.gather(x=x, indices=i))],
            empty,
        )
        return mb.list_length(ls=full), mb.list_gather(ls=full, indices=[1, 0])

    def scatter_list(x, places):
        ls = mb.list_scatter(
            ls=mb.make_list(init_length=4, dynamic_length=False, elem_shape=(3, 5)), indices=places, value=x
        )
        return mb.list_read(ls=ls, index=3), mb.list_length(ls=ls)

    yield Case("lists", fill_list, [X, i32(2)], [2, X[::-1]])
    yield Case("lists", scatter_list, [X, i32(3, 0)], [X[0], 4])


def compression():
    scale = positive(3)
    yield op(
        "quantize",
        input=Input(99 * X),
        scale=scale,
        zero_point=narrow("uint8", 3),
        axis=1,
        output_dtype="uint8",
    )
    yield op("quantize", input=Input(np.float32([0.25, 0.75, -99])), scale=0.5, output_dtype="int8")
    codes = narrow("int8", 2, 3, 5)
    yield Case(
        "dequantize",
        lambda x: mb.dequantize(input=mb.cast(x=x, dtype="int8"), scale=scale, axis=-2),
        [codes.astype(np.int32)],
        codes * scale[:, None],
    )
    yield op(
        "constexpr_affine_dequantize",
        None,
        16,
        quantized_data=codes,
        zero_point=np.int8(3),
        scale=scale,
        axis=1,
    )
    for opset in (16, 18):
        yield op("constexpr_cast", None, opset, source_val=X.astype(np.float16), output_dtype="fp32")
    for bits in (1, 2, 4, 6, 8):
        packed = narrow("uint8", -(-35 * bits // 8))
        yield op(
            "constexpr_lut_to_dense", None, 16, indices=packed, lut=normal(2**bits), shape=np.uint32([5, 7])
        )
    mask = narrow("uint1", 6, 22)
    nonzeros = normal(mask.sum())
    yield op(
        "constexpr_sparse_to_dense",
        None,
        16,
        nonzero_data=nonzeros,
        mask=np.packbits(mask, bitorder="little"),
        shape=np.uint32([6, 22]),
    )
    yield op("constexpr_sparse_to_dense", nonzero_data=nonzeros, mask=mask)
    # The smaller tensors lie in the program, and the larger in its weight file.
    for bits in (1, 2, 3, 4, 6, 8):
        yield op("constexpr_lut_to_dense", indices=narrow(f"uint{bits}", 6, 35), lut=normal(2, 1, 2**bits, 1))
        yield op(
            "constexpr_lut_to_dense",
            indices=narrow(f"uint{bits}", 2, 3),
            lut=normal(1, 3, 2**bits, 2),
            vector_axis=0,
        )
    for name in ("int4", "uint4", "int8", "uint8"):
        yield op(
            "constexpr_blockwise_shift_scale",
            data=narrow(name, 6, 32),
            scale=normal(6, 2),
            offset=narrow(name, 6, 2),
        )
    yield op("constexpr_blockwise_shift_scale", data=narrow("int4", 1, 3), scale=normal(1, 1))

    def dense(name, **arguments):
        pair = getattr(mb, name)(**arguments)
        return mb.constexpr_sparse_to_dense(mask=pair[0], nonzero_data=pair[1])

    few = {"data_mask": narrow("uint1", 4, 5), "scale": np.float32([[2]])}
    codes = narrow("int8", few["data_mask"].sum())
    scaled = mb.constexpr_sparse_blockwise_shift_scale
    yield Case("identity", lambda: scaled(nonzero_data=codes, **few)[1], [], 2.0 * codes)
    indices, palettes = narrow("uint3", mask.sum()), normal(3, 1, 8, 2)
    yield Case(
        "constexpr_lut_to_sparse",
        lambda: dense(
            "constexpr_lut_to_sparse",
            indices_mask=mask,
            indices_nonzero_data=indices,
            lut=palettes,
            vector_axis=1,
        ),
        [],
    )
    blocks = {"nonzero_data": narrow("int4", mask.sum()), "scale": normal(3, 2), "offset": normal(3, 2)}
    yield Case(
        "constexpr_sparse_blockwise_shift_scale",
        lambda: dense("constexpr_sparse_blockwise_shift_scale", data_mask=mask, **blocks),
        [],
    )


FAMILIES = [elementwise, reductions, products, rearranging, indexing, images, recurrent, control, compression]
