"""Set up `.venv`, evolve a Tileworld team, and show it: in a window, or with no display as a GIF.

Arguments go to `gnp train`, as in: python scripts/demo.py --seed 1 --env-arg worlds=T2
"""

import sys

import bootstrap

if __name__ == "__main__":
    bootstrap.install()
    sys.exit(bootstrap.run("gnp_agent", "train", "Tileworld-v0", "--watch", *sys.argv[1:]))
