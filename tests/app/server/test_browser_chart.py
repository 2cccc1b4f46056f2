"""The chart in real Chromium, on the page and in the report."""

import gzip
import http.server
import io
import itertools
import re
import threading

import pytest
from PIL import Image
from pmtiles.tile import TileType

from seaspot.app.report import write_report
from seaspot.mission.base_map import BaseMapError, BaseMapFault, open_base_map
from seaspot.mission.contacts.review import review_contact
from seaspot.mission.store.incident import read_incident

from .map_files import ZOOM, build_tiles, get_tile_color, project_to_tile, write_map_file
from .page_actions import expect, expect_card

LAND_COLOR = 0xEB, 0xE6, 0xDC
UNREVIEWED_COLOR = 0xB8, 0x43, 0x00
TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True}


def evaluate_with_chart(page, body, argument=None):
    script = f"async (argument) => {{ const {{ chart }} = await import('./bundle.js'); {body} }}"
    return page.evaluate(script, argument)


def read_boxes(page, selector):
    """Reads in one call, because each update of the page replaces the markers."""
    script = "(selector) => [...document.querySelectorAll(selector)].map((e) => e.getBoundingClientRect().toJSON())"
    return page.evaluate(script, selector)


def read_center(page, selector):
    expect(page.locator(selector).first).to_be_attached()
    box = read_boxes(page, selector)[0]
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def read_pixel(page, x, y):
    png = page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
    return Image.open(io.BytesIO(png)).convert("RGB").getpixel((0, 0))


def read_meters_per_pixel(page):
    text, width = page.locator(".leaflet-control-scale-line").evaluate("(e) => [e.textContent, e.offsetWidth]")
    return float(text.removesuffix(" m")) / width


def test_chart_draws_searched_water_above_land_with_grid_and_no_network(mission_builder, start_server, open_page):
    mission_builder.add_window("person", north_m=22_000)  # inland on the Isle of Man, like an unmapped lake
    url = start_server(mission_builder.directory)
    for page in open_page(url), open_page(write_report(mission_builder.directory).as_uri()):
        page.locator(".chart").scroll_into_view_if_needed()
        expect(page.locator(".land")).to_be_visible()
        expect(page.locator(".layer-searched")).to_be_visible()
        expect(page.locator(".layer-pod").first).to_be_visible()
        expect(page.locator(".coastline-note")).to_contain_text("Not for navigation")
        (x, y), [searched] = read_center(page, ".markers .dot"), read_boxes(page, ".layer-searched")
        assert read_pixel(page, x, y) == UNREVIEWED_COLOR
        # Three pixels, of which a grid line may cross two.
        assert LAND_COLOR not in [read_pixel(page, searched["x"] + gap, searched["y"] + gap) for gap in (6, 10, 14)]
        assert LAND_COLOR in [read_pixel(page, searched["x"] + gap, searched["y"] - gap) for gap in (6, 10, 14)]
        resources = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert all(name.startswith((page.url, "data:")) for name in resources)


def test_grid_follows_notation_and_lies_on_its_values(mission_with_three_contacts, start_server, open_page):
    page = open_page(start_server(mission_with_three_contacts.directory))
    expect(page.locator(".layer-searched")).to_be_visible()
    page.click("[data-action=full-screen]")
    for notation, latitude, longitude in [
        ("dd", r"54\.0+°", r"-4\.50*°"),
        ("dms", r"54°00'00(\.0)?\"N", r"004°30'00(\.0)?\"W"),
        ("ddm", r"54°00\.0+'N", r"004°30\.0+'W"),
    ]:
        page.locator("#notation").select_option(notation, force=True)
        for axis, pattern in ("latitude", latitude), ("longitude", longitude):
            expect(page.locator(f".grid .{axis}", has_text=re.compile(f"^{pattern}$"))).to_have_count(1)
        x, y = read_center(page, "[data-id='1'] .dot")  # at 54°N 4.5°W
        assert min(abs(box["x"] - x) for box in read_boxes(page, ".meridian")) < 1
        assert min(abs(box["y"] - y) for box in read_boxes(page, ".parallel")) < 1


