"""Draw a recording's windows as spectrograms.

The pictures are cached, because a new version of a drawing library could change their bytes, and so
the cache keys of replies that have been paid for.
"""

import hashlib
import io
import math
from pathlib import Path
from typing import Any

from ...core import PhotoSource, missing_extra
from ...images.sources import MissingPhoto, store_photo

WINDOW_SECONDS, TOP_KILOHERTZ = 5, 16
_SIZE, _MARGIN = (640, 384), (44, 18)
_FRAME_SECONDS, _DECIBELS = 0.016, 70


def draw_windows(file: Path, folder: Path) -> dict[int, PhotoSource]:
    """Draw each window of a recording, and return the pictures by the second at which each ends.

    A last part shorter than half a window is left out, unless it is the whole recording. Any other
    short window is padded with silence.
    """
    try:
        import soundfile
    except (ImportError, OSError) as error:
        raise missing_extra("audio", "Drawing spectrograms", ImportError(error)) from None
    pictures: dict[int, PhotoSource] = {}
    try:
        with file.open("rb") as raw:
            name = hashlib.file_digest(raw, "sha256").hexdigest()
        with soundfile.SoundFile(file) as sound:
            length = WINDOW_SECONDS * sound.samplerate
            for number in range(max(1, math.floor(sound.frames / length + 0.5))):
                end = (number + 1) * WINDOW_SECONDS
                if not (path := folder / f"{name}-{end}.png").is_file():
                    sound.seek(number * length)
                    wave = sound.read(length, always_2d=True, fill_value=0).mean(axis=1)
                    store_photo(path, _spectrogram_png(wave, sound.samplerate))
                pictures[end] = path
    except (OSError, soundfile.SoundFileError):
        pictures[(len(pictures) + 1) * WINDOW_SECONDS] = MissingPhoto(
            f"{file.name} cannot be decoded"
        )
    return pictures


def _spectrogram_png(wave: Any, rate: int) -> bytes:
    """Draw one spectrogram as a PNG. Louder is darker, and the axes ignore the sampling rate."""
    import numpy as np
    from PIL import Image, ImageDraw
    from scipy.signal import spectrogram

    frame, (width, height), (left, below) = round(_FRAME_SECONDS * rate), _SIZE, _MARGIN
    power = spectrogram(wave, rate, "hann", frame, frame * 3 // 4)[2]
    decibels = 10 * np.log10(np.nan_to_num(power) + 1e-20)
    quietness = ((max(decibels.max(), -120) - decibels) / _DECIBELS).clip(0, 1)
    plot = Image.fromarray((255 * quietness[::-1]).astype(np.uint8))
    tall = round(height * rate / 2 / (1000 * TOP_KILOHERTZ))
    page = Image.new("L", (left + width, height + below), 255)
    page.paste(plot.resize((width, tall), Image.Resampling.BOX), (left, height - tall))
    pen = ImageDraw.Draw(page)
    for kilohertz in range(0, TOP_KILOHERTZ, 2):
        y = height - height * kilohertz // TOP_KILOHERTZ
        pen.text((left - 4, y), f"{kilohertz} kHz", 0, anchor="rm")
    for second in range(WINDOW_SECONDS):
        pen.text((left + width * second // WINDOW_SECONDS, height + 4), f"{second} s", 0)
    buffer = io.BytesIO()
    page.save(buffer, "PNG")
    return buffer.getvalue()
