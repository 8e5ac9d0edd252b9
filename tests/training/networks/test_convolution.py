import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from training.networks import convolution

small = st.integers(1, 6)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@given(small, small, small, small, small, st.booleans(), st.sampled_from([1, 100, 10**6]))
def test_values_and_gradients_are_torchs(rows, sites, channels, filters, kernel, inner, cached):
    torch.manual_seed(0)
    layer = nn.Conv1d(channels, filters, kernel, padding="same").double()
    maps = torch.randn(rows, channels, sites, dtype=torch.float64, requires_grad=inner)
    variables = [*layer.parameters(), maps][: 2 + inner]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convolution, "_CACHED_NUMBERS", cached)
        widened, expected = convolution.convolve(maps.mT, layer).mT, layer(maps)
        ours, theirs = (
            (it, *torch.autograd.grad(it.sin().sum(), variables))
            for it in (widened[:, :filters], expected)
        )
    torch.testing.assert_close(ours, theirs)
    assert not widened[:, filters:].any()
