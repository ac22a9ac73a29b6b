"""Copies into an unpacked wheel the licences of the libraries that it holds. Usage: wheel_notices.py FOLDER"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

COMPILED_IN = ("libnanopb-dev", "libfast-float-dev", "uthash-dev")


def from_debian(package: str) -> tuple[str, list[Path]]:
    """Debian keeps the texts of the common licences apart."""
    notice = Path("/usr/share/doc", package, "copyright")
    common = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text())
    return package, [notice, *(Path(path) for path in sorted(set(common)) if Path(path).exists())]


def owner(library: str) -> tuple[str, list[Path]]:
    """The package that has a shared library, and its notices: conda's or, if that has none, Debian's."""
    for record in Path(sys.prefix, "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if f"lib/{library}" in package["files"]:
            found = Path(package["extracted_package_dir"], "info", "licenses").rglob("*")
            if notices := [path for path in found if path.is_file()]:
                return f"{package['name']}-{package['version']}", notices
    return from_debian(
        subprocess.check_output(["dpkg", "-S", f"*/{library.partition('.so')[0]}.so.*"], text=True).partition(":")[0]
    )


def main() -> None:
    (metadata,) = Path(sys.argv[1]).glob("*.dist-info")
    bundled = (re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in Path(sys.argv[1], "statgrove.libs").iterdir())
    for package, notices in [*map(owner, bundled), *map(from_debian, COMPILED_IN)]:
        folder = metadata / "licenses" / package
        folder.mkdir(parents=True, exist_ok=True)
        for notice in notices:
            taken = (folder / notice.name).exists() and (folder / notice.name).read_bytes() != notice.read_bytes()
            shutil.copyfile(notice, folder / (f"{notice.parent.name}-{notice.name}" if taken else notice.name))


if __name__ == "__main__":
    main()
