"""Measures the judge, against labelled examples or against work that must fail."""
