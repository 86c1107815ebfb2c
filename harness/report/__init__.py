"""Present stored runs: one HTML page that works offline, and tables for papers."""

from .gallery import thumbnails
from .page import page
from .shown import ShownRun
from .tables import leaderboard_text, output_format, table_text
