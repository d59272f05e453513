"""Renderings of a run folder."""
