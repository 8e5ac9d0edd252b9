"""Train on small rings labelled by ED, and test on larger ones.

quenched run examples/second_neighbours.py --scale smoke
"""

from campaign import Campaign
from solvers import Ising

study = Campaign("second-neighbours", seed=1)
samples = study.by_scale(smoke=200, workstation=5_000, paper=50_000)
epochs = study.by_scale(smoke=3, workstation=None, paper=None)

small = study.dataset("small", Ising(sites=8, far_range=2, field=1.0), samples)
large = study.dataset("large", Ising(sites=14, far_range=2, field=1.0), samples // 10)
models = study.learning_curve(
    "periodic", on=small, rows=[samples // 4, samples], repeats=2, epochs=epochs
)
study.extrapolate("to-14", models, on=large)


@study.section
def more_data_helps(run, page):
    r2 = run.series("training_rows", "r2", curve="periodic")
    if len(r2.x) == 2:
        gain, error = r2.mean[1] - r2.mean[0], r2.error[0] + r2.error[1]
        verdict = gain > 0 if abs(gain) > 2 * error else None
        page.claim("Four times the data raises R² at N = 14", f"by {gain:.2g}", verdict)


if __name__ == "__main__":
    study.main()
