from pathlib import Path

from . import REFERENCES

for page, reference in REFERENCES.items():
    (Path(__file__).parents[3] / "docs" / page).write_text(reference(), encoding="utf-8")
