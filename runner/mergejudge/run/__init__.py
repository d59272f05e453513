"""Plans a run, runs it and writes its manifest. It knows the kinds of case only through the registry."""
