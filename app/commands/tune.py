"""Search for the fusion classifier's best architecture. Run it again to resume."""

import argparse

from ...schemas.errors import InputError
from ...schemas.settings.classifier import ClassifierTraining, SearchSpace
from ..arguments import add_flags, parse_folds, read_flags
from ..console.tensorflow_logging import load_tensorflow
from ..console.training_progress import show_training_progress

SEARCH_EPOCHS = 3
MAX_PRINTED_ROWS = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="a directory made by `seaspot dataset`")
    parser.add_argument("--out", required=True, metavar="DIR", help="the directory for the trials and the ranking")
    parser.add_argument(
        "--validate", default="all", metavar="FOLDS", help="folds to validate each architecture on (default: all)"
    )
    parser.add_argument("--rerun", metavar="DIR", help="try only the best of this earlier search")
    parser.add_argument(
        "--best", type=int, default=5, metavar="N", help="how many of the best architectures --rerun tries (default: 5)"
    )
    parser.add_argument(
        "--max-megabytes", type=float, default=5, metavar="MB", help="the largest model that may win (default: 5)"
    )
    add_flags(parser, SearchSpace, "what to try")
    add_flags(parser, ClassifierTraining, "each trial")
    parser.set_defaults(beam_args=[], epochs=SEARCH_EPOCHS)


@show_training_progress()
def run(args: argparse.Namespace) -> int:
    load_tensorflow()
    from ...connectors.storage.object_store import is_remote, require_bucket
    from ...models.training.datasets.discovery import to_absolute_path
    from ...pipelines.runner import parse_options
    from ...pipelines.tune import read_ranking, tune
    from ...transforms.dataset.trials import open_dataset

    options, dataset = parse_options(args.beam_args), open_dataset(to_absolute_path(args.dataset))
    if is_remote(args.out):
        require_bucket(args.out)
    folds = parse_folds(args.validate, dataset.folds)
    architectures = read_flags(args, SearchSpace).list_architectures()
    if args.rerun:
        eligible = [row.architecture for row in read_ranking(args.rerun) if row.megabytes < args.max_megabytes]
        architectures = eligible[: max(args.best, 0)]
    if not (folds and architectures):
        raise InputError("nothing to try: --validate, --best and --max-megabytes leave no trial")
    ranking = tune(
        dataset, architectures, folds, read_flags(args, ClassifierTraining), to_absolute_path(args.out), options
    )
    print("accuracy     F1   loss     MB")
    for row in ranking[:MAX_PRINTED_ROWS]:
        print(f"{row.accuracy:8.3f}  {row.f1:.3f}  {row.loss:.3f}  {row.megabytes:5.2f}  {row.architecture.flags}")
    if winner := next((row for row in ranking if row.megabytes < args.max_megabytes), None):
        print(f"\nTo train the winner: seaspot train DATASET --out MODEL --network fusion {winner.architecture.flags}")
    else:
        print(f"\nNone is under {args.max_megabytes:g} MB")
    return 0
