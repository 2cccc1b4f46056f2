"""Installs `api/` as `seaspot`, and the other top-level packages as `seaspot.schemas`, `seaspot.models` and so on."""

from setuptools import find_packages, setup

LAYERS = ["schemas", "geo", "connectors", "models", "mission", "streaming", "transforms", "pipelines", "app"]

setup(
    package_dir={"seaspot": "api"} | {f"seaspot.{layer}": layer for layer in LAYERS},
    packages=["seaspot"]
    + [f"seaspot.{name}" for name in find_packages(include=[*LAYERS, *(f"{layer}.*" for layer in LAYERS)])],
    include_package_data=False,
    package_data={"": ["weights/*/*", "templates/*", "static/*", "py.typed", "*.pyi"]},
)