def test_chart_on_tablet_pinches_and_has_large_targets(mission_with_three_contacts, start_server, open_page):
    page = open_page(start_server(mission_with_three_contacts.directory), **TABLET)
    expect(page.locator(".layer-searched")).to_be_visible()
    page.tap("[data-action=full-screen]")
    [map_box], [main_box] = read_boxes(page, ".chart .map"), read_boxes(page, "main")
    assert map_box["width"] == 820 and map_box["height"] > 0.8 * main_box["height"]
    buttons = [box for box in read_boxes(page, ".chart button") if box["width"]]
    assert len(buttons) == 4
    assert all(min(box["width"], box["height"]) >= 44 and box["bottom"] <= map_box["top"] for box in buttons)

    scale_before, (x, y) = read_meters_per_pixel(page), read_center(page, ".chart .map")
    session = page.context.new_cdp_session(page)
    for event_type, offset in [("touchStart", 200), ("touchMove", 150), ("touchMove", 100), ("touchEnd", None)]:
        points = [{"x": x + sign * offset, "y": y, "id": sign + 1} for sign in (-1, 1)] if offset else []
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    assert read_meters_per_pixel(page) == pytest.approx(2 * scale_before, rel=0.1)

    page.keyboard.press("d")  # the card is hidden, so the key must not dismiss it
    expect(page.locator(".chart .prompt")).not_to_be_empty()
    x, y = read_center(page, "[data-id='1'] .pin")
    page.touchscreen.tap(x + 20, y - 20)
    expect_card(page, 1)
    expect(page.locator(".chart.full-screen")).to_have_count(0)
    assert mission_with_three_contacts.statuses == ["unreviewed"] * 3


def test_chart_clusters_10000_contacts_and_keeps_numbers_in_view(mission_builder, start_server, open_page):
    page = open_page(start_server(mission_builder.directory))
    expect(page.locator("#empty-state")).to_contain_text("Nothing has been searched")
    script = """
        const contacts = Array.from({ length: 10000 }, (_, index) => ({
          id: index + 1, status: "unreviewed", radius_m: 5,
          coordinates: [54 + (index % 100) * 1e-4, -4.5 + Math.floor(index / 100) * 1e-4],
        }));
        chart.setFullScreen(true);
        chart.setContacts(contacts);"""
    evaluate_with_chart(page, script)
    labels = page.locator(".markers .number").all_text_contents()
    assert len(labels) < 100 and sum(1 + int(label.partition("+")[2] or 0) for label in labels) == 10_000
    scale_before = read_meters_per_pixel(page)
    page.mouse.click(*read_center(page, ".markers .pin"))
    assert read_meters_per_pixel(page) == pytest.approx(scale_before / 4, rel=0.05)
    [map_box], pins = read_boxes(page, ".chart .map"), read_boxes(page, ".markers .pin")
    assert all(map_box["left"] <= pin["left"] and pin["right"] <= map_box["right"] for pin in pins)
    assert all(map_box["top"] <= pin["top"] and pin["bottom"] <= map_box["bottom"] for pin in pins)


