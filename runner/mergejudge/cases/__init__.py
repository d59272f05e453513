"""What every kind of case is given, and what it must provide."""
