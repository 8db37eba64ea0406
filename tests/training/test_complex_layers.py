# SPDX-License-Identifier: GPL-3.0-or-later
import math

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
import torch
from dronewatch_training.complex_layers import (
    ComplexBatchNorm,
    ComplexConv1d,
    ComplexLinear,
    ComplexReLU,
    Modulus,
    rayleigh_weight,
)
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

sizes = st.integers(1, 5)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def native(parts, axis=1):
    return torch.complex(*parts.chunk(2, axis))


@given(sizes, sizes, sizes, sizes, st.integers(0, 3))
def test_convolution_is_the_native_complex_one(inputs, outputs, kernel, stride, padding):
    layer = ComplexConv1d(inputs, outputs, kernel, stride, padding)
    torch.nn.init.normal_(layer.bias)
    signal = torch.randn(3, 2 * inputs, 20)
    weight, bias = torch.complex(*layer.weight), native(layer.bias, 0)
    expected = functional.conv1d(native(signal), weight, bias, stride, padding)
    torch.testing.assert_close(native(layer(signal)), expected)


@given(sizes, sizes)
def test_dense_layer_is_the_native_complex_one(inputs, outputs):
    layer = ComplexLinear(inputs, outputs)
    torch.nn.init.normal_(layer.bias)
    features = torch.randn(3, 2 * inputs)
    expected = native(features) @ torch.complex(*layer.weight).T + native(layer.bias, 0)
    torch.testing.assert_close(native(layer(features)), expected)


def test_relu_and_modulus():
    values = torch.tensor([[3.0, -5.0, -4.0, 12.0]])  # 3 - 4j and -5 + 12j
    assert native(ComplexReLU()(values)).tolist() == [[3, 12j]]
    torch.testing.assert_close(Modulus()(values), torch.tensor([[5.0, 13.0]]))


def test_initial_weights_have_rayleigh_modulus_and_uniform_phase():
    weight = torch.complex(*rayleigh_weight(100, 25, 8)).flatten()
    sigma = 1 / math.sqrt(25 * 8)
    assert scipy.stats.kstest(weight.abs(), "rayleigh", (0, sigma)).pvalue > 0.01
    assert scipy.stats.kstest(weight.angle(), "uniform", (-math.pi, 2 * math.pi)).pvalue > 0.01
    assert weight.var().item() == pytest.approx(2 * sigma**2, rel=0.03)


def correlated(*shape):
    real = 3 * torch.randn(shape) + 5
    return torch.cat([real, 0.5 * real + torch.randn(shape) - 2], 1)


@pytest.mark.parametrize("shape", [(500, 3), (20, 3, 40)])
def test_batch_norm_whitens_by_the_inverse_square_root(shape):
    layer, signal = ComplexBatchNorm(3), correlated(*shape)
    torch.nn.init.normal_(layer.gain)
    torch.nn.init.normal_(layer.bias)
    result = layer(signal).detach()
    for channel in range(3):
        before, after = (x[:, channel::3].transpose(0, 1).reshape(2, -1).numpy() for x in (signal, result))
        white = np.linalg.solve(
            scipy.linalg.sqrtm(np.cov(before, bias=True)), before - before.mean(1)[:, None]
        )
        rr, ri, ii = layer.gain[:, channel].tolist()
        expected = np.array([[rr, ri], [ri, ii]]) @ white + layer.bias[:, channel, None].detach().numpy()
        np.testing.assert_allclose(after, expected, atol=1e-3)


def test_batch_norm_keeps_its_statistics_for_evaluation():
    layer = ComplexBatchNorm(1)
    for _ in range(5):
        layer(correlated(50, 1, 100))
    result = layer.eval()(correlated(1, 1, 20_000))[0].detach().numpy()
    np.testing.assert_allclose(np.cov(result), np.eye(2) / 2, atol=0.03)
    np.testing.assert_allclose(result.mean(1), 0, atol=0.03)


def test_batch_norm_gradient_is_the_numerical_one():
    signal = correlated(4, 2, 3).double().requires_grad_()
    assert torch.autograd.gradcheck(ComplexBatchNorm(2).double(), signal)


@pytest.mark.parametrize("scale", [0, 1, 1e4])
def test_batch_norm_survives_a_channel_that_lies_on_a_line(scale):
    real = scale * torch.randn(8, 4, 50)
    signal = torch.cat([real, 0.7 * real], 1).requires_grad_()
    result = ComplexBatchNorm(4)(signal)
    result.square().sum().backward()
    assert result.isfinite().all() and signal.grad.isfinite().all()
