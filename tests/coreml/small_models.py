"""Each function saves a package in the current folder, and returns its name."""

import numpy as np
from packages import convert, ct, mb, narrow, normal, types
from PIL import Image


def save(name, specs, build, outputs=None, **options):
    program = mb.program(specs, opset_version=ct.target.iOS18)(build)
    if outputs:
        program.functions["main"].set_output_types(outputs)
    convert(program, **options).save(f"{name}.mlpackage")
    return f"{name}.mlpackage"


def shift(name="shift", step=1):
    """Its constant is large enough for the weight file."""
    return save(
        name, [mb.TensorSpec((1, 16))], lambda x: mb.add(x=x, y=step * np.arange(16.0, dtype="f"), name="y")
    )


def row_sums(shape):
    spec = mb.TensorSpec((2, ct.converters.mil.mil.get_new_symbol()))
    return save(
        "sums", [spec], lambda x: mb.reduce_sum(x=x, axes=[1], name="y"), inputs=[ct.TensorType("x", shape)]
    )


def optional_sum():
    inputs = [ct.TensorType("extra", (2,), default_value=np.float32([2.5, 2.5])), ct.TensorType("x", (2,))]
    return save(
        "optional",
        [mb.TensorSpec((2,)), mb.TensorSpec((2,))],
        lambda extra, x: mb.add(x=x, y=extra, name="y"),
        inputs=inputs,
    )


def positive_total():
    """Adds `x` to its state, unless the sum of `x` is negative."""

    def build(x, total):
        grown = mb.cond(
            pred=mb.less(x=mb.reduce_sum(x=x), y=np.float16(0)),
            _true_fn=lambda: mb.read_state(input=total),
            _false_fn=lambda: mb.coreml_update_state(
                state=total, value=mb.add(x=mb.read_state(input=total), y=x)
            ),
        )
        return mb.identity(x=grown, name="y")

    return save("total", [mb.TensorSpec((2,), types.fp16), mb.StateTensorSpec((2,), types.fp16)], build)


def picture(mode):
    rows, columns = np.indices((6, 8))
    return Image.fromarray(np.uint8(np.stack([20 * rows, 90 + 10 * columns, 200 - 9 * rows], -1))).convert(
        mode
    )


def brighten(colors):
    """Doubles the first channel."""
    gains = np.float32([2] if "GRAY" in colors else [2, 1, 1]).reshape(1, -1, 1, 1)
    shape, layout = (1, gains.size, 6, 8), getattr(ct.colorlayout, colors)
    images = {
        "inputs": [ct.ImageType("x", shape, color_layout=layout)],
        "outputs": [ct.ImageType("y", color_layout=layout)],
    }
    return save("brighten", [mb.TensorSpec(shape)], lambda x: mb.mul(x=x, y=gains, name="y"), **images)


def brightened(image, colors):
    return (np.int32(image) * {"RGB": [2, 1, 1], "BGR": [1, 1, 2]}.get(colors, 2)).clip(0, 255)


def classifier(labels):
    return save(
        "classifier",
        [mb.TensorSpec((1, 3))],
        lambda x: mb.softmax(x=x),
        classifier_config=ct.ClassifierConfig(labels),
    )


def compressed_layers(rows):
    """Also returns each result's weight, as coremltools expands it."""
    shape, weights = (320, 512), {}
    mask = narrow("uint1", *shape)

    def halves(*shape):
        return normal(*shape).astype(np.float16)

    def build(x):
        forms = {
            "palette3": mb.constexpr_lut_to_dense(indices=narrow("uint3", *shape), lut=halves(1, 1, 8, 1)),
            "palette4": mb.constexpr_lut_to_dense(indices=narrow("uint4", *shape), lut=halves(20, 1, 16, 1)),
            "blocks": mb.constexpr_blockwise_shift_scale(data=narrow("int4", *shape), scale=halves(320, 16)),
            "sparse": mb.constexpr_sparse_to_dense(nonzero_data=halves(mask.sum()), mask=mask),
        }
        weights.update({name: weight.op.materialized_val_inference() for name, weight in forms.items()})
        return [mb.linear(x=x, weight=weight, name=name) for name, weight in forms.items()]

    return save("compressed", [mb.TensorSpec((rows, 512), types.fp16)], build), weights
