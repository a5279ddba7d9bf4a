"""python train.py [experiment=pacs_single] [key=value ...]; the experiments are in configs/experiment/."""

import hydra
from omegaconf import DictConfig

from fbaug.launch import launch


@hydra.main(config_path="configs", config_name="config", version_base="1.3")
def main(config: DictConfig) -> None:
    launch(config)


if __name__ == "__main__":
    main()
