"""Draws a run folder's comment: python docs/picture.py RUN_FOLDER PICTURE.png"""

import subprocess
import sys
import tempfile
from pathlib import Path

from markdown_it import MarkdownIt

STYLE = """
body { margin: 0; font: 14px/1.5 "Noto Sans", sans-serif; color: #1f2328; background: white; }
main { border: 1px solid #d1d9e0; border-radius: 6px; padding: 0 16px; }
h2 { border-bottom: 1px solid #d1d9e0; padding-bottom: 4px; }
h2, h3 { margin: 12px 0 8px; } p, ul, pre { margin: 8px 0; }
pre { background: #f6f8fa; padding: 8px 12px; border-radius: 6px; font-size: 12px; white-space: pre-wrap; }
table { border-collapse: collapse; } td, th { border: 1px solid #d1d9e0; padding: 4px 12px; }
"""


def main(folder: Path, picture: Path) -> None:
    markdown = MarkdownIt("commonmark", {"breaks": True}).enable("table")
    body = markdown.render((folder / "summary.md").read_text(encoding="utf-8")).replace(
        "<details>", "<details open>", 1
    )
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "comment.html")
        page.write_text(f"<meta charset=utf-8><style>{STYLE}</style><main>{body}</main>", encoding="utf-8")
        options = ["--headless", "--no-sandbox", "--hide-scrollbars", f"--user-data-dir={scratch}"]
        size = ["--window-size=860,838", "--force-device-scale-factor=1.5"]
        subprocess.run(["chromium", *options, *size, f"--screenshot={picture.resolve()}", page.as_uri()], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
