"""Finds the ways in which a change weakens the gate that judges it."""
