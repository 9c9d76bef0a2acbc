"""Two ways to apply a weight matrix to the few rows of one answer."""

import torch
from torch import Tensor

from prereg.judge.encoder import Dense, Projection


def in_float32(dense: Dense) -> Projection:
    if not torch.backends.mkldnn.is_available():
        return dense
    # Packed once, not on every call: one answer is too few rows to hide that cost.
    packed = torch.ops.mkldnn._reorder_linear_weight(dense.weight, 64)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, dense.bias, "none", [], "")


def int8_is_fast() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_vnni"))


def in_int8(dense: Dense) -> Projection:
    """Each token and each output has its own scale, so that one large value spoils no other row."""
    weight, weight_scale = _quantise(dense.weight)

    def project(x: Tensor) -> Tensor:
        rows, row_scale = _quantise(x.flatten(0, 1))
        product = torch._int_mm(rows, weight.T).float().mul_(row_scale)
        return torch.addcmul(dense.bias, product, weight_scale.T, out=product).view(*x.shape[:2], -1)

    return project


def _quantise(matrix: Tensor) -> tuple[Tensor, Tensor]:
    scale = matrix.abs().amax(1, keepdim=True).div_(127).clamp_(min=1e-12)
    return (matrix / scale).round_().to(torch.int8), scale
