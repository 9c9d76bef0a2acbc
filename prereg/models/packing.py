"""Linear layers in the layout that oneDNN multiplies fastest on a CPU. The numbers stay the same."""

import ctypes
import mmap
import sys
from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 128
# A weight that is tied to another has to be copied to be packed, which only a small one is worth.
_LARGEST_COPY_BYTES = 256 * 2**20


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight: Tensor = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)
        self.bias = linear.bias
        self._multiply = torch.ops.mkldnn._linear_pointwise.default

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.dtype != self.weight.dtype:
            # The model is being run in higher precision than it is stored in.
            bias = None if self.bias is None else self.bias.to(inputs.dtype)
            return nn.functional.linear(inputs, self.weight.to_dense().to(inputs.dtype), bias)
        outputs: Tensor = self._multiply(inputs, self.weight, self.bias, "none", [], "")
        return outputs

    def unpacked(self) -> nn.Linear:
        linear = nn.Linear(self.weight.shape[1], self.weight.shape[0], device="meta")
        linear.weight, linear.bias = nn.Parameter(self.weight.to_dense(), requires_grad=False), self.bias
        return linear


def can_pack(model: Any) -> bool:
    if not torch.backends.mkldnn.is_available() or not all(weight.is_cpu for weight in model.parameters()):
        return False
    if model.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return bool(model.dtype == torch.float32)


def _give_back(weight: Tensor) -> None:
    """Drop the pages of a weight that will never be read again.

    Weights are mapped from their file, and the mapping lives as long as any of them does: without
    this, the process would hold the whole model twice.
    """
    if sys.platform == "linux" and weight.is_contiguous():
        start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
        length = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
        if length > 0:
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)


def pack(model: nn.Module) -> None:
    """Replace the plain linear layers one at a time. The old layers' weights are destroyed."""
    users = Counter(weight.data_ptr() for _, weight in model.named_parameters(remove_duplicate=False))
    for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
        linear: Any = model.get_submodule(name)
        is_tied = users[linear.weight.data_ptr()] > 1
        if "lora_" in name or (is_tied and linear.weight.nbytes > _LARGEST_COPY_BYTES):
            continue
        model.set_submodule(name, PackedLinear(linear))
        if not is_tied:
            _give_back(linear.weight)


def unpack(model: nn.Module) -> None:
    for name in [name for name, module in model.named_modules() if isinstance(module, PackedLinear)]:
        packed: Any = model.get_submodule(name)
        model.set_submodule(name, packed.unpacked())
