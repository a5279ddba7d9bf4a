"""python train.py [experiment=pacs_single] [key=value ...]; the experiments are in configs/experiment/."""

import sys

from fbaug.commands.train import run

if __name__ == "__main__":
    run(sys.argv[1:])
