"""NodeScout finds breast-cancer metastases in whole-slide images of lymph nodes."""

from nodescout import offline
from nodescout.errors import NodeScoutError
from nodescout.version import __version__

offline.switch_off_telemetry()

__all__ = ["NodeScoutError", "__version__"]
