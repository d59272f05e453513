"""Measures the judge, against labelled examples or against outputs that must fail."""
