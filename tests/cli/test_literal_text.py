"""What a user typed reaches our settings and their own classes as it was typed."""

import pytest
from hydra import compose, initialize_config_dir

from nodescout.cli.arguments import quote_paths
from nodescout.cli.config import build, factory
from nodescout.cli.main import CONF


@pytest.mark.parametrize("text", ["a${seed}", "${oc.env:HOME}", "a${", r"C:\${x}\\${y}\z", "$ {x} ${}"])
def test_text_is_never_interpolated(text):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        config = compose("prepare", quote_paths(["data=camelyon16", f"data.root={text}", f"cache={text}"]))
    source = build(config, "data")
    assert (str(source.root), str(source.cache)) == (text, text)

    own = {"_target_": "collections.UserDict", "paths": [text]}
    assert factory("own", own | {"inner": own})() == {"paths": [text], "inner": {"paths": [text]}}
