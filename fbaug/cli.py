"""The `fbaug` command. Each subcommand is a module of `fbaug.commands`, imported only when it runs."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from fbaug import __version__
from fbaug.errors import UserError
from fbaug.plugins import own_modules
from fbaug.system.console import explain, show_messages


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a positive whole number, not {text!r}")
    return int(text)


def _mask_value(text: str) -> int | list[int]:
    numbers = text.split(",")
    if len(numbers) not in (1, 3) or not all(number.isdecimal() for number in numbers):
        raise ArgumentTypeError(f"must be a whole number, or a colour such as 255,0,0; not {text!r}")
    return int(text) if len(numbers) == 1 else list(map(int, numbers))


def build_parser() -> ArgumentParser:
    parser = ArgumentParser("fbaug", description="Dual-region augmentation, from a folder of images to a model.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, *parents: ArgumentParser) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, parents=parents)

    device = ArgumentParser(add_help=False)
    device.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    segmenter = ArgumentParser(add_help=False, parents=[device])
    segmenter.add_argument("--segmenter", help="u2net (default), u2netp, sam2 (for people), or your own")
    segmenter.add_argument("--config-dir", type=_path, metavar="DIR", help="holds your own segmenters and arms")
    segmenter.add_argument("--weights", type=_path, help="a U²-Net file, or a SAM 2 folder or Hub name")
    segmenter.add_argument("--size", type=_count, nargs=2, metavar=("H", "W"), help="of the segmenter's input")
    drawing = ArgumentParser(add_help=False, parents=[segmenter])
    drawing.add_argument(
        "--masks", type=_path, metavar="DIR", help="default: IMAGES_masks if it exists, else predicted"
    )
    drawing.add_argument(
        "--foreground", type=_mask_value, nargs="+", metavar="VALUE", help="of those masks, such as 1 3 for trimaps"
    )
    drawing.add_argument("--arm", default="fbaug", help="fbaug (default), fpn (noise), bps (shuffle), swap, or another")
    drawing.add_argument("--seed", type=int, default=0)
    overwrite = ArgumentParser(add_help=False)
    overwrite.add_argument("--overwrite", action="store_true", help="replace output that exists")
    model = ArgumentParser(add_help=False, parents=[device])
    model.add_argument("model", type=_path, help="a model.pt, or the run folder that holds one")

    command("train", "run an experiment; takes Hydra overrides, as train.py does")
    command("prepare", "fetch and decode all that `train` needs for the same overrides, so that it runs offline")

    masks = command("masks", "predict a foreground mask for each image of a folder", segmenter, overwrite)
    masks.add_argument("images", type=_path)
    masks.add_argument("-o", "--output", type=_path, metavar="DIR", help="default: IMAGES_masks")

    preview = command("preview", "draw a sheet of the augmentation, and of the doubtful masks", drawing)
    preview.add_argument("images", type=_path, help="a folder or one image")
    preview.add_argument("-o", "--output", type=_path, metavar="FILE", help="default: IMAGES_preview.png")
    preview.add_argument("--count", type=_count, default=6, help="of examples, and of doubtful masks (default: 6)")

    augment = command("augment", "write augmented copies of a folder's images", drawing)
    augment.add_argument("images", type=_path)
    augment.add_argument("output", type=_path, help="a new or empty folder")
    augment.add_argument("--copies", type=_count, default=1, help="of each image (default: 1)")
    augment.add_argument("-p", type=float, default=1.0, help="the chance that a copy is augmented (default: 1)")

    predict = command("predict", "write a CSV of classes and confidences, or of features", model, overwrite)
    predict.add_argument("images", type=_path, help="a folder or one image")
    predict.add_argument(
        "-o", "--output", type=_path, metavar="FILE", help="default: IMAGES_predictions.csv; a .npy file gets features"
    )

    evaluate = command("evaluate", "score a model on labelled images, or on queries and a gallery", model, overwrite)
    evaluate.add_argument("data", type=_path, help="a folder of class folders, or of person crops")
    evaluate.add_argument("--list", type=_path, dest="list_file", metavar="FILE", help="a table of paths and labels")
    evaluate.add_argument("--label-column", metavar="NAME", help="the heading of that table's labels")
    evaluate.add_argument("--rerank", action="store_true", help="ReID: also score after k-reciprocal re-ranking")
    evaluate.add_argument("-o", "--output", type=_path, metavar="FILE", help="default: DATA_confusions.png")
    evaluate.add_argument("--json", type=_path, dest="scores_file", metavar="FILE", help="also write the figures")
    evaluate.add_argument("--precision", choices=["auto", "fp32", "bf16"], default="auto")

    search = command("search", "find the images of a gallery that best match each query", model, overwrite)
    search.add_argument("query", type=_path, help="a folder or one image")
    search.add_argument("gallery", type=_path, help="a folder")
    search.add_argument("--count", type=_count, default=10, help="of matches for each query (default: 10)")
    search.add_argument(
        "-o", "--output", type=_path, metavar="FILE", help="default: QUERY_matches.csv; the sheet goes beside it"
    )

    bring = command("import", "make a model.pt from a torchvision, timm or AdaContrast classifier", overwrite)
    bring.add_argument("checkpoint", type=_path)
    bring.add_argument("--backbone", required=True, metavar="NAME", help="its name in timm or torchvision")
    bring.add_argument("--classes", type=_path, required=True, help="a file of their names, or a folder of them")
    bring.add_argument("-o", "--output", type=_path, default="model.pt", metavar="FILE", help="default: model.pt")
    bring.add_argument(
        "--size", type=_count, nargs="+", metavar="PX", help="of its input; default: the backbone's usual"
    )
    bring.add_argument("--resize", type=_count, nargs="+", metavar="PX", help="before the crop; default: 8/7 of --size")
    bring.add_argument("--interpolation", choices=["bilinear", "bicubic"], default="bilinear")
    bring.add_argument("--mean", type=float, nargs=3, metavar=("R", "G", "B"), help="default: the backbone's usual")
    bring.add_argument("--std", type=float, nargs=3, metavar=("R", "G", "B"), help="default: the backbone's usual")

    export = command("export", "write a model as ONNX, or in the layout that it was imported from", overwrite)
    export.add_argument(
        "--like", type=_path, metavar="CHECKPOINT", help="instead of ONNX, a copy of this with new weights"
    )
    export.add_argument("model", type=_path, help="a model.pt, or the run folder that holds one")
    export.add_argument("-o", "--output", type=_path, metavar="FILE", help="by default beside the model")

    report = command("report", "rebuild the paper's tables from run records")
    report.add_argument("folders", type=_path, nargs="*", metavar="DIR", help="default: results")
    report.add_argument(
        "-o", "--output", type=_path, metavar="DIR", help="for the generated files; default: the first DIR"
    )
    report.add_argument("--collect", action="store_true", help="also copy the records to OUTPUT/records")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments[:1] in (["train"], ["prepare"]):  # Hydra reads the rest of the command line itself
        import_module(f"fbaug.commands.{arguments[0]}").run(arguments[1:])
        return
    options = vars(build_parser().parse_args(arguments))
    module = options.pop("command").replace("import", "import_model")  # a module cannot be called `import`
    show_messages()
    try:
        with own_modules([options.get("config_dir") or ".", "."]):
            import_module(f"fbaug.commands.{module}").run(**options)
    except BrokenPipeError:  # as in `fbaug report | head`
        sys.exit(141)
    except (UserError, OSError) as error:
        sys.exit(explain(error))
    except KeyboardInterrupt:
        sys.exit(130)
