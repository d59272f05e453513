"""Everything that talks to GitHub: reading a job's event, fetching commits, and posting the verdict."""
