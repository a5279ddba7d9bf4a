"""`fbaug import`."""

from pathlib import Path

from fbaug.commands.outputs import check_apart, new_file
from fbaug.data.class_names import read_class_names
from fbaug.errors import UserError, some
from fbaug.models import importing
from fbaug.models.network import Preprocessing
from fbaug.settings import validate
from fbaug.transforms.pixels import Normalize

CROP_SHARE = 224 / 256  # of the resized image, by default


def run(
    checkpoint: Path,
    backbone: str,
    classes: Path,
    output: Path,
    overwrite: bool,
    size: list[int] | None,
    resize: list[int] | None,
    interpolation: str,
    mean: list[float] | None,
    std: list[float] | None,
) -> None:
    if not checkpoint.is_file():
        raise UserError(f"The checkpoint {checkpoint} does not exist")
    check_apart(output, checkpoint)
    names = read_class_names(classes)
    backbone, weights = importing.recognise(checkpoint, backbone, _height_and_width(size) if size else None)

    crop = _height_and_width(size) if size else importing.usual_size(backbone)
    resized = _height_and_width(resize) if resize else (round(crop[0] / CROP_SHARE), round(crop[1] / CROP_SHARE))
    image = validate(Preprocessing, {"resize": resized, "crop": crop, "interpolation": interpolation})
    network = importing.build(backbone, weights, names, image, checkpoint)
    mean = mean or list(network.backbone.pretrained_cfg["mean"])
    std = std or list(network.backbone.pretrained_cfg["std"])
    if not all(0 <= value <= 1 for value in mean) or not all(0 < value <= 1 for value in std):
        raise UserError("--mean and --std are for pixels in 0–1; divide those for 0–255 by 255")
    network.normalize = Normalize(mean, std)

    with new_file(output, ".pt", overwrite):
        network.save(output)
    print(f"{output}: {backbone}, with {len(names):,} classes ({some(names)})")
    print(f"Images are resized to {resized} and cropped to {crop}, with mean {mean} and deviation {std}")


def _height_and_width(sides: list[int]) -> tuple[int, int]:
    if len(sides) > 2:
        raise UserError(f"A size is one number, or a height and a width, not {sides}")
    return sides[0], sides[-1]
