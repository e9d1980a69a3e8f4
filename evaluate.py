"""The same as `nodescout evaluate`. See --help."""

from nodescout.cli.main import run

if __name__ == "__main__":
    run("evaluate")
