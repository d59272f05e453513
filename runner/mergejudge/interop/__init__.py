"""Other tools' workflows and file formats: skill-eval's loop, eval-banana's report and loopy-loop's signals."""
