"""Long-range messages along a plain chain, in the form of continued fractions."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_CHANNELS = 10


class Fractions(nn.Module):
    """Iterates u ← 1 + w + g (J/Γ)² (1 − 1/u) along `reach` bonds, and reads out ln u.

    Near the critical point a site feels bonds far beyond the reach of a few general layers,
    while this recursion costs almost nothing per bond. A free-fermion Green's function obeys it
    with g = 1 and w = (ω/Γ)², so the layer can represent the chain's exact energy up to a
    quadrature. The w and g of each channel and the read-out are learned.
    """

    def __init__(self, reach: int, outputs: int) -> None:
        super().__init__()
        self.reach = reach
        self.level = nn.Parameter(torch.linspace(-7, 3, _CHANNELS))  # ln w
        self.gain = nn.Parameter(torch.zeros(_CHANNELS))  # ln g
        self.out = nn.Linear(_CHANNELS, outputs, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, bonds: Tensor) -> Tensor:
        """From J/Γ to the right and left, (2, site, instance), to (site, instance, output)."""
        sites, learning = bonds.shape[1], torch.is_grad_enabled() and self.level.requires_grad
        base, gain = 1 + self.level.exp().view(-1, 1, 1, 1), self.gain.view(-1, 1, 1, 1)
        with torch.no_grad():
            # Mirroring the leftward bonds makes both directions run the same way.
            line = torch.stack([bonds[0], bonds[1].flip(0)]).square()
            line = line[:, torch.arange(sites + self.reach, device=line.device) % sites]
            weights = gain.exp() * line
            u = base + weights[:, :, self.reach :] / 2
            # Derivatives carried forward cost a quarter of backpropagation through the loop.
            by_base, by_gain = torch.ones_like(u), u - base
            for distance in reversed(range(self.reach)):
                weight = weights[:, :, distance : distance + sites]
                lost = weight / u
                added = weight - lost
                if learning:
                    slope = lost.div_(u)
                    by_base.mul_(slope).add_(1)
                    by_gain = torch.addcmul(added, by_gain, slope)
                u = added.add_(base)
        if learning:
            u = u + by_base * (base - base.detach()) + by_gain * (gain - gain.detach())
        logarithm = (u / base).log()
        return self.out((logarithm[:, 0] + logarithm[:, 1].flip(1)).permute(1, 2, 0))
