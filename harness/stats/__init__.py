"""Scores with intervals. This package knows arrays and cluster ids, and nothing about biology."""
