"""From a workflow's event to a check, a comment and the job's outputs."""
