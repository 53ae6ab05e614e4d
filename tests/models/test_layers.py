"""Each layer against its formula, written out plainly and separately."""

import math

import pytest
import torch
import torch.nn.functional as F
from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch
from torch import nn
from torch.testing import assert_close

from maritime_detr.models import (
    AIFI,
    DHAIFI,
    DHSA,
    EAA,
    SSFF,
    TFE,
    AttentionDownsample,
    AttentionUpsample,
    DilatedCSP,
    EAALayer,
)
from maritime_detr.models.layers.attention import DeformableAttention
from maritime_detr.models.layers.depthwise import DepthwiseConv
from maritime_detr.models.layers.encoder import sincos_positions
from maritime_detr.models.layers.parts import Affine
from tests.tiny import randomise


def plain_dhsa(layer, image):
    """One image, a channel and a row at a time."""
    channels, height, width = image.shape
    heads, count = layer.num_heads, height * width
    sources = []  # for each sorted channel, where each position's value came from
    x = image.clone()
    for c in range(channels // 2):
        origin = torch.arange(count).view(height, width)
        for dim in 0, 1:
            order = image[c].flatten()[origin].argsort(dim)
            origin = origin.gather(dim, order)
        sources.append(origin.flatten())
        x[c] = image[c].flatten()[origin]
    q1, k1, q2, k2, v = layer.depthwise(layer.expand(x[None]))[0].flatten(1).split(channels)
    ranks = v.argsort(1)
    length = math.ceil(count / heads)

    def branch(q, k, slots):
        out = torch.zeros(channels, heads * length, dtype=image.dtype)
        for head, own in enumerate(torch.arange(channels).chunk(heads)):
            tokens = [(c, slots(j)) for c in own for j in range(heads)]
            rows = [
                torch.stack([F.pad(t[c, ranks[c]], (0, heads * length))[s] for c, s in tokens])
                for t in (q, k, v)
            ]
            unit = [r / r.norm(dim=1, keepdim=True).clamp(min=1e-12) for r in rows[:2]]
            e = (layer.temperature[head] * unit[0] @ unit[1].T).exp()
            for (c, s), row in zip(tokens, e / (1 + e.sum(1, True)) @ rows[2], strict=True):
                out[c, s] = row
        return out[:, :count]

    product = branch(q1, k1, lambda j: j * length + torch.arange(length))
    product = product * branch(q2, k2, lambda j: j + heads * torch.arange(length))
    out = layer.project(product.gather(1, ranks.argsort(1)).view(1, *image.shape))[0].flatten(1)
    for c, origin in enumerate(sources):
        out[c] = out[c, origin.argsort()]
    return out.view_as(image)


@pytest.mark.parametrize("size", [(4, 4), (3, 5), (1, 2)])
def test_dhsa_follows_its_formula(size):
    layer = randomise(DHSA(16, num_heads=4)).double()
    x = torch.randn(2, 16, *size).double()
    with torch.no_grad():
        assert_close(layer(x), torch.stack([plain_dhsa(layer, image) for image in x]))


def test_dhsa_is_stable_at_a_high_temperature():
    layer = DHSA(16, num_heads=4)
    nn.init.constant_(layer.temperature, 500)
    assert layer(torch.randn(1, 16, 5, 5)).isfinite().all()


def test_eaa_follows_its_formula():
    layer = randomise(EAA(16)).double()
    x = torch.randn(2, 7, 16).double()
    for tokens, out in zip(x, layer(x), strict=True):
        q, k = ([v / v.norm() for v in f(tokens)] for f in (layer.query, layer.key))
        a = torch.stack([qi @ layer.pool[:, 0] / 4 for qi in q])
        g = sum(ai * qi for ai, qi in zip(a / a.norm(), q, strict=True))
        expected = [layer.out(layer.transform(g * ki) + qi) for qi, ki in zip(q, k, strict=True)]
        assert_close(out, torch.stack(expected))


@pytest.mark.parametrize(
    ("layer", "count"),
    [
        (AIFI, 789_760),
        (DHAIFI, 931_336),
        (EAALayer, 790_016),
    ],
)
def test_encoder_layers_keep_their_input_and_ignore_the_batch(layer, count):
    layer = layer().double()
    assert sum(p.numel() for p in layer.parameters()) == count
    x = torch.randn(3, 256, 3, 5).double()
    before = x.clone()
    assert_close(layer(x)[1:2], layer(x[1:2]))
    assert torch.equal(x, before)


def test_positions_follow_rows_and_columns_on_a_wide_map():
    table = sincos_positions(2, 5, 8, torch.device("cpu")).view(2, 5, 8)
    waves = [f(p * w) for p in (1, 3) for f in (math.sin, math.cos) for w in (1, 0.01)]
    assert_close(table[1, 3], torch.tensor(waves))


def test_ssff_equals_the_3d_form():
    layer = randomise(SSFF([8, 6, 4], 8))
    levels = [torch.randn(2, c, *hw) for c, hw in [(8, (9, 7)), (6, (5, 4)), (4, (3, 2))]]
    norm = nn.BatchNorm3d(8)
    norm.load_state_dict(layer.norm.state_dict())
    maps = [F.interpolate(f(x), (9, 7)) for f, x in zip(layer.inputs, levels, strict=True)]
    volume = F.conv3d(torch.stack(maps, 2), layer.conv.weight[..., None], layer.conv.bias)
    assert_close(layer(*levels), F.leaky_relu(norm(volume), 0.1).amax(2))
    assert_close(layer.norm.running_var, norm.running_var)


def test_tfe_sums_both_pools_and_enlarges_the_small_map():
    large = torch.tensor([[1.0, 3, 5], [5, 7, 9]])[None, None]
    out = TFE()(large, torch.tensor([[[[20.0, 30]]]]), torch.tensor([[[[40.0]]]]))
    assert out[0, :, 0].tolist() == [[7 + 4, 9 + 7], [20, 30], [40, 40]]


@pytest.mark.parametrize(
    ("layer", "fixed"),
    [
        (AttentionDownsample, lambda x: F.max_pool2d(F.pad(x, (0, 1, 0, 1), value=-1e9), 2)),
        (AttentionUpsample, lambda x: x.repeat_interleave(2, 2).repeat_interleave(2, 3)),
    ],
)
def test_gated_resampling_follows_its_formula_on_odd_maps(layer, fixed):
    layer, x = randomise(layer(8)).eval(), 5 * torch.randn(2, 8, 5, 7)
    gate = (layer.gate(F.adaptive_avg_pool2d(x, 1)) / 6 + 0.5).clamp(0, 1)
    both = torch.cat([layer.learned(x), layer.fixed[1](fixed(x))], 1)
    assert_close(layer(x), layer.out(gate * both))


def test_dilated_block_sees_three_rings():
    x = torch.randn(1, 8, 9, 9, requires_grad=True)
    randomise(DilatedCSP(8, 8)).eval()(x)[0, :, 4, 4].sum().backward()
    seen = {(y - 4, x - 4) for y, x in x.grad[0].abs().sum(0).nonzero().tolist()}
    assert seen == {(d * i, d * j) for d in (1, 2, 3) for i in (-1, 0, 1) for j in (-1, 0, 1)}


def test_deformable_attention_equals_mmcvs():
    layer = randomise(DeformableAttention(16, 4, 2, 3)).double()
    memory = [torch.randn(2, *hw, 16).double().requires_grad_() for hw in [(5, 7), (3, 4)]]
    queries, boxes = torch.randn(2, 6, 16).double().requires_grad_(), torch.rand(2, 6, 4).double()
    around = boxes[:, :, None, None, None]
    offsets = layer.sampling_offsets(queries).view(2, 6, 4, 2, 3, 2)
    expected = layer.output_proj(
        multi_scale_deformable_attn_pytorch(
            layer.value_proj(torch.cat([m.flatten(1, 2) for m in memory], 1)).view(2, -1, 4, 4),
            torch.tensor([(5, 7), (3, 4)]),
            around[..., :2] + offsets / 3 * around[..., 2:] / 2,
            layer.attention_weights(queries).view(2, 6, 4, 6).softmax(-1).view(2, 6, 4, 2, 3),
        )
    )
    out = layer(queries, boxes, memory)
    assert_close(out, expected)
    assert_close(
        *(torch.autograd.grad(y.square().sum(), [queries, *memory]) for y in (out, expected))
    )


@pytest.mark.parametrize("size", [(9, 12), (1, 2)])
def test_depthwise_gradients_by_strips_are_the_plain_ones(size):
    layer, x = DepthwiseConv(6, 7).double(), torch.randn(2, 6, *size).double().requires_grad_()
    inputs, grad = (x, layer.weight, layer.bias), torch.randn_like(x)
    plain = F.conv2d(*inputs, padding=3, groups=6)
    assert_close(*(torch.autograd.grad(out, inputs, grad) for out in (layer(x), plain)))


@pytest.mark.parametrize("widths", [(5,), (5, 7, 3, 9)])
def test_sampling_before_projecting_reads_the_same_values_also_outside_the_maps(widths):
    layer = randomise(DeformableAttention(16, 4, len(widths), 3)).double()
    projections = [nn.Linear(width, 16).double() for width in widths]
    maps = [torch.randn(2, 9 - 2 * i, 4 + i, width).double() for i, width in enumerate(widths)]
    queries, boxes = torch.randn(2, 11, 16).double(), 1.4 * torch.rand(2, 11, 4).double() - 0.2
    wanted = layer(queries, boxes, [f(x) for f, x in zip(projections, maps, strict=True)])
    layer.absorb([Affine.of(each) for each in projections])
    assert_close(layer(queries, boxes, maps), wanted)