def test_chart_spans_antimeridian_and_draws_polygon_across_it(mission_builder, start_server, open_page):
    for longitude in 179.9995, -179.9995:
        mission_builder.add_window("person", north_m=0, longitude=longitude)
    report = open_page(write_report(mission_builder.directory).as_uri())
    page = open_page(start_server(mission_builder.directory))
    for view in report, page:
        expect(view.locator(".layer-searched")).to_be_visible()
        (west_x, _), (east_x, _) = (read_center(view, f"[data-id='{number}'] .dot") for number in (1, 2))
        assert (east_x - west_x) * read_meters_per_pixel(view) == pytest.approx(65.4, rel=0.03)
        assert read_boxes(view, ".layer-searched")[0]["width"] < 3 * (east_x - west_x)

    evaluate_with_chart(page, "window.result = chart.drawPolygon('Tap the corners');")
    (west_x, y), (east_x, _) = (read_center(page, f"[data-id='{number}'] .dot") for number in (1, 2))
    page.mouse.click(west_x, y)
    page.mouse.click(east_x, y)
    page.click("[data-action=finish]")  # refused, with two vertices
    page.mouse.click(east_x, y + 100)
    page.click("[data-action=undo]")
    page.mouse.click(east_x, y - 100)
    page.click("[data-action=finish]")
    [ring] = page.evaluate("window.result")["coordinates"]
    assert [vertex[0] for vertex in ring] == pytest.approx([179.9995, -179.9995, -179.9995, 179.9995], abs=1e-5)
    assert ring[0] == ring[-1] and ring[2][1] > ring[1][1] == pytest.approx(54, abs=1e-5)

    evaluate_with_chart(page, "window.result = chart.pickPoint('Tap');")
    page.mouse.click(*read_center(page, "[data-id='2'] .dot"))
    assert page.evaluate("window.result") == pytest.approx({"latitude": 54, "longitude": -179.9995}, abs=1e-5)
    evaluate_with_chart(page, "window.result = chart.drawPolygon('Tap');")
    page.keyboard.press("Escape")
    assert page.evaluate("window.result") is None

    point = {"type": "Point", "coordinates": [-179.9995, 54]}
    feature = {"type": "Feature", "geometry": point, "properties": {"label": "<b>datum</b>"}}
    layer = {"name": "datum", "geojson": feature, "legend": [{"label": "<i>start</i>"}]}
    evaluate_with_chart(page, "chart.setLayer(argument);", layer)
    assert read_center(page, ".layer-datum") == pytest.approx(read_center(page, "[data-id='2'] .dot"), abs=1.5)
    expect(page.locator(".leaflet-tooltip")).to_have_text("<b>datum</b>")
    expect(page.locator(".layer-legend")).to_contain_text("<i>start</i>")
    evaluate_with_chart(page, "chart.removeLayer('datum');")
    expect(page.locator(".layer-datum, .leaflet-tooltip")).to_have_count(0)


@pytest.mark.parametrize("file_name", ["harbor #2.mbtiles", "harbor.pmtiles"])
def test_map_file_is_aligned_on_page_and_in_report(mission_builder, start_server, open_page, tmp_path, file_name):
    mission_builder.add_window("person")
    path = write_map_file(tmp_path / file_name, build_tiles())
    if path.suffix == ".mbtiles":
        page = open_page(start_server(mission_builder.directory, tiles=str(path)))
    else:
        page = open_page(start_server(mission_builder.directory))
        page.click("[data-panel=handover]")
        page.fill("#base-map-form input", str(tmp_path / "missing.pmtiles"))
        page.click("#base-map-form button")
        expect(page.locator("#base-map-form [role=alert]")).to_contain_text(BaseMapFault.UNREADABLE)
        page.fill("#base-map-form input", f'"{path}"')
        page.click("#base-map-form button")
    expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
    report = open_page(write_report(mission_builder.directory).as_uri())
    for view in page, report:
        expect(view.locator(".layer-searched")).to_be_visible()
        expect(view.locator(".base-map-credit")).to_have_text(f"Map: {file_name}, © Harbor office.")
        view.locator(".chart").scroll_into_view_if_needed()
        view.click("[data-action=zoom-out]")
        view.wait_for_function("() => [...document.querySelectorAll('.map img')].every((image) => image.complete)")
        (x, y), scale = read_center(view, ".markers .dot"), read_meters_per_pixel(view)
        for east_px, north_px in itertools.product((-130, 130), (-105, 105)):
            tile = project_to_tile(54 + north_px * scale / 111_300, -4.5 + east_px * scale / 65_430)
            assert read_pixel(view, x + east_px, y - north_px) == pytest.approx(get_tile_color(*tile), abs=25)

    path.rename(tmp_path / "disconnected")
    assert BaseMapFault.UNREADABLE in write_report(mission_builder.directory).read_text(encoding="utf-8")


