"""What the training with tidemill and the one with PyTorch have in common."""

BATCH = 32
EPOCHS = 10
LEARNING_RATE = 0.02
MOMENTUM = 0.9


def batches(samples: int) -> list[slice]:
    return [slice(start, start + BATCH) for start in range(0, samples, BATCH)] * EPOCHS
