"""How well BART's default chains agree on real tables, and what that costs."""

import time

import treewright as tw
from benchmarks.real_tables import TABLES, load

ROWS = 6_000
FIXED = {"burn_in": 100, "thin": 1}


def run(seed: int = 0) -> None:
    print(f"\nBART's convergence on up to {ROWS:,} rows, one thread; fixed is {FIXED}\n")
    print("| Table | R-hat | Iterations | Seconds | Fixed R-hat | Fixed seconds | Time ratio |")
    print("| --- |" + " ---: |" * 6)
    agree = []
    for source, columns in TABLES.items():
        x, y = load(source, *columns)
        if y.dtype.kind != "f":
            continue
        results = []
        for settings in {}, FIXED:
            start = time.process_time()
            model = tw.bart(x[:ROWS], y[:ROWS], **settings, seed=seed, n_jobs=1)
            results.append((time.process_time() - start, model.summary()))
        (seconds, default), (fixed_seconds, fixed) = results
        agree.append(not default.chains_disagree)
        print(
            f"| {source} | {default.r_hat:.2f} | {default.burn_in + default.thin * default.n_draws}"
            f" | {seconds:.1f} | {fixed.r_hat:.2f} | {fixed_seconds:.1f}"
            f" | {seconds / fixed_seconds:.1f} |",
            flush=True,
        )
    print(f"\nThe chains agree on {sum(agree)} of {len(agree)} tables.")
