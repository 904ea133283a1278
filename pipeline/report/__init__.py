"""The pages that people look at: a run's report, and a preview."""
