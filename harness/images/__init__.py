"""Photographs: find them, fetch them, and prepare them for a model."""

from .downloads import download_photos, file_name_of
from .finding import FileIndex, inline_photos, is_photo
from .library import PhotoLibrary
from .sources import Editor, Missing, PhotoError, read_photo, store_photo
