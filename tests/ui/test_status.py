from collections import defaultdict

from edge_orbm.ui.templating import templates


def test_silent_and_stuck_channels_are_named():
    asset = defaultdict(lambda: None, missing=["oil"], stuck=["rpm", "egt"])
    tags = templates.get_template("status.html").module.tags(asset)
    assert "Silent: <bdi>oil</bdi>" in tags
    assert "Stuck: <bdi>rpm, egt</bdi>" in tags


def test_lost_data_is_counted_on_the_overview():
    health = defaultdict(int, broker="ok", disk="ok", unused={}, missed=1200, alarms_dropped=1)
    overview = templates.get_template("overview.html")
    page = overview.render(health=health, assets=[], states=[], messages=[])
    assert "1,200 messages dropped by the broker" in page and "1 alarm event never sent" in page
    assert "damage" not in page
