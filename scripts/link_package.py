"""Links the source tree into DIRECTORY/seaspot as it is installed, for tools that cannot follow `package_dir`.

python scripts/link_package.py DIRECTORY
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

if __name__ == "__main__":
    package = Path(sys.argv[1], "seaspot")
    package.mkdir(parents=True)
    layers = [path.parent for path in ROOT.glob("*/__init__.py") if path.parent.name != "api"]
    for source in [*(ROOT / "api").iterdir(), *layers]:
        (package / source.name).symlink_to(source)
