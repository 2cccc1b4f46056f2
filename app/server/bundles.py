"""The routes of the page's script and style sheet."""

import flask

from ..views.bundling import bundle_modules, bundle_styles

MODULE_NAMES = "page.js", "job-bar.js", "pod.js", "plan.js", "incident.js", "page-chart.js"  # the last exports `chart`
STYLE_NAMES = "shared.css", "page.css", "feeds.css", "triage.css", "chart.css", "job-bar.css", "pod.css", "plan.css"

blueprint = flask.Blueprint("bundles", __name__)


@blueprint.get("/bundle.js")
def get_script() -> flask.Response:
    return flask.Response(bundle_modules(*MODULE_NAMES), mimetype="text/javascript")


@blueprint.get("/bundle.css")
def get_style_sheet() -> flask.Response:
    return flask.Response(bundle_styles(*STYLE_NAMES), mimetype="text/css")
