"""The test proof: experiments that show whether a change bent its tests, and whether its new tests prove anything."""
