"""The same as `nodescout detect`. See --help."""

from nodescout.cli.main import run

if __name__ == "__main__":
    run("detect")
