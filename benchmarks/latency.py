"""What the unknown score and objects add to `segment`, and how steady it is over many scans."""

import resource
import time

import numpy as np
from common import parser, row, seconds, segmenting, trained, val_clouds


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="*", default=["aerial", "office", "street"])
    options.add_argument("--scans", type=int, default=1000)
    args = options.parse_args()

    row("Set", "Million points a second", "The unknown score adds, %", "Objects add, %")
    for name in args.sets:
        model, clouds = trained(args, name), val_clouds(args, name)[:4]
        bare, scored, full = seconds(
            segmenting(model, clouds, unknown_method="maxlogit", objects=False),
            segmenting(model, clouds, objects=False),
            segmenting(model, clouds),
        )
        row(name, sum(map(len, clouds)) / full / 1e6, 100 * (scored / bare - 1), 100 * (full / scored - 1))

    model, clouds, times, peaks = trained(args, "street"), val_clouds(args, "street"), [], []
    model.warmup()
    for number in range(args.scans):
        began = time.perf_counter()
        model.segment(clouds[number % len(clouds)])
        times.append(1000 * (time.perf_counter() - began))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    median, p99 = np.percentile(times, [50, 99])
    row("Street scans", "First, ms", "Median, ms", "p99 over median", "Peak memory at the end over that after 5%")
    row(args.scans, times[0], median, f"{p99 / median:.2f}", f"{peaks[-1] / peaks[args.scans // 20]:.2f}")


if __name__ == "__main__":
    main()
