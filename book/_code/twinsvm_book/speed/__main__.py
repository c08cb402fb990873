"""python -m twinsvm_book.speed OUTPUT_DIRECTORY [PART ...]"""

from argparse import ArgumentParser

from twinsvm_book.speed import PARTS, load_timings, run_benchmarks
from twinsvm_book.speed.timing import BenchmarkConfig

parser = ArgumentParser("python -m twinsvm_book.speed", description="Time twinsvm and its peers.")
parser.add_argument("output_directory", help="directory for the CSV files")
parser.add_argument("parts", nargs="*", default=PARTS, help=f"default: all of {', '.join(PARTS)}")
parser.add_argument("--max-rows", type=int, default=BenchmarkConfig().max_rows)
parser.add_argument("--seed", type=int, default=BenchmarkConfig().seed)
arguments = parser.parse_args()
for part in arguments.parts:
    try:
        run_benchmarks(
            [part],
            arguments.output_directory,
            BenchmarkConfig(arguments.max_rows, seed=arguments.seed),
        )
    except (ValueError, ModuleNotFoundError) as error:
        parser.error(str(error))
    print(
        load_timings(part, arguments.output_directory).drop(columns="machine").to_string(),
        flush=True,
    )
