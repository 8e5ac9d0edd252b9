"""The network of own_network.py."""

from torch import nn


class BondSum(nn.Module):
    """Maps standardised couplings, shape (rows, inputs, sites), to a standardised E/N per row."""

    def __init__(self, system, filters=8):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(len(system.input_names), filters, 3, padding=1, padding_mode="circular"),
            nn.GELU(),
            nn.Conv1d(filters, 1, 1),
        )

    def forward(self, couplings):
        return self.layers(couplings).mean(dim=(1, 2))
