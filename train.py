"""The same as `nodescout train`. See --help."""

from nodescout.cli.main import run

if __name__ == "__main__":
    run("train")
