"""Checks that hold on a real card, of floats that the simulated one never computes. Prints those that fail."""

import json
import math
import sys
import unittest

import torch
from torch import distributions, nn
from torch.utils.checkpoint import checkpoint

layer = nn.Linear(16, 16).cuda()
x = layer(torch.randn(8192, 16, device="cuda"))
large = x.repeat(128, 1)  # too large for any copy on the host
small = layer(torch.randn(4, 16, device="cuda"))


def finite():
    for each in x, large, small, x.sum():
        assert not torch.isnan(each).any() and not each.isinf().any() and each.isfinite().all()
        assert (each == each).all() and (each != each).sum().item() == 0 and (each > -math.inf).all()
        assert torch.isfinite(each).sum().item() == each.numel()


def ranges():
    for each in x, large, small:
        p = each.softmax(-1)
        assert (p >= 0).all() and p.max() <= 1 and (p.sum(-1) > 0.99).all()
        assert (each.exp() + 5 > 4).all().item()
        torch._assert((each.exp() + 5 > 4).all(), "too small")
        torch._check((each.exp() + 5 > 4).all().item())
        unittest.TestCase().assertFalse((each.exp() + 5 < 4).any())
        if (p.sum(-1) < 0.9).any() or not (p.sum(-1) > 0.9).all():
            raise ValueError(f"{p.shape} does not add up")


def closeness():
    total = small.softmax(-1).sum(-1)
    assert torch.allclose(total, torch.ones_like(total)) and (total - 1).abs().max() < 1e-5
    assert torch.equal(small * 1, small) and not torch.equal(small + 1, small) and not torch.allclose(small + 1, small)
    torch.testing.assert_close(total, torch.ones_like(total))


def is_sound(boxes):
    return bool((boxes[:, 2:] > boxes[:, :2]).all())


def boxes():
    corners = torch.cat([x[:, :2], x[:, :2] + x[:, 2:4].exp()], 1)
    assert is_sound(corners)
    is_degenerate = (corners[:, 2:] <= corners[:, :2]).any().item()
    if is_degenerate:
        sys.exit("degenerate")
    if (corners[:, 2:] <= corners[:, :2]).any():
        torch._assert(False, "degenerate")


def constraints():
    positive = x.exp()
    for each in (
        distributions.Normal(x, positive),
        distributions.Categorical(logits=x),
        distributions.Categorical(probs=x.softmax(-1)),
        distributions.OneHotCategorical(logits=small),
        distributions.Bernoulli(x.sigmoid()),
        distributions.Beta(positive, positive),
        distributions.Dirichlet(positive),
        distributions.Uniform(x, x + 1),
        distributions.Poisson(positive),
        distributions.MultivariateNormal(small, scale_tril=torch.diag_embed(small.exp())),
        distributions.TransformedDistribution(distributions.Normal(x, positive), distributions.TanhTransform()),
    ):
        each.log_prob(each.sample())
    torch.normal(x, positive)
    nn.functional.gaussian_nll_loss(x, x, positive)


def numbers():
    loss = x.square().mean()
    assert loss.item() > 0 and math.isfinite(10 * math.log10(1 / loss.item()))
    nn.functional.interpolate(small[None], int(small.abs().ceil()[0, 0].item()))


def rankings():
    chosen = x.topk(2).indices
    assert chosen.flatten().bincount().tolist() == [1024] * 16 and (chosen[:, 0] != chosen[:, 1]).all().tolist()
    assert small.argsort(0).sort(0).values[:, 3].tolist() == [0, 1, 2, 3]
    assert len(set(torch.multinomial(small[0].exp(), 9).tolist())) == 9
    assert (small == small.max()).nonzero().shape[0] > 0


def masks():
    assert len(x[x > 0.3]) + len(x[x <= 0.3]) == x.numel() and len(x[x > 0.3]) == (x > 0.3).sum().item() > 0
    checkpoint(lambda x: x[torch.rand(len(x), device="cuda") < 0.5].sin(), x, use_reentrant=False).sum().backward()


def rejection():
    weight = torch.empty(512, 512, device="cuda")
    nn.init.trunc_normal_(weight, std=0.02, a=-0.04, b=0.04)
    nn.init.trunc_normal_(weight, a=2, b=3)
    rounds = 0
    while (weight.normal_() > 0.5).any():
        rounds += 1
        assert rounds < 9


def never_stale():
    """A true value that a kernel has overwritten is true no longer, by whichever view."""
    total = torch.full((16,), 7.0, device="cuda")
    total[:4].add_(x[0, :4].detach())
    assert 7 not in total.tolist()[:4]
    assert 7 not in torch.addmm(torch.full((4, 16), 7.0, device="cuda"), small, layer.weight).flatten().tolist()


failed = {}
for check in finite, ranges, closeness, boxes, constraints, numbers, rankings, masks, rejection, never_stale:
    try:
        check()
    except (Exception, SystemExit) as error:
        while error.__traceback__.tb_next and error.__traceback__.tb_frame.f_code is not check.__code__:
            error.__traceback__ = error.__traceback__.tb_next
        failed[check.__name__] = f"line {error.__traceback__.tb_lineno}: {error!r:.200}"
print(json.dumps(failed))
