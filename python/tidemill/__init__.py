"""Runs exported machine-learning programs as they are.

model = tidemill.load("model.mlir", weights="weights.safetensors")
y = model(x)
"""

import atexit
import os

from . import _core
from . import arrays as arrays  # The extension calls it, and an import during a call could race with a fork.
from ._core import CheckReport, Error, GpuArray, Parameter, Signature, SizeVariable, WeightInfo
from .coreml import State
from .function import Function
from .generator import Generator
from .model import Model, Remark, check, load
from .tensor_file import read_tensors, write_tensors
from .text import TextGenerator

__all__ = [
    "CheckReport",
    "Error",
    "Function",
    "Generator",
    "GpuArray",
    "Model",
    "Parameter",
    "Remark",
    "Signature",
    "SizeVariable",
    "State",
    "TextGenerator",
    "WeightInfo",
    "check",
    "load",
    "read_tensors",
    "write_tensors",
]
__version__: str = _core.version

Error.__module__ = __name__
os.register_at_fork(
    before=_core.before_fork,
    after_in_parent=_core.after_fork_in_parent,
    after_in_child=_core.after_fork_in_child,
)
atexit.register(_core.before_exit)
