"""Runs a nodescout command on one core, and prints the seconds that it spent on work it cannot do without.

python floor.py COMMAND [key=value ...]
"""

import json
import os
import sys
import time
import xml.etree.ElementTree as ET
from collections import Counter
from functools import wraps
from typing import Any

from nodescout.cli.main import main

SECONDS: Counter[str] = Counter()


def count(kind: str, owner: object, name: str) -> None:
    function = getattr(owner, name)

    @wraps(function)
    def counted(*arguments: Any, **options: Any) -> Any:
        start = time.thread_time()  # with one core allowed, each library works in the thread that calls it
        try:
            return function(*arguments, **options)
        finally:
            SECONDS[kind] += time.thread_time() - start

    setattr(owner, name, counted)


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    import imagecodecs
    import openvino
    import simplejpeg

    count("decoding", simplejpeg, "decode_jpeg")
    count("decoding", imagecodecs, "jpeg8_decode")
    count("decoding", imagecodecs, "jpeg2k_decode")
    count("encoding", imagecodecs, "jpeg8_encode")
    count("parsing", ET, "fromstring")
    count("arithmetic", openvino.InferRequest, "infer")
    if sys.argv[1] == "train":
        from nodescout.training.modules import DmcModule

        count("arithmetic", DmcModule, "accumulate_gradients")
    main()
    print(json.dumps(SECONDS))
