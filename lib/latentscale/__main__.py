"""`python -m latentscale` is the `latentscale` command."""

from latentscale.cli import main

if __name__ == "__main__":
    main()
