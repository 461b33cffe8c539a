"""The source of the corpus's Silero voice detector, in PyTorch, with the package's own weights."""

from pathlib import Path
from typing import Any

import coremltools as ct
import torch
from coremltools.optimize.coreml import get_weights_metadata
from torch.nn import functional

from .workloads import ORACLE

PACKAGE: Path = ORACLE.parent / "corpus/coreml/silero-256ms/silero-vad-unified-256ms-v6.0.0.mlpackage"
CONTEXT, CHUNK, CHUNKS, STATE = 64, 512, 8, 128


class Silero(torch.nn.Module):  # type: ignore[misc]
    """The package encodes its chunks one by one. This batches them, which suits the peers better."""

    def __init__(self) -> None:
        super().__init__()
        found = get_weights_metadata(ct.models.MLModel(str(PACKAGE), skip_model_load=True), 32)
        self.weights = {name: torch.tensor(weight.val).float() for name, weight in found.items()}
        self.lstm = torch.nn.LSTM(STATE, STATE)
        bias, from_input, from_state = (self.weights[f"concat_{i}"] for i in range(3))
        # Core ML orders the gates as input, forget, output, cell.
        for parameter, value in zip(
            self.lstm.parameters(), (from_input, from_state, bias, 0 * bias), strict=True
        ):
            parameter.data = value.unflatten(0, (4, STATE))[[0, 1, 3, 2]].flatten(0, 1)

    def forward(self, audio: Any, hidden: Any, cell: Any) -> Any:
        chunks = audio[0].unfold(0, CONTEXT + CHUNK, CHUNK)[:, None]
        padded = functional.pad(chunks, (0, CONTEXT), "reflect")
        real, imaginary = functional.conv1d(
            padded, self.weights["stft_forward_basis_to_fp16"], stride=128
        ).chunk(2, 1)
        x = (real**2 + imaginary**2).sqrt()
        for layer, stride in ((0, 1), (2, 2), (4, 2), (6, 1)):
            weight, bias = (
                self.weights[f"encoder_layers_{layer}_{name}_to_fp16"] for name in ("weight", "bias")
            )
            x = functional.conv1d(x, weight, bias, stride, padding=1).relu()
        return self.lstm(x.transpose(1, 2), (hidden[None], cell[None]))[1][0][0]


def example_inputs() -> dict[str, Any]:
    audio = 0.1 * torch.randn(1, CONTEXT + CHUNKS * CHUNK, generator=torch.Generator().manual_seed(0))
    return {"audio_input": audio, "hidden_state": torch.zeros(1, STATE), "cell_state": torch.zeros(1, STATE)}
