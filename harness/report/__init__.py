"""Present stored runs: one HTML page that works offline, and tables for papers."""

from .gallery import thumbnails
from .page import page
from .shown import ShownRun
from .tables import TABLE_FORMATS, leaderboard_text, table_text

__all__ = ["TABLE_FORMATS", "ShownRun", "leaderboard_text", "page", "table_text", "thumbnails"]
