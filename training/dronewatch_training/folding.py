# SPDX-License-Identifier: GPL-3.0-or-later
"""Rewrites a trained network as the fewest real layers that compute the same function."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

from dronewatch_training.complex_layers import ComplexBatchNorm, ComplexConv1d, ComplexLinear

# A larger dense layer is limited by memory traffic, which its real block matrix would double.
LARGEST_FOLDED_WEIGHTS = 1 << 21

Module = TypeVar("Module", bound=nn.Module)


def _with_weights(layer: Module, weight: Tensor, bias: Tensor | None) -> Module:
    layer.weight = nn.Parameter(weight)
    layer.bias = nn.Parameter(weight.new_zeros(len(weight)) if bias is None else bias)
    return layer.eval()


def _as_real(layer: nn.Module) -> nn.Module:
    if isinstance(layer, ComplexConv1d):
        weight = layer.real_weight()
        outputs, inputs, kernel = weight.shape
        convolution = nn.Conv1d(inputs, outputs, kernel, layer.stride, layer.padding, device="meta")
        return _with_weights(convolution, weight, layer.bias)
    if isinstance(layer, ComplexLinear) and layer.weight.numel() <= LARGEST_FOLDED_WEIGHTS:
        dense = nn.Linear(2 * layer.inputs, 2 * layer.outputs, device="meta")
        return _with_weights(dense, layer.real_weight(), layer.bias)
    return layer


def _merged(layer: nn.Module, norm: nn.Module) -> nn.Module | None:
    """One layer that does the work of both, if there is one."""
    if isinstance(layer, nn.Conv1d | nn.Linear) and isinstance(norm, ComplexBatchNorm):
        matrix, offset = norm.affine()
        mixing = torch.cat([torch.cat([torch.diag(cell) for cell in row], 1) for row in matrix])
        bias = offset.flatten() if layer.bias is None else offset.flatten() + mixing @ layer.bias
        return _with_weights(layer, torch.tensordot(mixing, layer.weight, 1), bias)
    if isinstance(layer, nn.Conv1d | nn.Conv2d) and isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
        return fuse_conv_bn_eval(layer, norm)
    if isinstance(layer, nn.Linear) and isinstance(norm, nn.BatchNorm1d):
        return fuse_linear_bn_eval(layer, norm)
    return None


def _fold_in_place(module: nn.Module) -> None:
    for name, child in module.named_children():
        _fold_in_place(child)
        setattr(module, name, _as_real(child))
    if isinstance(module, nn.Sequential):
        for index in range(1, len(module)):
            merged = _merged(module[index - 1], module[index])
            if merged is not None:
                module[index - 1], module[index] = merged, nn.Identity()


@torch.no_grad()
def folded(network: Module) -> Module:
    """A copy for inference. A batch norm is folded where it follows its layer in an `nn.Sequential`."""
    result = copy.deepcopy(network).cpu().eval()
    _fold_in_place(result)
    return result.eval()