def test_unusable_map_files_are_refused_with_their_cause(mission_builder, start_server, tmp_path):
    tiles, vector_tiles = build_tiles(), {(0, 0, 0): gzip.compress(b"\x1a\x00")}
    paths = {
        write_map_file(tmp_path / "vector.mbtiles", vector_tiles): BaseMapFault.NOT_RASTER,
        write_map_file(tmp_path / "vector.pmtiles", vector_tiles, TileType.MVT): BaseMapFault.NOT_RASTER,
        write_map_file(tmp_path / "empty.mbtiles", {}): BaseMapFault.EMPTY,
        tmp_path / "missing.mbtiles": BaseMapFault.UNREADABLE,
        tmp_path / "text.pmtiles": BaseMapFault.UNKNOWN_FORMAT,
    }
    (tmp_path / "text.pmtiles").write_text("<html>Not found</html>")
    for path in tmp_path / "truncated.mbtiles", tmp_path / "truncated.pmtiles":
        content = write_map_file(path, tiles).read_bytes()
        path.write_bytes(content[: len(content) // 2])
        paths[path] = BaseMapFault.DAMAGED
    for path, code in paths.items():
        with pytest.raises(BaseMapError) as error:
            start_server(mission_builder.directory, tiles=str(path))
        assert error.value.code is code, path
    assert read_incident(mission_builder.store).base_map_path is None


def test_base_map_fills_missing_tile_from_its_ancestor(tmp_path):
    image = Image.new("RGB", (256, 256), "white")
    image.paste("red", (128, 0, 256, 128))
    image.save(buffer := io.BytesIO(), "PNG")
    path = write_map_file(tmp_path / "sparse.mbtiles", build_tiles() | {(1, 1, 0): buffer.getvalue()})
    with open_base_map(path) as base_map:
        assert (base_map.min_zoom, base_map.max_zoom) == (1, ZOOM)
        assert [base_map.read_tile(2, x, 0).getpixel((128, 128))[1] for x in (2, 3)] == [255, 0]
        assert base_map.read_tile(2, 0, 3) is None


def test_chart_loads_tiles_from_url_and_aligns_them(mission_builder, start_server, open_page):
    class TileHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"/>')

    mission_builder.add_window("person")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), TileHandler) as tiles:
        threading.Thread(target=tiles.serve_forever, daemon=True).start()
        source = f"http://127.0.0.1:{tiles.server_port}"
        page = open_page(start_server(mission_builder.directory, tiles=source + "/{z}/{x}/{y}.png"))
        expect(page.locator(".layer-searched")).to_be_visible()
        x, y = project_to_tile(54, -4.5, 18)
        tile = page.locator(f"img.leaflet-tile-loaded[src='{source}/18/{int(x)}/{int(y)}.png']").bounding_box()
        dot = read_center(page, ".markers .dot")
        tiles.shutdown()
    assert dot == pytest.approx((tile["x"] + x % 1 * tile["width"], tile["y"] + y % 1 * tile["height"]), abs=2)


def test_report_shows_contacts_without_javascript_and_prints_chart_to_scale(mission_with_three_contacts, open_page):
    review_contact(mission_with_three_contacts.store, 3, "confirmed")
    review_contact(mission_with_three_contacts.store, 2, "dismissed")
    report = write_report(mission_with_three_contacts.directory).as_uri()
    page_without_script = open_page(report, java_script_enabled=False)
    for status, number in [("confirmed", 3), ("dismissed", 2), ("unreviewed", 1)]:
        expect(page_without_script.locator(f"#{status} #contact-{number}")).to_contain_text("004°30.000'W")
        expect(page_without_script.locator(f"#{status} #contact-{number} img").first).to_be_visible()

    page = open_page(report, viewport={"width": 420, "height": 800})
    expect(page.locator(".markers .dot")).to_have_count(2)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert read_boxes(page, ".chart")[0]["width"] == pytest.approx(180 / 25.4 * 96, abs=1)
    (x, south), (_, north) = (read_center(page, f"[data-id='{number}'] .dot") for number in (1, 3))
    assert (south - north) * read_meters_per_pixel(page) == pytest.approx(80, rel=0.03)
    assert x == pytest.approx(read_center(page, ".chart .map")[0], abs=2)
