import json

import pytest

from seaspot.app.report import write_report
from seaspot.mission.pod import read_pod_map

playwright = pytest.importorskip("playwright.sync_api")


def make_feature(title, west):
    ring = [[west, 53.99995], [west + 0.0004, 53.99995], [west + 0.0004, 54.00005], [west, 54.00005]]
    return {"type": "Feature", "properties": {"title": title}, "geometry": {"type": "Polygon", "coordinates": [ring]}}


def test_area_panel_loads_draws_and_removes_the_area(mission_builder, start_server, open_page, tmp_path, monkeypatch):
    monkeypatch.setenv("SEASPOT_TOKEN", "access")  # as for a tablet, and under the home page
    with mission_builder.store as store:
        store.execute("INSERT INTO feeds VALUES ('drone', '', '', 0.5, 1)")
    for _ in range(8):
        mission_builder.add_window(north_m=0)
    features = [make_feature("<b>Alpha</b>", -4.5002), make_feature("Bravo", -4.49)]
    (path := tmp_path / "map.json").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    page = open_page(start_server(mission_builder.directory))
    playwright.expect(page.locator("img.layer-pod").first).to_be_visible()

    page.click("[data-panel=area]")
    page.set_input_files("#pod-file", path)
    page.select_option("#pod-choice select", "<b>Alpha</b>")
    playwright.expect(page.locator("#pod-headline")).to_contain_text("<b>Alpha</b>")
    percents = {target: read_pod_map(store, target).area_percent for target in ("head", "person")}
    assert percents["head"] < percents["person"] > 50
    playwright.expect(page.locator("#pod-percent")).to_have_text(f"{percents['person']}%")
    page.select_option("#pod-target", "head")
    playwright.expect(page.locator("#pod-percent")).to_have_text(f"{percents['head']}%")

    report = open_page(write_report(mission_builder.directory).as_uri())
    playwright.expect(report.locator("#pod h2")).to_contain_text(f"{percents['head']}%")
    playwright.expect(report.locator("img.layer-pod").first).to_be_visible()

    page.click("#pod-remove")
    playwright.expect(page.locator(".layer-assigned-area")).to_have_count(0)
    page.click("#pod-draw")
    box = page.locator(".chart .map").bounding_box()
    for x, y in ((0.4, 0.4), (0.6, 0.4), (0.5, 0.6)):
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
    page.click(".chart [data-action=finish]")
    playwright.expect(page.locator(".layer-assigned-area")).to_have_count(1)
    assert len(read_pod_map(store).area.polygons[0][0]) == 4
