"""The same as `pollen-lab train`."""

import sys

from pollen_lab.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
