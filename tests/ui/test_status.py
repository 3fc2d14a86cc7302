from collections import defaultdict

from edge_orbm.ui.templating import templates


def test_silent_and_stuck_channels_are_named():
    asset = defaultdict(lambda: None, missing=["oil"], stuck=["rpm", "egt"])
    tags = templates.get_template("status.html").module.tags(asset)
    assert "Silent: <bdi>oil</bdi>" in tags
    assert "Stuck: <bdi>rpm, egt</bdi>" in tags
