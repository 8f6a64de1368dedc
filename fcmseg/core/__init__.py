"""The types that the steps of the pipeline pass to each other."""
