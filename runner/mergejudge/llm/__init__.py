"""Models behind one small protocol. SDKs are imported when first used."""
