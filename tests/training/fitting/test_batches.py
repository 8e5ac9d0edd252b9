import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from training.fitting.batches import blocks, held_out


@settings(max_examples=150)
@given(
    count=st.integers(2, 300),
    fraction=st.sampled_from([0, 0.01, 0.1, 0.5]),
    batch_size=st.integers(1, 70),
    most_rows=st.integers(0, 400),
    ranks=st.integers(2, 7),
)
def test_ranks_share_out_the_batches_of_one_process(count, fraction, batch_size, most_rows, ranks):
    validation = held_out(np.arange(count), fraction, count)
    assert validation.sum() == (max(1, int(fraction * count + 1e-9)) if fraction else 0)
    used, read = [], []
    for block in blocks(count, fraction, batch_size, most_rows):
        parts = []
        for rank in range(ranks):
            share = np.array(block.share(rank, ranks), int)
            own = share[~validation[share]]
            parts.append(
                [own[at] for at, _ in block.batches(np.random.default_rng(1), rank, ranks)]
            )
            read += list(share)
        for step, (positions, size) in enumerate(block.batches(np.random.default_rng(1), 0, 1)):
            shares = [part[step] for part in parts]
            assert list(np.concatenate(shares)) == list(block.training[positions])
            assert 0 < size == len(positions) <= batch_size
            assert max(map(len, shares)) <= -(-batch_size // ranks)
            used += list(block.training[positions])
    assert read == list(range(count))
    assert sorted(used) == list(np.flatnonzero(~validation))
